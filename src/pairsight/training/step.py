"""One optimisation step over all replicas."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any, NamedTuple

import tensorflow as tf

from pairsight.backbones.convolution import fast_convolutions
from pairsight.backbones.normalization import BatchNorm
from pairsight.core.network import Network
from pairsight.core.replicas import Tensor, batch_randomness
from pairsight.core.settings import RunSettings
from pairsight.training.collectives import reused_keys
from pairsight.training.devices import Devices
from pairsight.training.optimizers import Optimizer

XLA_IS_NOT_REPEATABLE = (
    "On a GPU, `xla` does not promise what `deterministic` asks for: it chooses kernels by timing "
    "them, so a new or resumed process may round differently, and it may refuse to compile the "
    "gradient of max pooling. Turn `xla` off if the run must repeat bit for bit."
)

log = logging.getLogger(__name__)


class Steps(NamedTuple):
    """What some steps in a row leave behind."""

    values: Tensor
    """(steps, names)."""
    gradients: list[Tensor]
    """Of the last step."""
    images: Tensor
    """One replica's, of the last step."""


class Loop:
    """Takes a step for each of some learning rates, in one call."""

    def __init__(self, steps: Callable[[Tensor, Tensor], Steps]) -> None:
        signature = tf.TensorSpec([], tf.int64), tf.TensorSpec([None], tf.float32)
        self._traced = tf.function(steps, signature, autograph=False).get_concrete_function()
        self.graph = self._traced.graph

    def __call__(self, first: int, rates: Sequence[float]) -> Steps:
        steps: Steps = self._traced(tf.constant(first, tf.int64), tf.constant(rates, tf.float32))
        return steps


class TrainStep:
    """Traced once. Its results stay on the device until someone reads them.

    AutoGraph is off, since it doubles the time to trace: branch on a tensor with `ops.cond`.
    """

    def __init__(
        self, network: Network, optimizer: Optimizer, settings: RunSettings, devices: Devices
    ) -> None:
        self.network, self.optimizer, self.settings = network, optimizer, settings
        self.strategy, self.replicas = devices.strategy, devices.replicas
        self.names: list[str] = []
        norms = (layer for layer in network._flatten_layers() if isinstance(layer, BatchNorm))
        self._statistics = [v.value for norm in norms for v in norm.local_statistics()]
        self._replica = self.gradients
        if settings.xla and devices.replicas > 1:
            log.warning("`xla` is off: it cannot compile a step that spans several replicas.")
        elif settings.xla:
            if settings.deterministic:
                log.warning(XLA_IS_NOT_REPEATABLE)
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

    def looped(self, next_batch: Callable[[], Any]) -> Loop:
        """Steps in a graph that fetches its own batches, one for each step."""
        return Loop(partial(self._steps, next_batch))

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

        with reused_keys():
            return self.strategy.run(on_replica, (batch, sums))

    def _summed(self, shares: list[Any]) -> list[Any]:
        """Sum over the replicas. The batch norms' local statistics share the one collective."""
        if self.replicas == 1:
            return shares
        extended = self.strategy.extended
        local = self.strategy.run(lambda: [v / self.replicas for v in self._statistics])
        with reused_keys():
            sums = extended.batch_reduce_to("SUM", [(share, share) for share in shares + local])
        for variable, mean in zip(self._statistics, sums[len(shares) :], strict=True):
            extended.update(variable, lambda copy, value: copy.assign(value), (mean,))
        return list(sums[: len(shares)])

    def _apply(self, sums: Any, rate: Tensor, step: Tensor) -> tuple[Tensor, list[Tensor]]:
        with self.strategy.scope():
            values, *gradients = self._summed([sums[0], *sums[1]])
            return self.own(values), self.optimizer.apply(gradients, rate, step)

    def _whole_step(self, batch: Any, rate: Tensor, step: Tensor) -> tuple[Tensor, list[Tensor]]:
        return self._apply(self._add_batch(batch, step, None), rate, step)

    def own(self, value: Any) -> Tensor:
        """The first replica's."""
        return self.strategy.experimental_local_results(value)[0]

    def _steps(self, next_batch: Callable[[], Any], first: Tensor, rates: Tensor) -> Steps:
        def advance(index: Tensor, done: Steps) -> tuple[Tensor, Steps]:
            batch = next_batch()
            values, gradients = self._whole_step(batch, rates[index], first + index)
            values = tf.concat([tf.reshape(done.values, (-1, len(self.names))), values[None]], 0)
            return index + 1, Steps(values, gradients, self.own(batch["images"]))

        nothing = tf.zeros([0])
        start = Steps(nothing, [nothing] * len(self.optimizer.trained), tf.zeros([0], tf.uint8))
        any_shape = tf.nest.map_structure(lambda _: tf.TensorShape(None), start)
        steps: Steps = tf.while_loop(
            lambda index, _: index < tf.size(rates, tf.int64),
            advance,
            (tf.constant(0, tf.int64), start),
            (tf.TensorShape([]), any_shape),
            parallel_iterations=1,
        )[1]
        return steps
