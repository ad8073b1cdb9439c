"""The jobs that come before a GPU is taken."""

import logging
import os
import tempfile
from dataclasses import asdict, replace
from pathlib import Path

from pairsight import formats
from pairsight.backbones.convert import prepare_all
from pairsight.config.loading import parse_dataset
from pairsight.core.budget import Budget, budget
from pairsight.core.settings import RunSettings
from pairsight.data.lists import Lists
from pairsight.data.shrinking import side_warnings
from pairsight.data.store.dataset import Arranged, Dataset
from pairsight.data.store.ingest import ingest
from pairsight.detection.labelled import with_subjects
from pairsight.files import file_digest, write_json
from pairsight.runtime import start_tensorflow
from pairsight.tasks import get_task
from pairsight.workflow.job import Job
from pairsight.workflow.kept import is_kept
from pairsight.workflow.splits import SplitRecord

log = logging.getLogger(__name__)


def ingest_dataset(job: Job) -> None:
    dataset = parse_dataset(job.content["settings"], job.name)
    task = get_task(dataset.task)
    record = SplitRecord(job.paths, job.name, dataset)

    def arrange(scanned: Lists) -> Arranged:
        arranged = task.arrange(replace(scanned, placed=record.read()), dataset)
        if arranged.placed:
            record.write(arranged.placed, arranged.remembered)
        return arranged

    manifest = ingest(
        with_subjects(task.read(dataset), dataset),
        dataset,
        arrange,
        job.paths.dataset(job.name),
        digest=job.content["digest"],
        threads=job.threads,
        problem_list=job.log.with_suffix(".bad_rows.csv"),
    )
    manifest["content"] = job.dataset(job.name).fingerprint()
    write_json(job.paths.dataset(job.name) / "manifest.json", manifest)
    for split, counts in manifest["splits"].items():
        log.info("%s %s: %s", job.name, split, ", ".join(f"{n:,} {k}" for k, n in counts.items()))
    for note in manifest["notes"]:
        log.info("%s: %s", job.name, note)
    for warning in manifest["warnings"]:
        log.warning("%s: %s", job.name, warning)


def convert_weights(job: Job) -> None:
    target = job.paths.weights(job.name)
    prepare_all(job.settings.starting_weights(), target)
    write_json(
        target.with_suffix(".json"), formats.stamp("weights") | {"sha256": file_digest(target)}
    )


def _check_scopes(job: Job, settings: RunSettings, data: Dataset, plan: Budget) -> None:
    """Set the run up as training would, if it names variables or has weights that may not fit."""
    # Another run's model may not exist yet.
    own_weights = settings.weights.source != "none" and not job.content["weights_run"]
    doubtful = own_weights and (settings.weights.exclude or settings.weights.path)
    if not (doubtful or settings.freeze or settings.learning_rate_multipliers):
        return
    if settings.builds_on_miner() or is_kept(job.paths, job.name, job.content["training_key"]):
        return
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    start_tensorflow()
    from pairsight.training.devices import Devices
    from pairsight.training.optimizers import trained_variables
    from pairsight.training.setup import initial_model

    with tempfile.TemporaryDirectory(prefix="pairsight-") as scratch:
        weights = Path(scratch, "weights.safetensors") if doubtful else None
        if weights:
            prepare_all(settings.starting_weights(), weights)
        model, _ = initial_model(job.task, settings, data, plan, Devices(), weights)
    trained_variables(settings, model.runner.variables)


def check_run(job: Job) -> None:
    """Refuse a run that does not suit its dataset, or another that it will be evaluated on."""
    other, record = job.content["other_dataset"], formats.stamp("plan")
    data = job.dataset(other)
    job.task.check_evaluation(job.settings, data)
    for warning in side_warnings(data.sizes, data.meta.get("max_side"), job.settings.finest_view()):
        log.warning("%s on %s: %s", job.name, other or job.settings.dataset, warning)
    if other is None and (training := job.settings.gradient_run()):
        sampler = job.task.sampler(training, data)
        plan = budget(training, sampler.batch_size, sampler.batches_per_epoch)
        record |= asdict(plan)
        _check_scopes(job, training, data, plan)
    write_json(job.paths.evaluation(job.name, other) / "plan.json", record)
