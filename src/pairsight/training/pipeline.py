"""A sampler's batches as a `tf.data` pipeline that prefetches to each replica's device."""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from pairsight.core.sampling import Batch, Part
from pairsight.training.devices import Devices
from pairsight.training.loaders import Loaders, check_alike


class Pipeline:
    """Yields batches `first` to `stop - 1`. Each worker reads only its own replicas' images.

    `loaders` processes build them, or with 0, threads of this one.
    """

    def __init__(
        self,
        load_batch: Callable[[int, Part], Batch],
        devices: Devices,
        first: int,
        stop: int,
        loaders: int | None = None,
    ) -> None:
        local = devices.replicas // devices.workers
        self._positions = range(first * local, stop * local)
        self._example = example = load_batch(first, Part(devices.worker * local, devices.replicas))
        self._failure: Exception | None = None
        self._closed = False
        self.waited = self._asked = 0.0

        def build(position: int) -> Batch:
            number, replica = divmod(position, local)
            batch = load_batch(number, Part(devices.worker * local + replica, devices.replicas))
            check_alike(batch, example)
            return batch

        if loaders is None:
            # The system libraries of macOS do not survive a fork.
            loaders = devices.threads if sys.platform == "linux" else 0
        self._loaders = Loaders(build, self._positions, example, loaders)
        self._batch = self._loaders.take if loaders else build
        threads = 1 if loaders else max(1, devices.threads // 2)
        self._iterator = iter(
            devices.strategy.distribute_datasets_from_function(
                lambda _: self._dataset(threads).prefetch(2 * local)
            )
        )

    def _arrays(self, position: np.int64) -> list[np.ndarray]:
        batch = self._example
        if int(position) in self._positions and not (self._failure or self._closed):
            try:
                batch = self._batch(int(position))
            except Exception as error:
                # TensorFlow would bury the message, so `check` raises the error itself.
                self._failure = error
        return [batch[key] for key in self._example]

    def _dataset(self, threads: int) -> Any:
        @tf.autograph.experimental.do_not_convert
        def load(position: Any) -> dict[str, Any]:
            types = [array.dtype for array in self._example.values()]
            tensors = tf.numpy_function(self._arrays, [position], types, stateful=False)
            return {
                key: tf.ensure_shape(tensor, array.shape)
                for (key, array), tensor in zip(self._example.items(), tensors, strict=True)
            }

        # Endless, or the workers would spend a collective in each step on asking whether it ends.
        positions = tf.data.Dataset.counter(self._positions.start)
        options = tf.data.Options()
        # A thread that waits for a batch must not be one that could run the step.
        options.threading.private_threadpool_size = threads
        options.experimental_optimization.map_parallelization = False
        if threads == 1:
            return positions.map(load).with_options(options)
        return positions.map(load, threads, deterministic=True).with_options(options)

    def _ask(self) -> None:
        self._asked = time.perf_counter()

    def _receive(self) -> None:
        self.waited += time.perf_counter() - self._asked

    def next(self) -> Any:
        self._ask()
        batch = next(self._iterator)
        self._receive()
        self.check()
        return batch

    def next_in_graph(self) -> Any:
        """`next`, for a traced function. Call `check` once that has run."""
        # `tf.timestamp` refuses to run in a deterministic process.
        with tf.control_dependencies([tf.numpy_function(self._ask, [], [])]):
            batch = next(self._iterator)
        with tf.control_dependencies(tf.nest.flatten(batch, expand_composites=True)):
            tf.numpy_function(self._receive, [], [])
        return batch

    def check(self) -> None:
        """Raise the error of a batch that failed to load. Another has stood in for it."""
        if self._failure:
            raise self._failure

    def close(self) -> None:
        """Stop the loaders, and the prefetching threads, which must not outlive the interpreter."""
        self._closed = True
        self._loaders.close()
        del self._iterator
