"""The jobs that come after training."""

from __future__ import annotations

import logging
import tempfile
from collections.abc import Callable, Iterable, Mapping
from itertools import compress
from pathlib import Path
from typing import Any

from pairsight.backbones.convert import prepare_all
from pairsight.core.model import Model
from pairsight.core.model_folder import ModelFolder, write_tuning
from pairsight.core.seen import Seen
from pairsight.core.settings import RunSettings
from pairsight.data.store.dataset import Dataset
from pairsight.errors import UserError
from pairsight.inference.runners import in_job
from pairsight.report.results import Result
from pairsight.report.summary import write_summary
from pairsight.training.engine import JobEngine
from pairsight.training.machine import Machine
from pairsight.workflow.job import Job
from pairsight.workflow.paths import Paths
from pairsight.workflow.refits import add_earlier
from pairsight.workflow.training import job_machine

log = logging.getLogger(__name__)


def _starter(job: Job, data: Dataset, machine: Machine) -> Callable[[RunSettings], Model[Any]]:
    """Builds a model with the weights that the run started from."""

    def start(settings: RunSettings) -> Model[Any]:
        weights = job.paths.weights(job.content["weights"])
        with tempfile.TemporaryDirectory(prefix="pairsight-") as scratch:
            # Snakemake does not rebuild them for a model that is already there.
            if not weights.exists():
                prepare_all(settings.starting_weights(), weights := Path(scratch, weights.name))
            return JobEngine(job.task, data, machine, weights).start(settings)

    return start


def evaluate(job: Job) -> None:
    other, options = job.content["other_dataset"], job.settings.evaluation
    data = job.dataset(other)
    with job_machine(job) as machine:

        def other_run(run: str) -> Model[RunSettings]:
            return in_job(ModelFolder(job.paths.run(run)), job.task, machine)

        def opened(folder: Path) -> Model[RunSettings]:
            return in_job(ModelFolder(folder), job.task, machine, options)

        model = opened(job.paths.run(job.name))
        model.seen = model.seen or (None if other else Seen.of(data))
        evaluation = job.task.evaluate(model, data, other_run)
        if job.content["weights"]:
            job.task.add_untrained(evaluation, model, data, _starter(job, data, machine))
        if not other:
            add_earlier(
                evaluation, job, data, lambda f: job.task.evaluate(opened(f), data, other_run)
            )
            write_tuning(job.paths.run(job.name) / "model", options)
    evaluation.count_left_out(data.manifest["copies_left_out"])
    evaluation.write(job.paths.evaluation(job.name, other))
    figures = ", ".join(f"{key} {evaluation.metrics[key]:.4f}" for key in evaluation.headline)
    log.info("%s on %s: %s", job.name, other or job.settings.dataset, figures)


def read_results(paths: Paths, entries: Iterable[Mapping[str, Any]]) -> list[Result]:
    return [
        Result.read(
            entry["run"],
            entry["group"],
            entry.get("split_of", entry["dataset"]),
            paths.run(entry["run"]),
            paths.evaluation(entry["run"], entry["other_dataset"]),
            paths.dataset(entry["dataset"]),
        )
        for entry in entries
    ]


def report(job: Job) -> None:
    from pairsight.report.page import write_report  # Matplotlib is slow to import.

    paths = job.paths
    results = read_results(paths, job.content["entries"])
    write_summary(results, paths.summary)
    write_report(results, paths.report, **job.content["settings"])
    log.info("The report is at %s", paths.report)


def write_partial_report(job: Job, scored: list[bool]) -> None:
    """`scored` says which entries are current: a failed run may leave older metrics behind."""
    from pairsight.report.page import write_report

    entries, settings = job.content["entries"], job.content["settings"]
    missing = [
        " on ".join(filter(None, [entry["run"], entry["other_dataset"]]))
        for entry, done in zip(entries, scored, strict=True)
        if not done
    ]
    if not (missing and any(scored)):
        return
    path = job.paths.partial_report
    names = ", ".join(missing[:5]) + (f" and {len(missing) - 5} more" if missing[5:] else "")
    title = f"{settings['title']} (partial: without {names})"
    try:
        results = read_results(job.paths, compress(entries, scored))
        write_report(results, path, **settings | {"title": title})
    except (UserError, OSError) as error:
        log.warning("Cannot write %s: %s", path, error)
    else:
        log.info("Not finished: %s. The report of the rest is at %s", names, path)
