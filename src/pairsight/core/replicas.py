"""What a loss needs in order to be defined over the global batch. For use inside a step."""

import threading
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias, TypeVar

import keras
import tensorflow as tf

Tensor: TypeAlias = tf.Tensor
Nested = TypeVar("Nested")
"""A tensor, or a list or dict of them."""

# Each replica traces its step in a thread of its own.
_step = threading.local()


def replica_count() -> int:
    return int(tf.distribute.get_replica_context().num_replicas_in_sync)


def replica_index() -> Tensor:
    return tf.cast(tf.distribute.get_replica_context().replica_id_in_sync_group, tf.int32)


def _exchanged(values: Nested, exchange: Callable[[list[Tensor]], list[Tensor]]) -> Nested:
    """One collective for all of `values`, leaving out what this step has exchanged already."""
    known = _step.exchanged if getattr(_step, "key", None) else {}
    tensors = {value.ref(): value for value in tf.nest.flatten(values)}
    if new := [name for name in tensors if (exchange, name) not in known]:
        results = exchange([tensors[name] for name in new])
        known |= {(exchange, name): result for name, result in zip(new, results, strict=True)}
    found: Nested = tf.nest.map_structure(lambda value: known[exchange, value.ref()], values)
    return found


def _sum(tensors: list[Tensor]) -> list[Tensor]:
    return list(tf.distribute.get_replica_context().all_reduce("SUM", tensors))


def _join(tensors: list[Tensor]) -> list[Tensor]:
    """A sum, to which each replica adds its rows in their place and zeros elsewhere.

    That is one collective forwards and one backwards, where `all_gather` makes two and three for
    each tensor, and has no kernel for bfloat16.
    """
    count, index = replica_count(), replica_index()
    exact = all(tensor.dtype.is_floating and tensor.dtype.size <= 4 for tensor in tensors)
    rows = [tf.cast(tf.reshape(t, (1, -1)), tf.float32 if exact else tf.float64) for t in tensors]
    summed = _sum([tf.pad(row, [[index, count - 1 - index], [0, 0]]) for row in rows])
    return [
        tf.cast(tf.reshape(joined, (own.shape[0] * count, *own.shape[1:])), own.dtype)
        for own, joined in zip(tensors, summed, strict=True)
    ]


def gather(values: Nested) -> Nested:
    """Every replica's rows, in order. Gradients flow back to the replica that made each row."""
    return values if replica_count() == 1 else _exchanged(values, _join)


def _totals(tensors: list[Tensor]) -> list[Tensor]:
    sums = [tf.stop_gradient(tf.reduce_sum(tf.cast(tensor, tf.float32))) for tensor in tensors]
    return sums if replica_count() == 1 else _sum(sums)


def total(value: Tensor) -> Tensor:
    """The sum over replicas, as a constant: for the denominator of a global mean."""
    value = tf.stop_gradient(value)
    return value if replica_count() == 1 else _sum([value])[0]


def mean_share(values: Tensor, weights: Tensor | None = None) -> Tensor:
    """This replica's share of the mean over the global batch. The shares add up to the mean."""
    if weights is None:
        return tf.reduce_mean(tf.cast(values, tf.float32)) / replica_count()
    return mean_shares((values, weights))[0]


def mean_shares(*weighted: tuple[Tensor, Tensor]) -> Sequence[Tensor]:
    """`mean_share` of each (values, weights), with one collective for all."""
    totals = _exchanged([tf.convert_to_tensor(weights) for _, weights in weighted], _totals)
    sums = (tf.reduce_sum(tf.cast(v, tf.float32) * tf.cast(w, tf.float32)) for v, w in weighted)
    return list(map(tf.math.divide_no_nan, sums, totals))


@contextmanager
def batch_randomness(seed: int, number: Tensor) -> Iterator[None]:
    """Within this block, dropout depends only on the seed, the batch number and the replica."""
    _step.key = (seed, tf.cast(number, tf.int64) * 4096 + tf.cast(replica_index(), tf.int64))
    _step.calls, _step.exchanged = 0, {}
    try:
        yield
    finally:
        _step.key, _step.exchanged = None, {}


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
