"""What a call of Snakemake does before its first job, and after a failure."""

import logging
import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from snakemake.utils import update_config

from pairsight.config.loading import parse_config
from pairsight.config.yamlfile import read_yaml
from pairsight.errors import UserError
from pairsight.files import Json, remove_partials, write_text
from pairsight.progress import start_logging
from pairsight.workflow.kept import entries
from pairsight.workflow.migration import keep_all
from pairsight.workflow.paths import CONFIG, STATE, Paths
from pairsight.workflow.plan import Plan
from pairsight.workflow.receipts import is_current, tell_snakemake
from pairsight.workflow.resources import enter_submitted_job, prepare_for_jobs

OUTDATED = (
    '<p role="alert" style="background:#a31515;color:#fff;padding:1rem;font-size:1.1rem">'
    "<b>This report is out of date.</b> The data or the settings have changed, and the run that "
    "would replace it has not finished. Run the workflow again, or see its logs.</p>"
)

log = logging.getLogger(__name__)


def _tidy(paths: Paths) -> None:
    checkpoints = paths.checkpoints("", "")
    for folder in (paths.results, paths.summary, paths.kept, paths.logs, checkpoints, STATE):
        remove_partials(folder.rglob(".partial-*"))
    remove_partials(Path().glob(".partial-*"))


def start(
    values: Json, files: Sequence[str | Path], submitted: bool, cluster: bool
) -> tuple[Plan, set[Path]]:
    """The plan, and the triggers of its stale jobs. `values` gains the default config.

    A user's mistake ends the call with its message.
    """
    start_logging()
    prepare_for_jobs()
    names = [os.path.relpath(file) for file in files or [CONFIG]]
    try:
        # Snakemake's own reader gives no line numbers, and lets a repeated key pass.
        written = [read_yaml(Path(name)) for name in names]
        if not files:
            update_config(written[0], values)
            values.update(written[0])
        try:
            config = parse_config(values)
        except UserError as error:
            raise UserError(f"{', '.join(names)}: {error}") from None
        plan = Plan(config, cluster)
        if submitted:
            enter_submitted_job()
            return plan, set()
        keep_all(plan, plan.paths.results)
        _tidy(plan.paths)
        return plan, tell_snakemake(plan.jobs.values())
    except UserError as error:
        raise SystemExit(f"Error: {error}") from None


def _mark_outdated(report: Path) -> None:
    if report.is_file() and OUTDATED not in (page := report.read_text("utf-8", "replace")):
        page = page.replace("<title>", "<title>Out of date: ", 1)
        write_text(report, page.replace("<body>", f"<body>{OUTDATED}", 1))


def before_jobs(plan: Plan) -> None:
    for path in (plan.paths.partial_report, *(job.refusal for job in plan.jobs.values())):
        path.unlink(missing_ok=True)
    # Now, since a call that is killed can do nothing afterwards.
    if not all(is_current(job) for job in plan.jobs.values() if job.lasts):
        _mark_outdated(plan.paths.report)


def _put_back(plan: Plan, run: str) -> None:
    """Return the model that Snakemake deleted for a job that then failed or was interrupted."""
    folder = plan.paths.run(run)
    last = (entry for entry in entries(plan.paths, run) if entry.intact())
    if not (folder / "model").exists() and (model := next(last, None)):
        model.restore(folder)
        # Or else the next call would take these files for the job's unfinished work.
        command = [sys.executable, "-m", "snakemake", "--snakefile", os.devnull]
        outputs = plan.job("train", run).outputs
        subprocess.run([*command, "--cleanup-metadata", *outputs], capture_output=True)
        log.warning("%s did not finish. %s is its earlier model.", run, folder / "model")


def after_failure(plan: Plan) -> None:
    """Leave the earlier models, and a report of the runs that finished."""
    from pairsight.workflow.evaluation import write_partial_report

    for run in plan.config.runs:
        with suppress(OSError):
            # A submitted job's own messages stay in its log.
            if (job := plan.job("train", run)).refused():
                log.error("%s: %s It was not tried again.", run, job.refusal.read_text("utf-8"))
            _put_back(plan, run)
    scored = [is_current(plan.job("evaluate", *entry)) for entry in plan.evaluations()]
    write_partial_report(plan.job("report", "all"), scored)
