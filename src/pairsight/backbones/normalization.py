"""Batch normalization whose result does not depend on the number of replicas."""

from dataclasses import asdict, dataclass
from typing import Any

import keras
import tensorflow as tf


@dataclass(frozen=True)
class NormSettings:
    momentum: float = 0.9
    """The share of the stored statistics that each step keeps."""
    frozen: bool = False
    """Use the stored statistics in training too. Scale and offset still learn."""
    synchronized: bool = True
    """Use the statistics of the global batch, not those of each replica's part."""
    timm_layout: bool = False
    """In timm's Inceptions batch norms learn a scale, and v3's average pools count padding."""


@keras.saving.register_keras_serializable("pairsight")
class BatchNorm(keras.layers.Layer):
    """Normalizes the last axis of a rank 2 to 4 input, with float32 statistics."""

    def __init__(
        self,
        norm: NormSettings,
        *,
        scale: bool,
        center: bool = True,
        epsilon: float,
        name: str,
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **kwargs)
        self.norm, self.scale, self.center, self.epsilon = norm, scale, center, epsilon
        self.input_spec = keras.InputSpec(min_ndim=2, max_ndim=4)

    def build(self, input_shape: tuple[int | None, ...]) -> None:
        def vector(name: str, initializer: str, trainable: bool) -> keras.Variable:
            # Every replica writes to its own copy. Without aggregation neither that write nor a
            # later read involves another worker.
            return self.add_weight(
                name=name,
                shape=input_shape[-1:],
                initializer=initializer,
                trainable=trainable,
                dtype="float32",
                autocast=False,
                aggregation="none",
            )

        self.gamma = vector("gamma", "ones", True) if self.scale else None
        self.beta = vector("beta", "zeros", True) if self.center else None
        self.moving_mean = vector("moving_mean", "zeros", False)
        self.moving_variance = vector("moving_variance", "ones", False)

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return input_shape

    def call(self, inputs: tf.Tensor, training: bool | None = False) -> tf.Tensor:
        shape = self.moving_mean.shape
        gamma = tf.ones(shape) if self.gamma is None else tf.convert_to_tensor(self.gamma)
        beta = tf.zeros(shape) if self.beta is None else tf.convert_to_tensor(self.beta)
        if training and self.trainable and not self.norm.frozen:
            return self._learn(inputs, gamma, beta)
        mean = tf.convert_to_tensor(self.moving_mean)
        variance = tf.convert_to_tensor(self.moving_variance)
        # Grappler and tf2onnx merge the fused op into the convolution before it. Frozen training
        # avoids it, because its gradient has no deterministic GPU kernel.
        if inputs.shape.rank == 4 and not training:
            return self._fused(inputs, gamma, beta, mean, variance, training=False)[0]
        return self._affine(inputs, gamma, beta, mean, variance)

    def local_statistics(self) -> list[keras.Variable]:
        """Those that each replica updates from its own part. The training step averages them."""
        local = self.trainable and not (self.norm.frozen or self.norm.synchronized)
        return [self.moving_mean, self.moving_variance] if local else []

    def _learn(self, x: tf.Tensor, gamma: tf.Tensor, beta: tf.Tensor) -> tf.Tensor:
        context = tf.distribute.get_replica_context()
        pooled = context is not None and context.num_replicas_in_sync > 1 and self.norm.synchronized
        if x.shape.rank == 4 and not pooled:
            empty = tf.zeros([0])
            y, mean, unbiased = self._fused(x, gamma, beta, empty, empty, training=True)[:3]
        else:
            count, mean, variance = _moments(x)
            if pooled:
                count, mean, variance = _pool(context, count, mean, variance)
            y = self._affine(x, gamma, beta, mean, variance)
            # Bessel's correction, as in the variance that the fused op reports.
            unbiased = variance * count / tf.maximum(count - 1, 1)
        for stored, seen in ((self.moving_mean, mean), (self.moving_variance, unbiased)):
            old = tf.convert_to_tensor(stored)
            stored.assign(tf.stop_gradient(old + (seen - old) * (1 - self.norm.momentum)))
        return y

    def _fused(self, x: tf.Tensor, *vectors: tf.Tensor, training: bool) -> Any:
        gamma, beta, mean, variance = vectors
        return tf.raw_ops.FusedBatchNormV3(
            x=x,
            scale=gamma,
            offset=beta,
            mean=mean,
            variance=variance,
            epsilon=self.epsilon,
            is_training=training,
        )

    def _affine(self, x: tf.Tensor, *vectors: tf.Tensor) -> tf.Tensor:
        gamma, beta, mean, variance = vectors
        factor = gamma * tf.math.rsqrt(variance + self.epsilon)
        return tf.cast(tf.cast(x, tf.float32) * factor + (beta - mean * factor), x.dtype)

    def get_config(self) -> dict[str, Any]:
        own = {"scale": self.scale, "center": self.center, "epsilon": self.epsilon}
        return {**super().get_config(), **own, "norm": asdict(self.norm)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "BatchNorm":
        return cls(**{**config, "norm": NormSettings(**config["norm"])})


def _moments(x: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Count, mean and variance per channel. An empty batch gives zeros."""
    x = tf.cast(x, tf.float32)
    axes = list(range(x.shape.rank - 1))
    count = tf.reduce_prod(tf.cast(tf.shape(x)[:-1], tf.float32))
    divisor = tf.maximum(count, 1)
    mean = tf.reduce_sum(x, axes) / divisor
    # The variance's derivative by the mean is zero, so that branch need not be computed.
    squares = tf.math.squared_difference(x, tf.stop_gradient(mean))
    return count, mean, tf.reduce_sum(squares, axes) / divisor


def _pool(
    context: tf.distribute.ReplicaContext, *moments: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The moments of all replicas together, in one differentiable collective."""
    # E[x^2] - E[x]^2 cancels in float32, and these vectors are too short for float64 to cost.
    count, mean, variance = (tf.cast(moment, tf.float64) for moment in moments)
    sums = count * tf.stack([tf.ones_like(mean), mean, variance + tf.square(mean)])
    counts, first, second = tf.unstack(context.all_reduce("SUM", sums), 3)
    mean = first / counts
    variance = tf.maximum(second / counts - tf.square(mean), 0)
    return tf.cast(counts, tf.float32), tf.cast(mean, tf.float32), tf.cast(variance, tf.float32)
