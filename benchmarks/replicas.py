"""What a step costs beside its arithmetic, on CPU replicas that run the GPUs' collectives."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any
from unittest import mock

import psutil

from benchmarks.material import THREADS, Material, trainer
from benchmarks.measuring import Figure
from pairsight.core.settings import JobSettings
from pairsight.runtime import start_tensorflow

if TYPE_CHECKING:
    from pairsight.training.devices import Devices
    from pairsight.training.loop import Trainer

QUIET = {"model": "embedding", "batch_size": 16, "last_stride": 2, "validate_every": 0}
SETTLED, LONG_RUN = 200, 5000


def _replicas(count: int) -> Devices:
    os.environ |= {"CUDA_VISIBLE_DEVICES": "", "PAIRSIGHT_FAST_CONVOLUTIONS": "0"}
    start_tensorflow()
    from pairsight.training.devices import open_devices

    return open_devices(JobSettings(cpu_replicas=count), THREADS)


def change(run: Trainer, first: int, last: int, gauge: Callable[[], float]) -> float:
    """Of `gauge`, while the training loop goes from step `first` to `last`."""
    seen: dict[int, float] = {}

    def note(following: int) -> None:
        seen[following - 1] = gauge()
        if following - 1 == last:
            raise InterruptedError

    with mock.patch.object(run.summaries, "profile", note):
        try:
            run.train()
        except InterruptedError:
            return seen[last] - seen[first]
    raise ValueError(f"the run has no step {last}")


def python_seconds(run: Trainer, first: int, last: int) -> float:
    """For each step: the processor time of the loop's thread, less that inside traced graphs."""
    from tensorflow.python import pywrap_tfe

    inside, execute = 0.0, pywrap_tfe.TFE_Py_Execute

    def timed(*arguments: Any) -> Any:
        nonlocal inside
        inside -= time.thread_time()
        results = execute(*arguments)
        inside += time.thread_time()
        return results

    with mock.patch.object(pywrap_tfe, "TFE_Py_Execute", timed):
        return change(run, first, last, lambda: time.thread_time() - inside) / (last - first)


def python_time(material: Material) -> Iterator[Figure]:
    """Ten steps in a call are what a GPU gets, whose steps are short."""
    on, keys = _replicas(4), QUIET | {"backbone": "resnet18", "image_size": [32, 32]}
    ten, one = (
        python_seconds(trainer(material, material.people(), on, **keys, steps_per_call=n), 10, 30)
        for n in (10, 1)
    )
    work = "Python in a ResNet-18 step on 4 replicas"
    yield Figure(work, 1000 * ten, "ms", 1000 * one, "one step in a call")


def memory_growth(material: Material) -> Iterator[Figure]:
    keys = QUIET | {"backbone": "small", "endpoint": "stage2", "image_size": [16, 8]}
    run = trainer(material, material.people(), _replicas(2), **keys)
    trainer_process = psutil.Process()

    def megabytes() -> float:
        """Without mapped files, whose pages the system may drop and so hide a leak."""
        used = [each.memory_info() for each in (trainer_process, *trainer_process.children())]
        return sum(memory.rss - getattr(memory, "shared", 0) for memory in used) / 1e6

    growth = change(run, SETTLED, SETTLED + LONG_RUN, megabytes)
    yield Figure(f"Memory growth over {LONG_RUN:,} steps on 2 replicas", growth, "MB")
