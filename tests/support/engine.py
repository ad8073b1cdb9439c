"""The workflow's jobs, called in this process."""

from pathlib import Path

from pairsight.config.loading import parse_dataset
from pairsight.config.runs import resolve_run
from pairsight.data.dataset import Dataset
from pairsight.data.ingest import ingest
from pairsight.tasks import get_task
from pairsight.training.schedules import budget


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
    return resolve_run(get_task(task), {"dataset": "data", "weights": "none"} | values)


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
    from pairsight.training.model_folder import save_model

    run = trainer(data, folder / "checkpoints", **values)
    run.train()
    run.model.calibration = run.model.task.calibrate(run.model, data)
    save_model(run.model, folder / "model", {})
    return run.model
