"""The jobs that mine a training list and train a model."""

from __future__ import annotations

import logging
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pairsight.files import atomic_file, file_digest, write_csv, write_json
from pairsight.tasks import get_task
from pairsight.training.cluster import join_workers, run_workers, submitted
from pairsight.training.gpus import lease_gpus
from pairsight.training.model_folder import load_model, save_model
from pairsight.training.runtime import start_tensorflow
from pairsight.training.schedules import budget
from pairsight.workflow.job import Job
from pairsight.workflow.kept import entries, keep, write_stand_in
from pairsight.workflow.origin import Origin
from pairsight.workflow.provenance import provenance

if TYPE_CHECKING:
    from pairsight.training.devices import Devices
    from pairsight.training.loop import Progress
    from pairsight.training.model import Model

log = logging.getLogger(__name__)


@contextmanager
def job_devices(job: Job, batch_size: int | None = None) -> Iterator[Devices]:
    """Lease the job's GPUs, and only then start TensorFlow on them."""
    nodes = job.settings.nodes if job.worker else 1
    with lease_gpus(job.gpus, batch_size, nodes), join_workers() if job.worker else nullcontext():
        start_tensorflow()
        from pairsight.training.devices import open_devices

        devices = open_devices(job.settings, job.threads)
        yield devices
        devices.leave()


def mine(job: Job) -> None:
    folder = job.paths.run(job.name)
    with job_devices(job) as devices:
        model = load_model(job.paths.run(job.settings.mining_run()), get_task, devices)
        arrays, table = job.task.mine(model, job.settings, job.dataset())
    with atomic_file(folder / "mined.npz") as partial:
        np.savez(partial, allow_pickle=False, **arrays)
    write_csv(folder / "mined.csv", table)
    digest = file_digest(folder / "mined.npz")
    write_json(folder / "mined.json", {"format_version": 1, "sha256": digest})
    log.info("%s: mined a list of %d rows.", job.name, len(table))


def _restored(job: Job, origin: Origin) -> bool:
    """Bring back the kept model, or else say why an earlier one will not do."""
    if model := origin.kept_model():
        model.restore(job.paths.run(job.name))
        log.info("%s: restored from %s, with no training.", job.name, model.folder)
    elif earlier := entries(job.paths, job.name):
        log.info(
            "%s trains again: %s. Its earlier model stays in %s.",
            *(job.name, "; ".join(origin.differences(earlier[0])), earlier[0].folder),
        )
    return model is not None


def train(job: Job) -> None:
    nodes, origin = job.settings.nodes, Origin(job)
    if not job.worker and _restored(job, origin):
        return
    if nodes == 1 or job.worker:
        _train_here(job, origin)
    elif submitted():
        command = [sys.executable, os.environ["PAIRSIGHT_JOB"], str(job.file), "--worker"]
        options = [f"--log={job.log}", f"--threads={job.threads}", f"--gpus={job.settings.gpus}"]
        run_workers([*command, *options], nodes, job.threads)
    else:
        log.warning(
            "%s: `nodes: %d` needs SLURM (--profile workflow/profiles/slurm). Using this machine.",
            *(job.name, nodes),
        )
        _train_here(job, origin)


def _train_here(job: Job, origin: Origin) -> None:
    task, settings, data, paths = job.task, job.settings, job.dataset(), job.paths
    folder, key, weights = paths.run(job.name), job.content["training_key"], job.content["weights"]
    if settings.mining_run():
        with np.load(folder / "mined.npz") as mined:
            data.arrays |= dict(mined)
    sampler = task.sampler(settings, data)
    plan = budget(settings, sampler.batch_size, sampler.batches_per_epoch)
    with ExitStack() as stack:
        if settings.local_copy:
            scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="pairsight-"))
            data.images = data.images.copy_to(Path(scratch))
        devices = stack.enter_context(job_devices(job, plan.batch_size))
        from pairsight.training.loop import Trainer
        from pairsight.training.setup import initial_model

        if not devices.chief:
            logging.getLogger("pairsight").setLevel(logging.ERROR)
        log.info(
            "%s: %s, %d steps of %d (%.1f epochs) on %s.",
            *(job.name, settings.model, plan.steps, plan.batch_size),
            *(plan.steps / plan.steps_per_epoch, devices.describe()),
        )
        model, loaded = initial_model(
            task, settings, data, plan, devices, weights and paths.weights(weights)
        )
        summaries = paths.logs / job.name / "tensorboard" / key
        progress = Trainer(model, data, sampler, plan, origin.checkpoints(), summaries).train()
        model.calibration = task.calibrate(model, data)
        if devices.chief:
            record = provenance() | {
                "run": job.name,
                "training_key": key,
                "origin": origin.record,
                "data_digest": data.manifest["digest"],
                "devices": devices.describe(),
                "budget": asdict(plan),
                "warm_start": loaded,
            }
            _write_results(model, progress, folder, record)
            keep(paths, folder)


def _write_results(model: Model, progress: Progress, folder: Path, record: dict[str, Any]) -> None:
    record = record | {
        "steps": progress.step,
        "best_step": progress.best_step,
        "seconds": round(progress.seconds, 1),
        "parameters": sum(int(np.prod(v.shape)) for v in model.variables.values()),
    }
    description = save_model(model, folder / "model", record)
    write_csv(folder / "history.csv", pd.DataFrame(progress.history))
    write_stand_in(folder, description)
