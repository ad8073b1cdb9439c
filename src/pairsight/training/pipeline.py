"""A sampler's batches as a `tf.data` pipeline that prefetches to each replica's device."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from pairsight.core.sampling import Batch, Part
from pairsight.training.devices import Devices


class Pipeline:
    """Yields batches `first` to `stop - 1`. Each worker reads only its own replicas' images."""

    def __init__(
        self, load_batch: Callable[[int, Part], Batch], devices: Devices, first: int, stop: int
    ) -> None:
        self.waited = 0.0
        self._failure: Exception | None = None
        local = devices.replicas // devices.workers
        example = load_batch(first, Part(devices.worker * local, devices.replicas))

        def build(position: np.int64) -> list[np.ndarray]:
            number, replica = divmod(int(position), local)
            try:
                batch = load_batch(number, Part(devices.worker * local + replica, devices.replicas))
            except Exception as error:
                # TensorFlow would bury the message, so `next` raises the error itself.
                self._failure, batch = error, example
            return [batch[key] for key in example]

        @tf.autograph.experimental.do_not_convert
        def load(position: Any) -> dict[str, Any]:
            types = [array.dtype for array in example.values()]
            tensors = tf.numpy_function(build, [position], types, stateful=False)
            return {
                key: tf.ensure_shape(tensor, array.shape)
                for (key, array), tensor in zip(example.items(), tensors, strict=True)
            }

        def dataset(_: Any) -> Any:
            builders = max(1, devices.threads // 2)
            positions = tf.data.Dataset.range(first * local, stop * local)
            return positions.map(load, builders, deterministic=True).prefetch(2 * local)

        self._iterator = iter(devices.strategy.distribute_datasets_from_function(dataset))

    def next(self) -> Any:
        start = time.perf_counter()
        batch = next(self._iterator)
        self.waited += time.perf_counter() - start
        if self._failure:
            raise self._failure
        return batch

    def close(self) -> None:
        """Stop the prefetching threads, which must not outlive the interpreter."""
        del self._iterator
