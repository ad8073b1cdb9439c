"""A Keras network as a runner, on one device or spread over several."""

import logging
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from pairsight.backbones.build import named_variables
from pairsight.backbones.convolution import fast_convolutions
from pairsight.core.network import Network
from pairsight.core.replicas import replica_count, replica_index
from pairsight.core.runner import Arrays
from pairsight.training.devices import Devices

MANY_ROWS = 128

# Each method is traced once, through one wrapper, which TensorFlow takes for a leak.
logging.getLogger("tensorflow").addFilter(lambda entry: "Runner._spread" not in entry.getMessage())


class TensorFlowRunner:
    def __init__(self, network: Network, devices: Devices) -> None:
        self.network, self.devices = network, devices
        self.variables, self.traits = named_variables(network), network.traits()
        self._functions: dict[tuple[str, str, int], Any] = {}

    def inputs(self, function: str) -> dict[str, list[str]]:
        arguments = self.network.signatures()[function].items()
        return {name: list(specs) for name, specs in arguments if isinstance(specs, dict)}

    def get_weights(self) -> Arrays:
        return {
            name: np.asarray(variable.value.numpy()) for name, variable in self.variables.items()
        }

    def set_weights(self, weights: Mapping[str, np.ndarray]) -> None:
        for name, variable in self.variables.items():
            variable.value.assign(weights[name])

    def assign(self, weights: Mapping[str, np.ndarray]) -> None:
        """Replace these, and leave the others."""
        for name, array in weights.items():
            self.variables[name].value.assign(array)

    def run(self, function: str, *inputs: np.ndarray | Arrays, size: int = 0) -> Arrays:
        """Call a method of the network that returns a dict, on one batch split over the replicas.

        Inputs are arrays or dicts of them. They are padded to at least `size` rows, which spares
        the device a new shape. Padding is cut off, so each row comes back once.
        """
        count = len(tf.nest.flatten(inputs)[0])
        # Given one image, oneDNN takes its reference convolution, which is far slower.
        size = max(size, count, 2 * self.devices.replicas * (self.devices.kind == "CPU"))
        if padding := size + -size % self.devices.replicas - count:
            inputs = tf.nest.map_structure(lambda a: np.concatenate([a, a[[0] * padding]]), inputs)
        specs = tf.nest.map_structure(
            lambda a: tf.TensorSpec((None, *a.shape[1:]), a.dtype), inputs
        )
        # A few rows and many are best served by different graphs.
        rows = MANY_ROWS if size >= MANY_ROWS // 4 else 1
        key = (function, repr(specs), rows)
        if key not in self._functions:
            self._functions[key] = tf.function(self._spread(function, rows), specs, autograph=False)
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

        def joined(rows: Any) -> Any:
            # Shapes vary here, so a collective cannot reuse its key, and each call leaks one.
            if self.devices.workers > 1:
                return strategy.gather(rows, axis=0)
            return tf.concat(strategy.experimental_local_results(rows), 0)

        def on_all(*inputs: Any) -> Any:
            if self.devices.replicas == 1:
                return on_replica(*inputs)
            return {name: joined(rows) for name, rows in strategy.run(on_replica, inputs).items()}

        return on_all
