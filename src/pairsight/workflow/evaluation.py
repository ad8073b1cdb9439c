"""The jobs that come after training."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from pairsight.tasks import get_task
from pairsight.workflow.job import Job
from pairsight.workflow.paths import Paths

if TYPE_CHECKING:
    from pairsight.report.results import Result

log = logging.getLogger(__name__)


def evaluate(job: Job) -> None:
    from pairsight.training.model_folder import load_model
    from pairsight.workflow.training import job_devices

    other, options = job.content["other_dataset"], job.settings.evaluation
    with job_devices(job) as devices:
        model = load_model(job.paths.run(job.name), get_task, devices)
        model.batch_size = options.batch_size
        evaluation = job.task.evaluate(
            model,
            job.dataset(other),
            options,
            lambda run: load_model(job.paths.run(run), get_task, devices),
        )
    evaluation.write(job.paths.evaluation(job.name, other))
    figures = ", ".join(f"{key} {evaluation.metrics[key]:.4f}" for key in evaluation.headline)
    log.info("%s on %s: %s", job.name, other or job.settings.dataset, figures)


def read_results(paths: Paths, entries: Iterable[Mapping[str, Any]]) -> list[Result]:
    from pairsight.report.results import Result

    return [
        Result.read(
            entry["run"],
            entry["group"],
            entry["dataset"],
            paths.run(entry["run"]),
            paths.evaluation(entry["run"], entry["other_dataset"]),
            paths.dataset(entry["dataset"]),
        )
        for entry in entries
    ]


def report(job: Job) -> None:
    from pairsight.report.page import write_report
    from pairsight.report.summary import write_summary

    paths = job.paths
    results = read_results(paths, job.content["entries"])
    write_summary(results, paths.summary)
    write_report(results, paths.report, **job.content["settings"])
    log.info("The report is at %s", paths.report)
