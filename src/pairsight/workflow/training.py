"""The jobs that encode images, mine a training list and train a model."""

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

from pairsight import formats
from pairsight.core.feature_cache import most_bytes
from pairsight.core.model import Model
from pairsight.core.model_folder import ModelFolder
from pairsight.core.settings import RunSettings
from pairsight.data.references import is_box
from pairsight.data.shapes import shapes_of
from pairsight.data.store.dataset import Dataset
from pairsight.files import Json, atomic_file, file_digest, value_digest, write_csv, write_json
from pairsight.inference.runners import add_graphs, in_job
from pairsight.training.checkpoints import RECIPE, has_checkpoint
from pairsight.training.cluster import join_workers, run_workers, submitted
from pairsight.training.engine import JobEngine
from pairsight.training.gpus import lease_gpus
from pairsight.training.machine import Machine
from pairsight.training.run import run
from pairsight.workflow.job import Job
from pairsight.workflow.kept import Trained, as_written, entries, keep, origin_of
from pairsight.workflow.revisions import Stage, corrections, revision

if TYPE_CHECKING:
    from pairsight.training.devices import Devices

SMALLEST_BATCH = 4
"""What every batch of a run that may train is a multiple of."""
FEATURE_BYTES = 150_000
"""Of one image, for `auto`."""
CHANGES = {
    "data": "the images or splits changed",
    "weights": "the starting weights changed",
    "miner": "the model that mines its list changed",
    "plugins": "a plugin changed",
}

log = logging.getLogger(__name__)


@contextmanager
def job_machine(job: Job, batch_size: int | None = None) -> Iterator[Machine]:
    """Lease the job's GPUs, and only then start TensorFlow on them."""

    def opened() -> Devices:
        from pairsight.training.devices import open_devices

        return open_devices(job.settings, job.threads)

    nodes, machine = job.settings.nodes if job.worker else 1, Machine(job.threads, opened)
    with (
        lease_gpus(job.gpus, batch_size, nodes) as gpus,
        join_workers() if job.worker else nullcontext(),
    ):
        yield Machine.of(machine.devices) if gpus or job.worker else machine
        if job.worker:
            machine.devices.leave()


def job_engine(job: Job, data: Dataset, machine: Machine) -> JobEngine:
    def miner() -> Model[RunSettings]:
        return in_job(ModelFolder(job.paths.run(str(job.settings.mining_run()))), job.task, machine)

    key = job.content["weights"]
    return JobEngine(job.task, data, machine, key and job.paths.weights(key), miner, job.name)


def encode(job: Job) -> None:
    """Its part of the images. The training then finds them in the feature cache."""
    data, part, parts = job.dataset(), int(job.content["part"]), job.content["parts"]
    images = np.array_split(np.arange(len(data.sizes)), parts)[part]
    with job_machine(job) as machine:
        job.task.encode(job_engine(job, data, machine), job.settings, data, images)
    if (needed := len(data.sizes) * FEATURE_BYTES) > most_bytes():
        log.warning(
            "The feature cache cannot hold all these images, so the training encodes some again. "
            "Set PAIRSIGHT_CACHE_GB=%d, with PAIRSIGHT_CACHE on a disk that all nodes share.",
            needed // 1e9 + 1,
        )
    write_json(job.outputs[0], formats.stamp("encoded") | {"images": len(images)})
    log.info("%s: encoded %d images, part %d of %d.", job.name, len(images), part + 1, parts)


def mine(job: Job) -> None:
    folder, data = job.paths.run(job.name), job.dataset()
    with job_machine(job) as machine:
        arrays, table = job.task.mine(job_engine(job, data, machine), job.settings, data)
    with atomic_file(folder / "mined.npz") as partial:
        np.savez(partial, allow_pickle=False, **arrays)
    write_csv(folder / "mined.csv", table)
    digest = file_digest(folder / "mined.npz")
    write_json(folder / "mined.json", formats.stamp("mined") | {"sha256": digest})
    log.info("%s: mined a list of %d rows.", job.name, len(table))


def _origin(job: Job) -> Json:
    runs = {"weights": job.content["weights_run"], "miner": job.settings.mining_run()}
    return origin_of(
        *(job.task.name, job.settings, job.dataset().manifest["content"], job.content["weights"]),
        {role: Trained(job.paths.run(name)) for role, name in runs.items() if name},
        job.content["plugin_code"],
    )


