"""The Python environment, and the facts that a bug report needs."""

import os
import platform
import shutil
import sys
from collections.abc import Iterator
from importlib import metadata

import psutil
from packaging.requirements import Requirement

from pairsight.doctor.check import Check
from pairsight.files import Json

SHOWN = ("pairsight", "tensorflow", "keras", "snakemake", "dvc")
# By name, since others of these families may hold credentials.
VARIABLES = (
    *("CUDA_VISIBLE_DEVICES", "LD_LIBRARY_PATH", "XLA_FLAGS", "TF_FORCE_GPU_ALLOW_GROWTH"),
    *("NCCL_P2P_DISABLE", "NCCL_IB_DISABLE", "NCCL_SOCKET_IFNAME", "SLURM_JOB_ID", "SLURM_CONF"),
    *("CONDA_PREFIX", "APPTAINER_CONTAINER", "PAIRSIGHT_CACHE", "HF_HUB_OFFLINE", "TMPDIR"),
)


def installed(name: str) -> str | None:
    return next((found.version for found in metadata.distributions(name=name)), None)


def _requirements() -> Iterator[Requirement]:
    # A conda environment of the workflow has the dependencies, and not Pairsight itself.
    for text in (installed("pairsight") and metadata.requires("pairsight")) or ():
        requirement = Requirement(text)
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            yield requirement


def check_environment() -> Check:
    faults = []
    for wanted in _requirements():
        version = installed(wanted.name)
        if not (version and wanted.specifier.contains(version, prereleases=True)):
            faults.append(f"{wanted.name} is {version or 'missing'}, and Pairsight needs {wanted}")
    if faults:
        remedy = "Run `make install`, or install Pairsight again with pip."
        return Check("environment", False, f"{'; '.join(faults)}. {remedy}")
    versions = ", ".join(f"{name} {installed(name)}" for name in SHOWN)
    note = "" if shutil.which("git") else " git is absent, which only DVC needs."
    return Check("environment", True, f"Python {platform.python_version()}, {versions}.{note}")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def describe_system() -> Json:
    names = {found.name.lower() for found in metadata.distributions() if found.name}
    relevant = {*SHOWN, *(wanted.name for wanted in _requirements())}
    relevant |= {name for name in names if name.startswith(("nvidia", "snakemake"))}
    return {
        "platform": platform.platform(),
        "python": platform.python_version(),
        "executable": sys.executable,
        "cores": usable_cores(),
        "memory_mb": psutil.virtual_memory().total // 10**6,
        "packages": {name: installed(name) for name in sorted(relevant)},
        "variables": {name: os.environ[name] for name in VARIABLES if name in os.environ},
    }
