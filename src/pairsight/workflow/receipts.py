"""Whether a job's outputs are current. Snakemake only follows this answer.

A receipt lies beside a job's first output. It holds the job's name, which is its key, and the
digests of that output and of the small files that stand for the job's inputs.
"""

import os
import uuid
from collections.abc import Iterable
from contextlib import suppress
from graphlib import TopologicalSorter
from pathlib import Path

from pairsight import formats
from pairsight.errors import UserError
from pairsight.files import Json, file_digest, write_json, write_text
from pairsight.workflow.job import Job
from pairsight.workflow.kept import Trained


def _path(job: Job) -> Path:
    return job.outputs[0].with_name(f".{job.outputs[0].name}.receipt")


def _receipt(job: Job) -> Json:
    output, *inputs = (
        file_digest(f) if f.is_file() else None for f in (job.outputs[0], *job.inputs)
    )
    return formats.stamp("receipt") | {"job": job.file.stem, "output": output, "inputs": inputs}


def write_receipt(job: Job) -> None:
    write_json(_path(job), _receipt(job))


def is_current(job: Job) -> bool:
    """Given its inputs as they are."""
    whole = all(output.exists() for output in job.outputs)
    if job.kind == "train":
        whole &= Trained(job.paths.run(job.name)).origin is not None
    with suppress(UserError):
        return whole and formats.read("receipt", _path(job)) == _receipt(job)
    return False


def _time(path: Path) -> int:
    return path.lstat().st_mtime_ns if path.exists() else 0


def _set_time(outputs: Iterable[Path], time: int) -> None:
    """A folder's time is that of its hidden file. Where it cannot be set, a job reruns."""
    for path in (p for output in outputs for p in (output, output / ".snakemake_timestamp")):
        with suppress(OSError):
            os.utime(path, ns=(time, time), follow_symlinks=False)


def tell_snakemake(jobs: Iterable[Job]) -> set[Path]:
    """Make the files' times say what the receipts say. Returns the triggers of stale outputs.

    Git and DVC set times at will, and Snakemake's own records may be absent or of other results.
    """
    makers, stale = {job.outputs[0]: job for job in jobs}, set[Path]()
    order = TopologicalSorter({first: job.needs for first, job in makers.items()})
    for job in (makers[first] for first in order.static_order()):
        times = [_time(output) for output in job.outputs if output.exists()]
        if times and not is_current(job):
            # Snakemake overlooks a newer input whose content it knows, and an output of time 0.
            write_text(job.trigger, uuid.uuid4().hex)
            stale.add(job.trigger)
            if not 0 < min(times) < _time(job.trigger) - 10**6:
                _set_time(job.outputs, _time(job.trigger) - 10**9)
        elif times and min(times) < (newest := max(map(_time, job.needs), default=0)):
            _set_time(job.outputs, newest)
        if not job.trigger.exists():
            write_text(job.trigger, "")
    return stale
