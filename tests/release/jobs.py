"""The workflow's plan and jobs in this process, reached as the release's rules reach them."""

import logging
import os
from pathlib import Path
from pkgutil import resolve_name
from unittest import mock

from pairsight.workflow.job import Job
from pairsight.workflow.main import JOBS
from pairsight.workflow.plan import load_plan


class Wildcards(dict):
    def __getattr__(self, name):
        if name not in self:
            raise AttributeError(name)
        return self[name]


def plan_of(config):
    """The plan of a config, for the project in the working directory."""
    logger = logging.getLogger("pairsight")
    with mock.patch.dict(os.environ), mock.patch.multiple(logger, handlers=[], propagate=True):
        return load_plan(config, ["config/config.yaml"])


def job_file(plan, kind, **wildcards):
    return getattr(plan, f"{kind}_job")(Wildcards(wildcards))


def run_job(plan, kind, threads=1, **wildcards):
    """TensorFlow takes its thread count once, so jobs that start it need a fresh process."""
    file = Path(job_file(plan, kind, **wildcards))
    resolve_name(JOBS[kind])(Job(file, Path("logs") / f"{file.stem}.log", threads))
