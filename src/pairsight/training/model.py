"""A network with everything that running it needs, in training and afterwards."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pairsight.backbones.build import named_variables
from pairsight.backbones.convolution import fast_convolutions
from pairsight.backbones.normalization import NormSettings
from pairsight.progress import progress
from pairsight.training.devices import Devices
from pairsight.training.replicas import replica_count, replica_index
from pairsight.training.sampling import even_size
from pairsight.training.task import Task

Outputs = dict[str, np.ndarray]

MANY_ROWS = 128


class Model:
    def __init__(
        self,
        task: Task,
        settings: Any,
        meta: Mapping[str, Any],
        devices: Devices | None = None,
        *,
        norm: NormSettings | None = None,
        precision: str = "float32",
    ) -> None:
        self.task, self.settings, self.meta = task, settings, meta
        self.devices = devices or Devices()
        self.calibration: dict[str, Any] = {}
        self.batch_size: int = settings.evaluation.batch_size
        self._functions: dict[Any, Any] = {}
        policy = keras.config.dtype_policy()
        keras.config.set_dtype_policy(precision)
        try:
            with self.devices.strategy.scope():
                self.network: Any = task.network(settings, meta, norm or NormSettings())
        finally:
            keras.config.set_dtype_policy(policy)
        self.variables = named_variables(self.network)

    def get_weights(self) -> Outputs:
        return {
            name: np.asarray(variable.value.numpy()) for name, variable in self.variables.items()
        }

    def set_weights(self, weights: Mapping[str, np.ndarray]) -> None:
        for name, variable in self.variables.items():
            variable.value.assign(weights[name])

    def run(self, method: str, *inputs: Any, size: int = 0) -> Outputs:
        """Call a method of the network that returns a dict, on one batch split over the replicas.

        Inputs are arrays or dicts of them. They are padded to at least `size` rows, which spares
        the device a new shape. Padding is cut off, so each row comes back once.
        """
        count = len(tf.nest.flatten(inputs)[0])
        size = max(size, count)
        if padding := size + -size % self.devices.replicas - count:
            inputs = tf.nest.map_structure(lambda a: np.concatenate([a, a[[0] * padding]]), inputs)
        specs = tf.nest.map_structure(
            lambda a: tf.TensorSpec((None, *a.shape[1:]), a.dtype), inputs
        )
        # A few rows and many are best served by different graphs.
        rows = MANY_ROWS if size >= MANY_ROWS // 4 else 1
        key = (method, repr(specs), rows)
        if key not in self._functions:
            self._functions[key] = tf.function(self._spread(method, rows), specs, autograph=False)
        return {
            name: value.numpy()[:count] for name, value in self._functions[key](*inputs).items()
        }

    def _spread(self, method: str, usual_rows: int) -> Callable[..., Any]:
        strategy = self.devices.strategy

        def own_rows(rows: Any) -> Any:
            share = tf.shape(rows)[0] // replica_count()
            return rows[replica_index() * share : (replica_index() + 1) * share]

        def on_replica(*inputs: Any) -> Any:
            if replica_count() > 1:
                inputs = tf.nest.map_structure(own_rows, inputs)
            with fast_convolutions(usual_rows):
                outputs = getattr(self.network, method)(*inputs)
            return {
                k: tf.cast(v, tf.float32) if v.dtype.is_floating else v for k, v in outputs.items()
            }

        def on_all(*inputs: Any) -> Any:
            if self.devices.replicas == 1:
                return on_replica(*inputs)
            # Given a dict, `gather` would return the first replica's rows alone.
            outputs = strategy.run(on_replica, inputs)
            return {name: strategy.gather(rows, axis=0) for name, rows in outputs.items()}

        return on_all

    def stream(
        self, method: str, load: Callable[[Any], np.ndarray], sources: Sequence[Any] | np.ndarray
    ) -> Iterator[Outputs]:
        """Run `method` over images, batch by batch. `load` decodes one, ahead of the network."""
        size = even_size(len(sources), self.batch_size)

        def read(start: int) -> np.ndarray:
            part = sources[start : start + size]
            return np.stack([self.task.prepare(self.settings, load(source)) for source in part])

        readers = max(1, self.devices.threads // 2)
        starts = list(range(0, len(sources), size))
        with ThreadPoolExecutor(readers) as pool, progress("Images", len(sources), "image") as bar:
            pending = [pool.submit(read, start) for start in starts[:readers]]
            for following in range(readers, len(starts) + readers):
                images = pending.pop(0).result()
                if following < len(starts):
                    pending.append(pool.submit(read, starts[following]))
                yield self.run(method, images, size=size)
                bar.update(len(images))

    def collect(
        self, method: str, load: Callable[[Any], np.ndarray], sources: Sequence[Any] | np.ndarray
    ) -> Outputs:
        """All the outputs of `stream`, joined."""
        batches = list(self.stream(method, load, sources))
        return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
