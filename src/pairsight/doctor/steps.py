"""The program that tries the devices. It may crash or hang, so `devices.py` watches it.

Before each check it prints the verdict for the case that it never finishes, and then the real one.
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from pairsight.core.settings import JobSettings
from pairsight.doctor.check import module_command
from pairsight.errors import UserError
from pairsight.runtime import start_tensorflow
from pairsight.training.cluster import join_workers, run_workers
from pairsight.training.gpus import GPU_SET, visible_gpus

if TYPE_CHECKING:
    from pairsight.training.devices import Devices

MARK = "pairsight-check "
THREADS = 2
TOLERANCE = 0.02
"""A recent GPU multiplies float32 with ten bits."""

REINSTALL = "Run `make install`, or install Pairsight again with pip."
ONE_GPU = (
    "See the `driver` check, and `nvidia-smi` for programs that fill this GPU. A CUDA on "
    "LD_LIBRARY_PATH takes the place of the installed one, so try without it."
)
SEVERAL_GPUS = (
    "NCCL_DEBUG=INFO shows the cause. NCCL_P2P_DISABLE=1 often mends a hang, and a container may "
    "need a larger /dev/shm. `gpus: 1` avoids NCCL."
)
SEVERAL_NODES = (
    "The nodes must reach each other on any port. NCCL_DEBUG=INFO shows NCCL's view, and "
    "NCCL_SOCKET_IFNAME names its network. `nodes: 1` avoids both."
)


def _say(name: str, ok: bool | None, detail: str) -> None:
    print(MARK + json.dumps([name, ok, detail]), flush=True)


def _attempt(name: str, remedy: str, action: Callable[[], str]) -> bool:
    _say(name, None, remedy)
    try:
        _say(name, True, action())
    except UserError as error:
        _say(name, False, str(error))
    except Exception as error:
        lines = str(error).strip().splitlines() or [type(error).__name__]
        # TensorFlow's cause comes after a listing of the Python stack.
        _say(name, False, f"{lines[0].rstrip('.:')}: {' '.join(lines[1:][-4:])[-600:]} {remedy}")
    else:
        return True
    return False


def _agreeing(devices: Devices, size: int, expected: list[np.ndarray]) -> str:
    """The first call's losses become `expected`."""
    from pairsight.doctor.rehearsal import losses

    found = losses(devices, size)
    if not (np.diff(found) < 0).all():
        raise ArithmeticError(f"The loss does not fall\n{found}.")
    expected.append(found)
    if not np.allclose(found, expected[0], TOLERANCE):
        raise ArithmeticError(f"The losses differ from the CPU's\n{found}, not {expected[0]}.")
    agreement = ", with the losses of one CPU" * (len(expected) > 1)
    return f"{len(found)} steps on {devices.describe()}{agreement}."


def _start() -> str:
    start_tensorflow()
    import tensorflow as tf

    gpus, given = tf.config.list_physical_devices("GPU"), len(visible_gpus())
    detail = f"TensorFlow {tf.__version__} can use {len(gpus)} of {given} GPU(s)."
    if len(gpus) < given:
        raise UserError(f"{detail} {GPU_SET}")
    return detail


def _on_this_node() -> None:
    if not _attempt("tensorflow", REINSTALL, _start):
        return
    import tensorflow as tf

    from pairsight.training.devices import Devices, configure_devices, joined_devices

    kind = configure_devices(JobSettings(cpu_replicas=2), THREADS)
    gpus = [device.name for device in tf.config.list_logical_devices("GPU")]
    size, expected = 4 * max(2, len(gpus)), list[np.ndarray]()

    def alone(name: str) -> str:
        strategy = tf.distribute.OneDeviceStrategy(name)
        return _agreeing(Devices(strategy, kind=name.split(":")[-2]), size, expected)

    def together() -> str:
        return _agreeing(joined_devices(kind, THREADS), size, expected)

    fine = [_attempt("step on the CPU", REINSTALL, partial(alone, "/device:CPU:0"))]
    for number, name in zip(visible_gpus(), gpus, strict=False):
        fine.append(_attempt(f"step on GPU {number}", ONE_GPU, partial(alone, name)))
    if all(fine) and len(gpus) != 1:
        name = "step across GPUs" if gpus else "step across CPU replicas"
        _attempt(name, SEVERAL_GPUS if gpus else REINSTALL, together)


def _as_worker() -> None:
    def together() -> str:
        start_tensorflow()
        from pairsight.training.devices import open_devices

        devices = open_devices(JobSettings(), THREADS)
        detail = _agreeing(devices, 4 * devices.replicas, [])
        devices.leave()
        return detail

    with join_workers():
        if not _attempt("step across nodes", SEVERAL_NODES, together):
            raise SystemExit(1)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--nodes", type=int)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--worker", action="store_true")
    options = parser.parse_args()
    if options.worker:
        _as_worker()
    elif options.nodes:
        _say("step across nodes", None, SEVERAL_NODES)
        run_workers([*module_command(__name__), "--worker"], options.nodes, options.threads)
    else:
        _on_this_node()
