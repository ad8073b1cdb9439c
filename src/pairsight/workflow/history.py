"""Models that other commits hold in DVC, such as those of the far side of a merge.

`results` is one output of DVC, so a merged `dvc.lock` can name only one side's.
"""

import json
import logging
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from dvc.api import DVCFileSystem
from dvc.utils.serialize import ParseError, load_yaml, parse_yaml

from pairsight.config.runs import expand_run
from pairsight.errors import UserError
from pairsight.workflow.kept import is_kept
from pairsight.workflow.migration import keep_all
from pairsight.workflow.paths import INPUTS
from pairsight.workflow.plan import Plan
from pairsight.workflow.receipts import is_current

MOST_COMMITS = 50

log = logging.getLogger(__name__)


def git(*arguments: str) -> str:
    """Its output, or nothing if it fails."""
    return subprocess.run(["git", *arguments], capture_output=True, text=True).stdout


def _runs(config: dict[str, Any]) -> dict[str, Any]:
    written = config["runs"].items()
    return {name: values for run in written for name, _, values in expand_run(*run)}


def _recorded_runs(config_file: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """The newest commits that changed dvc.lock, on any branch, with the runs that it names."""
    # A branch that was pulled, or deleted before the merge is committed, has no name of its own.
    heads = ["--ignore-missing", "MERGE_HEAD", "ORIG_HEAD", "FETCH_HEAD", "--all"]
    options = ["--full-history", f"--max-count={MOST_COMMITS}", *heads, "--", "dvc.lock"]
    for commit in git("rev-list", *options).split():
        with suppress(ParseError, LookupError, TypeError, UserError):
            lock = parse_yaml(git("show", f"{commit}:./dvc.lock"), "dvc.lock")
            yield commit, _runs(lock["stages"]["workflow"]["params"][config_file.as_posix()])


def _fetch(plan: Plan, commit: str, runs: set[str]) -> set[str]:
    """Keep those of the runs that this commit has under today's key, and return their names."""
    files, results = DVCFileSystem(rev=commit), plan.paths.results.as_posix()
    recorded = json.loads(files.read_text(INPUTS.as_posix()))
    if "training_keys" in recorded:
        found = {
            run for run in runs if recorded["training_keys"].get(run) == plan.training_key(run)
        }
    else:  # Pairsight 0.1 recorded other keys, but the same digests of the data.
        same = {
            name
            for name, digest in plan.digests.items()
            if recorded["datasets"].get(name) == digest
        }
        found = {run for run in runs if plan.config.runs[run].settings.dataset in same}
    with tempfile.TemporaryDirectory(prefix="pairsight-") as scratch:
        for run in found:
            dataset = plan.config.runs[run].settings.dataset
            for part in (
                f"{run}/model",
                f"{run}/history.csv",
                f"{run}/trained.json",
                f"_datasets/{dataset}/manifest.json",
            ):
                Path(scratch, part).parent.mkdir(parents=True, exist_ok=True)
                files.get(f"{results}/{part}", f"{scratch}/{part}", recursive=True)
        keep_all(plan, Path(scratch))
    return found


def fetch_models(plan: Plan, config_file: Path) -> None:
    """Keep any model that the config needs and a commit has, so that training restores it."""
    keep_all(plan, plan.paths.results)
    wanted = {
        job.name
        for job in plan.jobs.values()
        if job.kind == "train" and not is_current(job)
        if not is_kept(plan.paths, job.name, job.content["training_key"])
    }
    # DVC's own reader, for which `1e-3` is the number that it wrote into the lock.
    ours = _runs(load_yaml(config_file))
    failed: dict[str, str] = {}
    for commit, theirs in _recorded_runs(config_file) if wanted else ():
        if not (runs := {run for run in wanted if theirs.get(run) == ours[run]}):
            continue
        try:
            found = _fetch(plan, commit, runs)
        except Exception as error:  # DVC passes on the errors of each kind of remote.
            failed = dict.fromkeys(runs, f"{commit[:7]} ({error})") | failed
            continue
        for run in sorted(found):
            log.info("%s: took the model of commit %s.", run, commit[:7])
        wanted -= found
    for run in sorted(wanted & failed.keys()):
        log.warning(
            "%s may have a model in commit %s, which DVC cannot fetch. It will train, unless you "
            "stop here, have that commit pushed with `dvc push`, and run again.",
            *(run, failed[run]),
        )
