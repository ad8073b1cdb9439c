"""What is left when a job fails: earlier models, and a report of the runs that finished."""

import logging
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from pairsight.errors import UserError
from pairsight.workflow.housekeeping import put_back
from pairsight.workflow.paths import Paths

log = logging.getLogger(__name__)


def partial_report(paths: Paths) -> Path:
    return paths.report.with_suffix(".partial.html")


def write_partial_report(job_file: str, current: Collection[str]) -> None:
    """`current` names the up-to-date outputs: a failed run may leave older metrics behind."""
    from pairsight.report.page import write_report
    from pairsight.workflow.evaluation import read_results
    from pairsight.workflow.job import Job

    job = Job(Path(job_file), Path())
    # Projects' own rules have no other call on failure.
    for run in dict.fromkeys(entry["run"] for entry in job.content["entries"]):
        with suppress(OSError):
            put_back(job.paths, run)
    finished, missing = [], []
    for entry in job.content["entries"]:
        run, other = entry["run"], entry["other_dataset"]
        if str(job.paths.evaluation(run, other) / "metrics.json") in current:
            finished.append(entry)
        else:
            missing.append(f"{run} on {other}" if other else run)
    if not finished or not missing:
        return
    path, settings = partial_report(job.paths), job.content["settings"]
    names = ", ".join(missing[:5]) + (f" and {len(missing) - 5} more" if missing[5:] else "")
    title = f"{settings['title']} (partial: without {names})"
    try:
        write_report(read_results(job.paths, finished), path, **settings | {"title": title})
    except (UserError, OSError) as error:
        log.warning("Cannot write %s: %s", path, error)
    else:
        log.info("Not finished: %s. The report of the rest is at %s", names, path)
