"""The jobs that come before a GPU is taken."""

import logging
from dataclasses import asdict

from pairsight.config.loading import parse_dataset
from pairsight.files import file_digest, write_json
from pairsight.tasks import get_task
from pairsight.training.schedules import budget
from pairsight.workflow.job import Job

log = logging.getLogger(__name__)


def ingest_dataset(job: Job) -> None:
    from pairsight.data.ingest import ingest

    dataset = parse_dataset(job.content["settings"], job.name)
    task = get_task(dataset.task)
    manifest = ingest(
        task.read(dataset),
        dataset,
        lambda scanned: task.arrange(scanned, dataset),
        job.paths.dataset(job.name),
        digest=job.content["digest"],
        threads=job.threads,
        problem_list=job.log.with_suffix(".bad_rows.csv"),
    )
    for split, counts in manifest["splits"].items():
        log.info("%s %s: %s", job.name, split, ", ".join(f"{n:,} {k}" for k, n in counts.items()))
    for note in manifest["notes"]:
        log.info("%s: %s", job.name, note)
    for warning in manifest["warnings"]:
        log.warning("%s: %s", job.name, warning)


def convert_weights(job: Job) -> None:
    from pairsight.backbones.convert import prepare_weights

    target = job.paths.weights(job.name)
    prepare_weights(job.settings.backbone, job.settings.weights, target)
    write_json(target.with_suffix(".json"), {"format_version": 1, "sha256": file_digest(target)})


def check_run(job: Job) -> None:
    """Refuse a run that does not suit its dataset, or another that it will be evaluated on."""
    other, record = job.content["other_dataset"], {"format_version": 1}
    data = job.dataset(other)
    job.task.check_evaluation(job.settings, data)
    if other is None:
        sampler = job.task.sampler(job.settings, data)
        record |= asdict(budget(job.settings, sampler.batch_size, sampler.batches_per_epoch))
    write_json(job.paths.evaluation(job.name, other) / "plan.json", record)
