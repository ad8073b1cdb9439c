"""The workflow's plan and jobs, in this process."""

from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

from pairsight.config import parse_config
from pairsight.workflow.main import JOBS
from pairsight.workflow.plan import Plan


def plan_of(config):
    """The plan of a config, for the project in the working directory."""
    return Plan(parse_config(config))


def run_job(plan, kind, name="all", dataset=None, threads=1):
    """TensorFlow takes its thread count once, so jobs that start it need a fresh process."""
    job = plan.job(kind, name, dataset)
    resolve_name(JOBS[kind])(
        replace(job, log=Path("logs", f"{job.file.stem}.log"), threads=threads)
    )
