"""The devices of one job, as a `tf.distribute` strategy."""

import json
import logging
import os
import subprocess
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import tensorflow as tf

from pairsight.core.settings import JobSettings
from pairsight.training.gpus import visible_gpus

log = logging.getLogger(__name__)


@dataclass
class Devices:
    strategy: Any = field(default_factory=tf.distribute.get_strategy)
    worker: int = 0
    workers: int = 1
    threads: int = 2
    kind: str = "CPU"

    def __post_init__(self) -> None:
        @tf.function(autograph=False)
        def total(value: Any) -> Any:
            return self.strategy.reduce("SUM", self.strategy.run(tf.identity, (value,)), axis=None)

        self._total = total

    @property
    def replicas(self) -> int:
        return int(self.strategy.num_replicas_in_sync)

    @property
    def chief(self) -> bool:
        """Only the chief writes."""
        return self.worker == 0

    def any(self, flag: bool) -> bool:
        """Whether `flag` is set on any worker. Every worker must call this at the same point."""
        return self._sum(flag) > 0

    def from_chief(self, number: int) -> int:
        """The chief's `number`. Every worker must call this at the same point."""
        return self._sum(number if self.chief else 0)

    def leave(self) -> None:
        """Wait for every worker's last use of the others, who serve it from their own memory."""
        # The first one through may exit before the rest hear of it, which by then is harmless.
        with suppress(tf.errors.OpError):
            self._sum(0)

    def _sum(self, number: int) -> int:
        if self.workers == 1:
            return int(number)
        over_replicas = float(self._total(tf.constant(float(number), tf.float64)))
        return round(over_replicas * self.workers / self.replicas)

    def describe(self) -> str:
        workers = f" on {self.workers} workers" if self.workers > 1 else ""
        return f"{self.replicas} {self.kind} replica(s){workers}, {self.threads} thread(s)"


def _limit_memory(gpus: list[Any], fraction: float | None) -> None:
    if fraction is None:
        for gpu in gpus:
            tf.config.experimental.set_memory_growth(gpu, True)
        return
    for gpu, name in zip(gpus, visible_gpus(), strict=False):
        query = [
            "nvidia-smi",
            "-i",
            name,
            "--query-gpu=memory.total",
            "--format=csv,noheader,nounits",
        ]
        limit = fraction * float(subprocess.check_output(query, text=True))
        tf.config.set_logical_device_configuration(
            gpu, [tf.config.LogicalDeviceConfiguration(limit)]
        )


def open_devices(settings: JobSettings, threads: int) -> Devices:
    """Configure TensorFlow, which must not have run yet. TF_CONFIG names any other workers."""
    gpus = tf.config.list_physical_devices("GPU")
    if len(gpus) < len(visible_gpus()):
        log.warning(
            "This job has %d GPU(s), but TensorFlow can use %d. If that is not intended, install "
            "the GPU environment (`make run GPU=1`, or the `gpu` extra).",
            len(visible_gpus()),
            len(gpus),
        )
    _limit_memory(gpus, settings.gpu_memory_fraction)
    tf.config.threading.set_intra_op_parallelism_threads(threads)
    if not gpus and settings.cpu_replicas > 1:
        logical = [tf.config.LogicalDeviceConfiguration()] * settings.cpu_replicas
        tf.config.set_logical_device_configuration(
            tf.config.list_physical_devices("CPU")[0], logical
        )
    kind = "GPU" if gpus else "CPU"

    cluster = json.loads(os.environ.get("TF_CONFIG", "{}"))
    workers = len(cluster.get("cluster", {}).get("worker", []))
    if workers > 1:
        strategy = tf.distribute.MultiWorkerMirroredStrategy()
        return Devices(strategy, int(cluster["task"]["index"]), workers, threads, kind)
    if not gpus and settings.cpu_replicas == 1:
        return Devices(threads=threads)
    names = [device.name for device in tf.config.list_logical_devices(kind)]
    reduction = None if gpus else tf.distribute.ReductionToOneDevice()
    return Devices(tf.distribute.MirroredStrategy(names, reduction), threads=threads, kind=kind)
