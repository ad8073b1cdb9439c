"""What a loss needs in order to be defined over the global batch. For use inside a step."""

import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import keras
import tensorflow as tf

Tensor: TypeAlias = tf.Tensor

# Each replica traces its step in a thread of its own.
_step = threading.local()


def replica_count() -> int:
    return int(tf.distribute.get_replica_context().num_replicas_in_sync)


def replica_index() -> Tensor:
    return tf.cast(tf.distribute.get_replica_context().replica_id_in_sync_group, tf.int32)


def gather(values: Tensor) -> Tensor:
    """Every replica's rows, in order. Gradients flow back to the replica that made each row."""
    if replica_count() == 1:
        return values
    gathered = tf.distribute.get_replica_context().all_gather(values, axis=0)
    # Reshaping also makes the gradient dense: `all_gather` rejects the sparse one of `tf.gather`.
    return tf.reshape(gathered, [values.shape[0] * replica_count(), *values.shape[1:]])


def total(value: Tensor) -> Tensor:
    """The sum over replicas, as a constant: for the denominator of a global mean."""
    if replica_count() > 1:
        value = tf.distribute.get_replica_context().all_reduce("SUM", tf.stop_gradient(value))
    return tf.stop_gradient(value)


def mean_share(values: Tensor, weights: Tensor | None = None) -> Tensor:
    """This replica's share of the mean over the global batch. The shares add up to the mean."""
    values = tf.cast(values, tf.float32)
    if weights is None:
        return tf.reduce_mean(values) / replica_count()
    weights = tf.cast(weights, tf.float32)
    return tf.math.divide_no_nan(tf.reduce_sum(values * weights), total(tf.reduce_sum(weights)))


@contextmanager
def batch_randomness(seed: int, number: Tensor) -> Iterator[None]:
    """Within this block, dropout depends only on the seed, the batch number and the replica."""
    _step.key = (seed, tf.cast(number, tf.int64) * 4096 + tf.cast(replica_index(), tf.int64))
    _step.calls = 0
    try:
        yield
    finally:
        _step.key = None


class Dropout(keras.layers.Layer):
    """Dropout with no state, so that a checkpoint needs none and replicas draw unlike masks."""

    def __init__(self, rate: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rate = rate

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if not training or not self.rate:
            return inputs
        if getattr(_step, "key", None) is None:
            return tf.nn.dropout(inputs, self.rate)
        _step.calls += 1
        stream = zlib.crc32(f"{_step.key[0]}/{_step.calls}".encode())
        seed = tf.stack([tf.constant(stream, tf.int64), _step.key[1]])
        return tf.nn.experimental.stateless_dropout(inputs, self.rate, seed)

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape
