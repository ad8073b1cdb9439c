"""Which GPUs a job may use. Snakemake counts GPUs but gives no ids, so local jobs lease them."""

import getpass
import logging
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import psutil
from filelock import FileLock, Timeout

from pairsight.errors import UserError
from pairsight.training.cluster import submitted

GPU_SET = (
    "Install the GPU environment (`make install GPU=1`, or Pairsight's `gpu` extra), even on a "
    "submit host that has no GPU. `pairsight doctor` checks the driver."
)

log = logging.getLogger(__name__)


class WrongGpus(UserError):
    """The job's GPUs are missing or cannot be used. Another attempt would meet the same."""


def visible_gpus() -> list[str]:
    """The ids in CUDA_VISIBLE_DEVICES, or else all that the driver lists."""
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        ids = [part.strip() for part in os.environ["CUDA_VISIBLE_DEVICES"].split(",")]
        return [part for part in ids if part and part not in ("-1", "NoDevFiles")]
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=index", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True)
    return answer.stdout.split() if answer.returncode == 0 else []


def check_usable(count: int) -> None:
    """`count` is how many of the visible GPUs TensorFlow lists."""
    if count >= (given := len(visible_gpus())):
        return
    cause = f"This job has {given} GPU(s), but TensorFlow can use {count}."
    # It would hold its GPUs idle for hours, with nobody to read a warning.
    if submitted():
        raise WrongGpus(f"{cause} {GPU_SET} To train on the CPU, set `gpus: 0`.")
    log.warning("%s If that is not intended: %s", cause, GPU_SET)


def _is_left(record: Path) -> bool:
    """A GPU's memory is free only once its last holder has gone, which is after its lock."""
    with suppress(OSError, ValueError, psutil.Error):
        number, born = record.read_text().split()
        holder = psutil.Process(int(number))
        gone = holder.status() == psutil.STATUS_ZOMBIE and holder.num_threads() <= 1
        return gone or holder.pid == os.getpid() or abs(holder.create_time() - float(born)) > 1
    return True


def _take(ids: list[str], count: int, locks: ExitStack) -> list[str]:
    """Lock `count` of the ids, or none: holding some while waiting for more could deadlock."""
    folder = Path(tempfile.gettempdir()) / f"pairsight-gpus-{getpass.getuser()}"
    # Every SLURM step's ids may start at 0, but the jobs inside one step still have to share.
    folder /= "-".join(os.environ.get(f"SLURM_{part}_ID", "none") for part in ("JOB", "STEP"))
    folder.mkdir(parents=True, exist_ok=True)
    taken: list[str] = []
    with FileLock(folder / "gate.lock"), ExitStack() as attempt:
        records = {gpu: folder / f"gpu-{quote(gpu, '')}.holder" for gpu in ids}
        for gpu in (gpu for gpu in ids if _is_left(records[gpu])):
            with suppress(Timeout):
                attempt.enter_context(FileLock(records[gpu].with_suffix(".lock"), timeout=0))
                taken.append(gpu)
            if len(taken) == count:
                for own in taken:
                    records[own].write_text(f"{os.getpid()} {psutil.Process().create_time()}")
                locks.enter_context(attempt.pop_all())
                return taken
    return []


@contextmanager
def lease_gpus(wanted: int, batch_size: int | None = None, nodes: int = 1) -> Iterator[list[str]]:
    """Set CUDA_VISIBLE_DEVICES to up to `wanted` GPUs that no other local job holds.

    The count on all `nodes` divides `batch_size`. They are held until the process ends.
    """
    ids = visible_gpus()
    count = min(wanted, len(ids))
    if count < wanted and submitted():
        raise WrongGpus(
            f"This job asked SLURM for {wanted} GPU(s) on each node and has {len(ids)}. Check the "
            "partition and the GPU resources in the profile, or lower the run's `gpus`."
        )
    if 0 < count < wanted:
        log.info("Using %d GPU(s), which is all that there are.", count)
    if batch_size and count and batch_size % (count * nodes):
        fitting = max((n for n in range(1, count) if batch_size % (n * nodes) == 0), default=1)
        log.warning(
            "A batch of %d does not split over %d GPUs: using %d.",
            *(batch_size, count * nodes, fitting * nodes),
        )
        count = fitting
    with ExitStack() as locks:
        taken = ids[:count] if submitted() or not count else _take(ids, count, locks)
        if count and not taken:
            log.info("Waiting for %d free GPU(s).", count)
        while count and not taken:
            time.sleep(1)
            taken = _take(ids, count, locks)
        if "CUDA_VISIBLE_DEVICES" not in os.environ:
            os.environ.setdefault("CUDA_DEVICE_ORDER", "PCI_BUS_ID")  # as nvidia-smi numbers them
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(taken)
        yield taken
