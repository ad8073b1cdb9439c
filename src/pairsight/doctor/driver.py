"""The NVIDIA driver and its GPUs, against the CUDA and cuDNN that are installed."""

import re
import shutil
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from pairsight.doctor.check import Check, bounded
from pairsight.doctor.environment import installed
from pairsight.training.gpus import visible_gpus

OLDEST_DRIVER = 525
"""For any CUDA 12."""
OLDEST_CAPABILITY, TURING = (6, 0), (7, 5)
NEWEST_GENERATION = 9
"""The major compute capability of the last GPUs for which TensorFlow's wheel has kernels."""
OLDEST_CUDNN, CUDNN_FROM_TURING = (9, 10), (9, 11)
PINNED_CUDNN = "`pip install nvidia-cudnn-cu12==9.10.2.21`"
SECONDS = 20


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))


def _query(fields: str) -> list[list[str]]:
    """A row for each GPU. Raises OSError if the driver does not answer."""
    answer = bounded(["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"], SECONDS)
    if answer.status != 0:
        raise OSError(answer.cause())
    return [line.split(", ") for line in answer.out.splitlines() if line.strip()]


def _faults(driver: str, cudnn: str | None) -> Iterator[str]:
    # A driver that old cannot be asked for a compute capability either.
    if _numbers(driver) < (OLDEST_DRIVER,):
        yield f"CUDA 12 needs driver {OLDEST_DRIVER} or later. Ask the administrator to update it."
        return
    if cudnn and _numbers(cudnn) < OLDEST_CUDNN:
        yield f"TensorFlow needs cuDNN 9.10 or later. Run {PINNED_CUDNN}."
    given = visible_gpus()
    rows = _query("index,name,compute_cap")
    # Ids that nvidia-smi does not list are UUIDs, or a job's own numbering.
    rows = [row for row in rows if row[0] in given] or rows
    for name, capability in {name: _numbers(text) for _, name, text in rows}.items():
        if () < capability < OLDEST_CAPABILITY:
            yield f"The {name} is too old for TensorFlow. Use a P100 or any later GPU."
        elif capability and capability[0] > NEWEST_GENERATION:
            yield (
                f"The {name} is newer than TensorFlow's kernels. The driver must compile them at "
                "each start, which can take half an hour or fail. Choose an H200 or an earlier "
                "GPU, or keep what is compiled with CUDA_CACHE_MAXSIZE=4294967296."
            )
        elif () < capability < TURING and cudnn and _numbers(cudnn) >= CUDNN_FROM_TURING:
            yield f"This cuDNN no longer supports the {name}. Run {PINNED_CUDNN}."


def check_driver() -> Check:
    cuda, cudnn = installed("nvidia-cuda-runtime-cu12"), installed("nvidia-cudnn-cu12")
    if not shutil.which("nvidia-smi"):
        if visible_gpus() or Path("/dev/nvidiactl").exists():
            remedy = "Load the driver's module, or start the container with `--nv` or `--gpus all`."
            return Check("driver", False, f"There are GPUs, but no nvidia-smi. {remedy}")
        return Check("driver", True, "No NVIDIA driver, so training here uses the CPU.")
    try:
        rows = _query("driver_version,name,memory.total")
        faults = list(_faults(rows[0][0], cudnn)) if rows else []
    except OSError as error:
        if not Path("/proc/driver/nvidia").exists() and not visible_gpus():
            return Check("driver", True, f"No GPU, so training here uses the CPU ({error}).")
        remedy = "After a driver update, restart the machine. Else tell its administrator."
        return Check("driver", False, f"nvidia-smi failed: {error}. {remedy}")
    if not rows:
        return Check("driver", True, "The driver lists no GPU, so training here uses the CPU.")
    kinds = Counter(f"{name} ({memory})" for _, name, memory in rows)
    found = f"Driver {rows[0][0]}, {', '.join(f'{n} x {kind}' for kind, n in kinds.items())}"
    # The system may have its own, and the steps show whether TensorFlow finds those.
    libraries = f"CUDA {cuda}, cuDNN {cudnn}" if cuda and cudnn else "no CUDA from pip"
    return Check("driver", not faults, " ".join([f"{found}; {libraries}.", *faults]))
