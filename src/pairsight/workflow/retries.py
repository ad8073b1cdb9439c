"""Sparing a job the retries that would only repeat its failure.

Snakemake counts retries by rule, and learns nothing of a submitted job's failure but the fact. So
the job leaves its reason in a file, and the submit host reads that when it decides.
"""

import json
import logging
from pathlib import Path
from typing import Any

from pairsight.files import write_json
from pairsight.training.cluster import submitted

FORMAT_VERSION = 1

log = logging.getLogger(__name__)


def _reason_file(job_file: Path) -> Path:
    return job_file.with_suffix(".refused")


def allow_retries(job_file: Path) -> None:
    _reason_file(job_file).unlink(missing_ok=True)


def refuse_retries(job_file: Path, reason: str) -> None:
    write_json(_reason_file(job_file), {"format_version": FORMAT_VERSION, "reason": reason})


def _restart_times(job: Any) -> int:
    # A rule of the user's own need have no job file.
    file = job.params.get("job")
    # Snakemake runs inside the submitted job too, and must leave the reason for the submit host.
    if isinstance(file, str) and file.endswith(".json") and not submitted():
        reason_file = _reason_file(Path(file))
        # Listing the folder renews what a network file system remembers of it.
        if reason_file in reason_file.parent.glob("*.refused"):
            reason = json.loads(reason_file.read_bytes())["reason"]
            log.error("%s The job is not submitted again.", reason)
            reason_file.unlink()
            return 0
    return int(job.rule.restart_times)


def heed_refusals() -> None:
    """Snakemake reads this property after each failure. It has no hook there."""
    from snakemake.jobs import Job

    Job.restart_times = property(_restart_times)
