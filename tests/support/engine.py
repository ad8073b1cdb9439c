"""The workflow's jobs, called in this process."""

import copy
from pathlib import Path

from pairsight.config.loading import parse_dataset
from pairsight.config.runs import resolve_run
from pairsight.core.budget import budget
from pairsight.core.sampling import Part, load_batch
from pairsight.data.store.dataset import Dataset
from pairsight.data.store.ingest import ingest
from pairsight.tasks import get_spec, get_task


def ingested(folder, **values):
    """The dataset with these config keys, ingested into `folder`."""
    values = {
        key: str(value) if isinstance(value, Path) else value for key, value in values.items()
    }
    dataset = parse_dataset(values, "dataset")
    task = get_task(dataset.task)
    ingest(task.read(dataset), dataset, lambda scanned: task.arrange(scanned, dataset), folder)
    return Dataset(folder)


def run_settings(task="reid", **values):
    return resolve_run(get_spec(task), {"dataset": "data", "weights": "none"} | values)


def batch_of(sampler, number, part=None):
    return load_batch(sampler, sampler.data.images.load, number, part or Part())


def evaluated(model, data, options, other=None):
    """With other evaluation settings than the model was trained with."""
    model = copy.copy(model)
    model.settings = model.settings.model_copy(update={"evaluation": options})
    return model.task.evaluate(model, data, lambda _: other)


def trainer(data, checkpoints, devices=None, weights_file=None, summaries=None, **values):
    """A Trainer for the run with these config keys; its model is `.model`."""
    from pairsight.training.devices import Devices
    from pairsight.training.loop import Trainer
    from pairsight.training.setup import initial_model

    task = get_task(data.manifest["task"])
    settings = run_settings(task.name, **{"summary_every": 0, "validate_every": 0} | values)
    sampler = task.sampler(settings, data)
    plan = budget(settings, sampler.batch_size, sampler.batches_per_epoch)
    model, _ = initial_model(task, settings, data, plan, devices or Devices(), weights_file)
    return Trainer(model, data, sampler, plan, checkpoints, summaries)


def trained(data, folder, **values):
    """A trained, calibrated model, which is also saved as `folder / "model"`."""
    run = trainer(data, folder / "checkpoints", **values)
    run.train()
    run.model.calibrate(data)
    run.model.save(folder / "model", {})
    return run.model


def job_engine(data, miner=None, weights=None):
    from pairsight.training.devices import Devices
    from pairsight.training.engine import JobEngine
    from pairsight.training.machine import Machine

    task = get_task(data.manifest["task"])
    return JobEngine(task, data, Machine.of(Devices()), weights, lambda: miner)


def produced(data, folder, miner=None, **values):
    """What the `weights`, `mine` and `train` jobs make of a run, loaded from its folder."""
    from pairsight.backbones.convert import prepare_all
    from pairsight.core.model_folder import ModelFolder
    from pairsight.inference.runners import with_tensorflow
    from pairsight.training.run import run

    task, weights = get_task(data.manifest["task"]), None
    settings = run_settings(task.name, **{"summary_every": 0} | values)
    if starting := settings.starting_weights():
        prepare_all(starting, weights := folder / "start.safetensors")
    engine = job_engine(data := copy.copy(data), miner, weights)
    engine.name, engine.checkpoints, engine.summaries = (
        folder.name,
        folder / "checkpoints",
        folder / "log",
    )
    if miner:
        data.arrays = data.arrays | task.mine(engine, settings, data)[0]
    run(engine, settings, folder, {})
    stored = ModelFolder(folder)
    return with_tensorflow(stored, task), stored.description["provenance"]