def _differences(job: Job, now: Json, model: Trained) -> str:
    """Why `model`, an earlier one of this run, will not do."""
    then = now | (model.origin or {})
    found = corrections("training", now["task"], job.settings.corrected_as())[
        then["revision"] - 1 :
    ]
    reasons = [f"Pairsight corrected its training: {c.reason}" for c in found]
    if not found and now["revision"] > then["revision"]:
        reasons.append("Pairsight corrected its training: it builds on a run that was corrected")
    new, old = now["settings"], then["settings"]
    reasons += [f"`{key}` changed" for key in sorted(new | old) if new.get(key) != old.get(key)]
    reasons += [text for part, text in CHANGES.items() if then[part] != now[part]]
    before = model.description["provenance"].get("revisions", {"ingest": 1, "weights": 1})
    stages: dict[Stage, str] = {"ingest": now["task"], "weights": job.settings.backbone}
    for (stage, subject), part in zip(stages.items(), ("data", "weights"), strict=True):
        if then[part] != now[part] or not model.origin:
            later = corrections(stage, subject)[before[stage] - 1 :]
            reasons += [f"an upgrade may be the cause: {c.reason}" for c in later]
            if later and stage == "ingest" and (notes := job.dataset().manifest["notes"]):
                reasons.append(f"the lists are now read so: {' '.join(notes)}".removesuffix("."))
    return "; ".join(reasons) or "its data, starting weights or plugins changed, or it is damaged"


def _restored(job: Job, origin: Json) -> bool:
    """Bring back a model, even from under another name. Twins in one config train apart."""
    own, others = entries(job.paths, job.name), []
    for name in sorted(folder.name for folder in job.paths.kept.glob("[!._]*/")):
        others += [e for e in entries(job.paths, name) if e.key != job.content["runs"].get(name)]
    for model in own + others:
        adapted = model.description["provenance"].get("adapted")
        if model.origin != origin and (adapted or model.origin != as_written(origin)):
            continue
        if model.intact():
            model.restore(job.paths.run(job.name))
            log.info("%s: restored from %s, with no training.", job.name, model.folder)
            return True
        log.warning("%s: the kept model %s is damaged.", job.name, model.folder)
    if own:
        reason, folder = _differences(job, origin, own[0]), own[0].folder
        log.info("%s trains again: %s. Its earlier model stays in %s.", job.name, reason, folder)
    return False


def _checkpoints(job: Job, origin: Json) -> Path:
    """The folder of the training that has this origin."""
    for file in job.paths.checkpoints(job.name, "").glob("*/origin.json"):
        found = formats.read("origin", file)["origin"]
        written = has_checkpoint(file.parent) and not file.with_name(RECIPE).exists()
        if found == origin or (written and found == as_written(origin)):
            return file.parent
    folder = job.paths.checkpoints(job.name, value_digest(origin))
    write_json(folder / "origin.json", formats.stamp("origin") | {"origin": origin})
    return folder


def train(job: Job) -> None:
    nodes, origin = job.settings.nodes, _origin(job)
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


def _train_here(job: Job, origin: Json) -> None:
    task, settings, data, paths = job.task, job.settings, job.dataset(), job.paths
    folder, key = paths.run(job.name), job.content["training_key"]
    if settings.mining_run():
        with np.load(folder / "mined.npz") as mined:
            data.arrays |= dict(mined)
    revisions = {
        "ingest": revision("ingest", task.name),
        "weights": revision("weights", settings.backbone),
    }
    training = settings.gradient_run()
    batch_size = task.sampler(training, data).batch_size if training else settings.batch_size
    with ExitStack() as stack:
        machine = stack.enter_context(job_machine(job, batch_size or SMALLEST_BATCH))
        if settings.local_copy:
            scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="pairsight-"))
            data.images = data.images.copy_to(Path(scratch))
        engine = job_engine(job, data, machine)
        engine.checkpoints = _checkpoints(job, origin)
        engine.summaries = paths.logs / job.name / "tensorboard" / key
        record = {"run": job.name, "training_key": key, "origin": origin, "revisions": revisions}
        record |= {"boxes": any(map(is_box, data.names)), "shapes": shapes_of(data.sizes)}
        run(engine, settings, folder, record)
    if machine.chief:
        Trained(folder).record(origin)
        keep(paths, folder)
        # Only now, so that a conversion that fails or is killed cannot cost the model.
        add_graphs(ModelFolder(folder), task)
        keep(paths, folder)
