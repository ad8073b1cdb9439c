"""What a job asks of SLURM, and what Snakemake must do inside such a job."""

import os
import shutil
import signal
import sys
from pathlib import Path
from typing import Any

from pairsight.core.settings import JobSettings
from pairsight.training.cluster import SUBMITTED

WARNING_SECONDS = 120


def _put_first_on_path(folder: Path) -> None:
    os.environ["PATH"] = os.pathsep.join([str(folder), *os.get_exec_path()])


def _notice_preemption() -> None:
    """The SLURM plugin waits for ever on a job that is PREEMPTED and not requeued.

    So its `squeue` and `sacct` go through `bin/`, where such a job is CANCELLED and so is retried.
    """
    for name in ("squeue", "sacct"):
        variable = f"PAIRSIGHT_{name.upper()}"
        if variable not in os.environ and (program := shutil.which(name)):
            os.environ[variable] = program
            _put_first_on_path(Path(__file__).with_name("bin") / f"for-{name}")


def prepare_for_jobs() -> None:
    """Set up the environment that Snakemake's jobs inherit."""
    # Rules start jobs through this file, so that any environment with the dependencies will do.
    os.environ["PAIRSIGHT_JOB"] = str(Path(__file__).with_name("launch.py"))
    _notice_preemption()
    _put_first_on_path(Path(sys.executable).parent)
    # Else conda puts a rule's environment where the active one is on PATH: behind this Python.
    os.environ["CONDA_AUTO_STACK"] = "99"


def _carry_slurm_conf() -> None:
    """The SLURM plugin drops SLURM_CONF, without which a site's `srun` and `sinfo` may not work.

    It does so even for the `srun` that it calls itself, which therefore goes through `bin/srun`.
    """
    if conf := os.environ.get("PAIRSIGHT_SLURM_CONF"):
        os.environ.setdefault("SLURM_CONF", conf)
    elif (conf := os.environ.get("SLURM_CONF")) and (srun := shutil.which("srun")):
        os.environ.update(PAIRSIGHT_SLURM_CONF=conf, PAIRSIGHT_SRUN=srun)
        _put_first_on_path(Path(__file__).with_name("bin"))


def enter_submitted_job() -> None:
    _carry_slurm_conf()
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
        return limits | {"gpu": settings.useful_gpus()}
    shared = limits | {
        "nodes": settings.nodes,
        "slurm_extra": f"--signal=USR1@{min(WARNING_SECONDS, settings.minutes * 15)}",
    }
    if settings.nodes == 1:
        return shared | {"gpu": gpu_request(settings.useful_gpus())}
    # `gpu` counts over the whole job and `gres` on each node. `mpi` leaves the srun to us.
    return shared | {
        "gpu": 0,
        "gres": f"gpu:{settings.gpus}" if settings.gpus else None,
        "mpi": "srun",
        "tasks": settings.nodes,
        "tasks_per_gpu": 0,
    }
