"""The devices of one job, as a `tf.distribute` strategy."""

import json
import os
import subprocess
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import tensorflow as tf

from pairsight.core.settings import JobSettings
from pairsight.training.collectives import reused_keys
from pairsight.training.gpus import GPU_SET, WrongGpus, check_usable, visible_gpus
from pairsight.training.listening import confine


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
            with reused_keys():
                return self.strategy.reduce("SUM", self.strategy.run(tf.identity, (value,)), None)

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


def _try_convolution(device: str) -> None:
    """TensorFlow lists a GPU before it knows whether cuDNN and its own kernels run on it."""
    try:
        with tf.device(device):
            tf.nn.conv2d(tf.ones((2, 8, 8, 4)), tf.ones((3, 3, 4, 4)), 1, "SAME").numpy()
    except tf.errors.OpError as error:
        cause = error.message.strip().splitlines()[0]
        raise WrongGpus(f"TensorFlow cannot compute on {device}: {cause} {GPU_SET}") from None


def transport(kind: str) -> Any:
    """Left to choose, TensorFlow sends the tensors of several nodes' GPUs through gRPC."""
    choices = tf.distribute.experimental.CommunicationImplementation
    chosen = choices.NCCL if kind == "GPU" else choices.RING
    return tf.distribute.experimental.CommunicationOptions(implementation=chosen)


def configure_devices(settings: JobSettings, threads: int) -> str:
    """Set TensorFlow up, which must not have run yet. Returns the kind of device to train on."""
    gpus = tf.config.list_physical_devices("GPU")
    check_usable(len(gpus))
    _limit_memory(gpus, settings.gpu_memory_fraction)
    tf.config.threading.set_intra_op_parallelism_threads(threads)
    if not gpus and settings.cpu_replicas > 1:
        logical = [tf.config.LogicalDeviceConfiguration()] * settings.cpu_replicas
        tf.config.set_logical_device_configuration(
            tf.config.list_physical_devices("CPU")[0], logical
        )
    return "GPU" if gpus else "CPU"


def joined_devices(kind: str, threads: int) -> Devices:
    """All devices of this kind, here and on any other workers that TF_CONFIG names."""
    cluster = json.loads(os.environ.get("TF_CONFIG", "{}"))
    workers = len(cluster.get("cluster", {}).get("worker", []))
    if workers > 1:
        addresses = cluster["cluster"]["worker"]
        confine(addresses[int(cluster["task"]["index"])], addresses)
        strategy = tf.distribute.MultiWorkerMirroredStrategy(communication_options=transport(kind))
        return Devices(strategy, int(cluster["task"]["index"]), workers, threads, kind)
    names = [device.name for device in tf.config.list_logical_devices(kind)]
    if kind == "CPU" and len(names) == 1:
        return Devices(threads=threads)
    return Devices(tf.distribute.MirroredStrategy(names), threads=threads, kind=kind)


def open_devices(settings: JobSettings, threads: int) -> Devices:
    """The job's devices. TensorFlow must not have run yet."""
    devices = joined_devices(configure_devices(settings, threads), threads)
    for device in devices.strategy.extended.worker_devices if devices.kind == "GPU" else ():
        _try_convolution(device)
    return devices
