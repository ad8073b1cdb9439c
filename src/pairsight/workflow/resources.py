"""What a job asks of SLURM, and what Snakemake must do inside such a job."""

import os
import signal
from typing import Any

from pairsight.core.settings import JobSettings
from pairsight.training.cluster import SUBMITTED

WARNING_SECONDS = 120


def enter_submitted_job() -> None:
    # Snakemake runs in the job and again in its step, which does not inherit SLURM_GPUS.
    os.environ.setdefault(SUBMITTED, os.environ.get("SLURM_GPUS", ""))
    # The pre-timeout signal goes to every process of the step. If it ended Snakemake, SLURM would
    # kill the trainer before it had saved.
    signal.signal(signal.SIGUSR1, lambda *_: None)


def gpu_request(wanted: int) -> int:
    """Inside a job, no more than was submitted: `--resources gpu=N` does not reach that far."""
    submitted = os.environ.get(SUBMITTED)
    return min(wanted, int(submitted.rpartition(":")[2])) if submitted else wanted


def training_resources(settings: JobSettings, on_cluster: bool) -> dict[str, Any]:
    """The resources of the `train` rule, under the names that the SLURM plugin knows."""
    # Snakemake needs numbers for these two everywhere, though only a cluster acts on them.
    limits = {"mem_mb": settings.memory_mb, "runtime": settings.minutes}
    if not on_cluster:
        return limits | {"gpu": settings.gpus}
    shared = limits | {
        "nodes": settings.nodes,
        "slurm_extra": f"--signal=USR1@{min(WARNING_SECONDS, settings.minutes * 15)}",
    }
    if settings.nodes == 1:
        return shared | {"gpu": gpu_request(settings.gpus)}
    # `gpu` counts over the whole job and `gres` on each node. `mpi` leaves the srun to us.
    return shared | {
        "gpu": 0,
        "gres": f"gpu:{settings.gpus}" if settings.gpus else None,
        "mpi": "srun",
        "tasks": settings.nodes,
        "tasks_per_gpu": 0,
    }
