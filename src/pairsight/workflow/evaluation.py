"""The jobs that come after training."""

import logging
from collections.abc import Iterable, Mapping
from typing import Any

from pairsight.core.model_folder import ModelFolder
from pairsight.inference.runners import with_tensorflow
from pairsight.report.page import write_report
from pairsight.report.results import Result
from pairsight.report.summary import write_summary
from pairsight.workflow.job import Job
from pairsight.workflow.paths import Paths
from pairsight.workflow.training import job_devices

log = logging.getLogger(__name__)


def evaluate(job: Job) -> None:
    other, options = job.content["other_dataset"], job.settings.evaluation
    with job_devices(job) as devices:
        model = with_tensorflow(ModelFolder(job.paths.run(job.name)), job.task, devices, options)
        evaluation = job.task.evaluate(
            model,
            job.dataset(other),
            lambda run: with_tensorflow(ModelFolder(job.paths.run(run)), job.task, devices),
        )
    evaluation.write(job.paths.evaluation(job.name, other))
    figures = ", ".join(f"{key} {evaluation.metrics[key]:.4f}" for key in evaluation.headline)
    log.info("%s on %s: %s", job.name, other or job.settings.dataset, figures)


def read_results(paths: Paths, entries: Iterable[Mapping[str, Any]]) -> list[Result]:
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
    paths = job.paths
    results = read_results(paths, job.content["entries"])
    write_summary(results, paths.summary)
    write_report(results, paths.report, **job.content["settings"])
    log.info("The report is at %s", paths.report)
