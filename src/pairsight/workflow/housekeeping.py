"""What happens on every call of Snakemake, before it deletes anything and after a failure."""

import json
import logging
import os
import shutil
import sys
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

from snakemake.persistence import RECORD_FORMAT_VERSION, MetadataRecord
from snakemake.persistence.file import FilePersistence

from pairsight.errors import UserError
from pairsight.files import atomic_file, remove_partials
from pairsight.workflow.contents import Contents, first_key
from pairsight.workflow.job import Job
from pairsight.workflow.kept import entries, keep
from pairsight.workflow.paths import STATE, Paths
from pairsight.workflow.receipts import input_digests, proven, write_receipt

SNAKEMAKE = Path(".snakemake")

log = logging.getLogger(__name__)


def safeguard(paths: Paths, results: Path, current: Container[str | None] = ()) -> None:
    """Keep the models under `results`, and note what its datasets hold.

    A manifest that names no content costs a pass over the shards, so that waits for as long as its
    key is among the `current` ones.
    """
    for folder in sorted(results.glob("[!._]*")):
        keep(paths, folder)
    for path in results.glob("_datasets/*/manifest.json"):
        # Shards that are absent or damaged have nothing to tell, and will be rebuilt.
        with suppress(OSError, ValueError, KeyError, UserError):
            manifest = json.loads(path.read_bytes())
            if "content" in manifest or first_key(manifest) not in current:
                Contents(paths).of_dataset(path.parent, manifest)


def _unlink_records() -> None:
    """Snakemake writes its records in place, and DVC may have linked them into its cache."""
    for path in list((SNAKEMAKE / "metadata").rglob("*")):
        if path.is_symlink() and not path.exists():
            path.unlink()
        elif path.is_file() and (path.is_symlink() or path.stat().st_nlink > 1):
            with atomic_file(path) as copy:
                shutil.copyfile(path, copy)


def _correct_records(job: Job, store: FilePersistence, dry_run: bool) -> None:
    """Make Snakemake's records of a job's outputs say what the outputs prove."""
    made = [os.path.getmtime(file) for file in job.content["outputs"] if os.path.exists(file)]
    if not made:
        return
    records = {output: store._read_record(output) for output in job.content["outputs"]}
    checksums = {file: f"sha256:{digest}" for file, digest in input_digests(job).items()}
    named = all(r and repr(str(job.file)) in (r.params or ()) for r in records.values())
    agreed = named and all(checksums.items() <= r.input_checksums.items() for r in records.values())
    proof = proven(job)
    if proof is None and agreed and not dry_run and len(made) == len(records):
        write_receipt(job)
    if (proof is None and named) or (proof and agreed):
        return
    # `snakemake --report` needs a job's rule, hash and times.
    blank = {"rule": job.content["kind"], "record_format_version": RECORD_FORMAT_VERSION}
    blank |= {"job_hash": hash(job.file), "starttime": made[0], "endtime": made[0]}
    for output, old in records.items():
        values = dict(old.items()) if old else dict(blank)
        if proof:
            values |= {"params": None, "input": None, "input_checksums": checksums}
        elif named or not (old and old.params):
            values["params"] = [repr("a job with other settings or inputs")]
        if old is None or values != dict(old.items()):
            store._write_record(output, MetadataRecord(**values))


def put_back(paths: Paths, run: str) -> None:
    """After a failed or interrupted job, return the model that Snakemake deleted for it."""
    folder = paths.run(run)
    last = (entry for entry in entries(paths, run) if entry.intact())
    if not (folder / "model").exists() and (model := next(last, None)):
        model.restore(folder)
        for name in ("model", "trained.json", "history.csv"):
            FilePersistence(nolock=True)._unmark_incomplete(str(folder / name))
        log.warning("%s did not finish. %s is its earlier model.", run, folder / "model")


def prepare(paths: Paths, jobs: list[Job]) -> None:
    # Projects' own copies of the rules call this through `load_plan`, and pass no workflow.
    workflow = getattr(sys.modules.get("snakemake.workflow"), "workflow", None)
    if workflow is None or not workflow.is_main_process:
        return
    dry_run = workflow.output_settings.dryrun
    safeguard(paths, paths.results, {job.content.get("dataset_key") for job in jobs})
    _unlink_records()
    store = FilePersistence(nolock=True)
    for job in jobs:
        _correct_records(job, store, dry_run)
    # Without a lock no job runs, here or on another node.
    if not dry_run and not any(SNAKEMAKE.glob("locks/*")):
        checkpoints = paths.checkpoints("", "")
        for folder in (paths.results, paths.summary, paths.kept, paths.logs, checkpoints, STATE):
            remove_partials(folder.rglob(".partial-*"))
        remove_partials(Path().glob(".partial-*"))
