"""One optimisation step over all replicas."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import tensorflow as tf

from pairsight.backbones.convolution import fast_convolutions
from pairsight.core.network import Network
from pairsight.core.replicas import Tensor, batch_randomness
from pairsight.core.settings import RunSettings
from pairsight.training.devices import Devices
from pairsight.training.optimizers import Optimizer

log = logging.getLogger(__name__)


class TrainStep:
    """Traced once. Its results stay on the device until someone reads them.

    AutoGraph is off, since it doubles the time to trace: branch on a tensor with `ops.cond`.
    """

    def __init__(
        self, network: Network, optimizer: Optimizer, settings: RunSettings, devices: Devices
    ) -> None:
        self.network, self.optimizer, self.settings = network, optimizer, settings
        self.strategy = devices.strategy
        self.names: list[str] = []
        self._replica = self.gradients
        if settings.xla and devices.replicas > 1:
            log.warning("`xla` is off: it cannot compile a step that spans several replicas.")
        elif settings.xla:
            self._replica = tf.function(self.gradients, autograph=False, jit_compile=True)
        self._whole = tf.function(self._whole_step, autograph=False)
        self._accumulate = tf.function(self._add_batch, autograph=False)
        self._finish = tf.function(self._apply, autograph=False)

    def __call__(
        self, batches: Sequence[Any], step: int, rate: float
    ) -> tuple[Tensor, list[Tensor]]:
        """Returns the values of `names` (the loss first) as one vector, and the gradients."""
        first = step * len(batches)
        scalars = tf.constant(rate, tf.float32), tf.constant(step, tf.int64)
        if len(batches) == 1:
            return self._whole(batches[0], *scalars)
        sums = None
        for offset, batch in enumerate(batches):
            sums = self._accumulate(batch, tf.constant(first + offset, tf.int64), sums)
        return self._finish(sums, *scalars)

    def gradients(self, batch: Mapping[str, Tensor], number: Tensor) -> tuple[Tensor, list[Tensor]]:
        variables = list(self.optimizer.trained.values())
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(variables)
            shortcuts = nullcontext() if self.settings.xla else fast_convolutions(training=True)
            with batch_randomness(self.settings.seed, number), shortcuts:
                objective = self.network.objective(batch)
            loss = tf.add_n(list(objective.losses.values()))
            scaled = loss / self.settings.accumulate * self.optimizer.loss_scale
        gradients = tape.gradient(scaled, variables, unconnected_gradients="zero")
        gradients = [tf.convert_to_tensor(gradient) for gradient in gradients]
        if self.optimizer.scaled:
            gradients = [gradient / self.optimizer.loss_scale for gradient in gradients]
        parts = {f"{name}_loss": value for name, value in objective.losses.items()}
        values = {"loss": loss} | parts | objective.statistics
        self.names = list(values)
        return tf.stack(list(values.values())) / self.settings.accumulate, gradients

    def _add_batch(self, batch: Any, number: Tensor, sums: Any) -> Any:
        def on_replica(batch: Any, sums: Any) -> Any:
            result = self._replica(batch, number)
            return result if sums is None else tf.nest.map_structure(tf.add, sums, result)

        return self.strategy.run(on_replica, (batch, sums))

    def _apply(self, sums: Any, rate: Tensor, step: Tensor) -> tuple[Tensor, list[Tensor]]:
        values, gradients = sums
        with self.strategy.scope():
            summed = self.optimizer.apply(gradients, rate, step)
        return self.strategy.reduce("SUM", values, axis=None), summed

    def _whole_step(self, batch: Any, rate: Tensor, step: Tensor) -> tuple[Tensor, list[Tensor]]:
        return self._apply(self._add_batch(batch, step, None), rate, step)
