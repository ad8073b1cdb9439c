"""Each result's proof of the job that made it, so that it needs no record of Snakemake's.

A receipt lies beside a job's first output. It holds the job's name, which is its key, and the
digests of that output and of the small files that stand for the job's inputs.
"""

import json
from contextlib import suppress
from pathlib import Path

from pairsight.files import file_digest, write_json
from pairsight.workflow.contents import first_key
from pairsight.workflow.job import Job
from pairsight.workflow.kept import Trained

FORMAT_VERSION = 1


def _output(job: Job) -> Path:
    return Path(job.content["outputs"][0])


def _path(job: Job) -> Path:
    return _output(job).with_name(f".{_output(job).name}.receipt")


def _digest(path: str | Path) -> str | None:
    return file_digest(path) if Path(path).is_file() else None


def input_digests(job: Job) -> dict[str, str | None]:
    return {file: _digest(file) for file in job.content["inputs"]}


def _receipt(job: Job) -> dict[str, object]:
    return {
        "format_version": FORMAT_VERSION,
        "job": job.file.stem,
        "output": _digest(_output(job)),
        "inputs": list(input_digests(job).values()),
    }


def write_receipt(job: Job) -> None:
    write_json(_path(job), _receipt(job))


def proven(job: Job) -> bool | None:
    """Whether the outputs are this job's. None if they have no receipt and show no other key."""
    kind, model = job.content["kind"], Trained(_output(job).parent)
    with suppress(OSError, ValueError, LookupError, TypeError):
        # The receipt covers `trained.json`, which has to stand for the model beside it.
        if kind == "train" and not model.matches(json.loads(_output(job).read_bytes())):
            return False
    with suppress(OSError, ValueError, LookupError, TypeError):
        found, wanted = json.loads(_path(job).read_bytes()), _receipt(job)
        if found["output"] == wanted["output"]:
            return bool(found == wanted)
    with suppress(OSError, ValueError, LookupError, TypeError):
        if kind == "train":
            return None if model.key == job.content["training_key"] else False
        if kind == "ingest":
            key = first_key(json.loads(_output(job).read_bytes()))
            return None if key == job.content["dataset_key"] else False
    return None
