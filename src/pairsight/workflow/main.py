"""The entry point of every rule."""

import argparse
import logging
import sys
from pathlib import Path
from pkgutil import resolve_name

from pairsight.errors import UserError
from pairsight.files import write_text
from pairsight.plugins import load_plugins
from pairsight.progress import start_logging
from pairsight.training.cluster import submitted, worker_index
from pairsight.training.failure import TrainingFailed
from pairsight.training.gpus import WrongGpus
from pairsight.workflow.job import Job
from pairsight.workflow.receipts import write_receipt

JOBS = {
    "ingest": "pairsight.workflow.preparation:ingest_dataset",
    "weights": "pairsight.workflow.preparation:convert_weights",
    "check": "pairsight.workflow.preparation:check_run",
    "encode": "pairsight.workflow.training:encode",
    "mine": "pairsight.workflow.training:mine",
    "train": "pairsight.workflow.training:train",
    "evaluate": "pairsight.workflow.evaluation:evaluate",
    "report": "pairsight.workflow.evaluation:report",
}

log = logging.getLogger(__name__)


def main() -> None:
    parser = argparse.ArgumentParser(description="Run one job of the workflow.")
    parser.add_argument("file", type=Path)
    parser.add_argument("--log", type=Path, required=True)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--gpus", type=int, default=0)
    parser.add_argument("--worker", action="store_true")
    job = Job(**vars(parser.parse_args()))
    start_logging(None if job.worker and worker_index() else job.log)
    try:
        if job.refused():
            raise UserError(f"{job.refusal.read_text(encoding='utf-8')} It is not tried again.")
        load_plugins(job.content["plugins"])
        resolve_name(JOBS[job.kind])(job)
        if not job.worker:
            write_receipt(job)
    except UserError as error:
        log.error("%s: %s", job.name, error)
        if isinstance(error, WrongGpus | TrainingFailed) and submitted():
            write_text(job.refusal, str(error))
        sys.exit(1)
    except OSError as error:
        if error.filename is None and error.errno is None:
            raise
        log.error("%s: %s. Check free space and permissions, then run again.", job.name, error)
        sys.exit(1)
    except Exception:
        log.exception("%s failed unexpectedly.", job.name)
        sys.exit(1)
