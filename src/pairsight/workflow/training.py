"""The jobs that mine a training list and train a model."""

from __future__ import annotations

import logging
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pairsight.core.model import Model
from pairsight.core.model_folder import ModelFolder
from pairsight.core.settings import RunSettings
from pairsight.data.images import is_box
from pairsight.files import atomic_file, file_digest, write_csv, write_json
from pairsight.inference.runners import add_graphs, with_tensorflow
from pairsight.training.cluster import join_workers, run_workers, submitted
from pairsight.training.gpus import lease_gpus
from pairsight.training.runtime import start_tensorflow
from pairsight.workflow.job import Job
from pairsight.workflow.kept import Trained, entries, keep, write_stand_in
from pairsight.workflow.origin import Origin

if TYPE_CHECKING:
    from pairsight.training.devices import Devices

SMALLEST_BATCH = 4
"""What every batch of a run that may train is a multiple of."""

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


def _miner(job: Job, devices: Devices) -> Model[RunSettings]:
    stored = ModelFolder(job.paths.run(str(job.settings.mining_run())))
    return with_tensorflow(stored, job.task, devices)


def mine(job: Job) -> None:
    folder = job.paths.run(job.name)
    with job_devices(job) as devices:
        arrays, table = job.task.mine(_miner(job, devices), job.settings, job.dataset())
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
    training = settings.gradient_run()
    batch_size = task.sampler(training, data).batch_size if training else settings.batch_size
    with ExitStack() as stack:
        devices = stack.enter_context(job_devices(job, batch_size or SMALLEST_BATCH))
        if settings.local_copy:
            scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="pairsight-"))
            data.images = data.images.copy_to(Path(scratch))
        from pairsight.training.run import run

        run(
            *(task, settings, data, devices),
            weights=weights and paths.weights(weights),
            checkpoints=origin.checkpoints(),
            summaries=paths.logs / job.name / "tensorboard" / key,
            folder=folder,
            record={"run": job.name, "training_key": key, "origin": origin.record}
            | {"revisions": origin.prepared_under, "boxes": any(map(is_box, data.names))},
            miner=lambda: _miner(job, devices),
        )
    if devices.chief:
        write_stand_in(folder, Trained(folder).description)
        keep(paths, folder)
        # Only now, so that a conversion that fails or is killed cannot cost the model.
        add_graphs(ModelFolder(folder), task)
        keep(paths, folder)
