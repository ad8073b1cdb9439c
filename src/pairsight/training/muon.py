"""Muon (Jordan et al., 2024): a kernel's step moves equally far along all of its directions.

A convolution's gradient is dominated by a few directions, so a short run never learns the others.
Here a step is measured against the kernel's own length, which pretrained weights set at will and
the batch norm after it cancels.
"""

import math
from collections.abc import Mapping

import tensorflow as tf

from pairsight.core.replicas import Tensor

ROUNDS, POLYNOMIAL = 5, (3.4445, -4.7750, 2.0315)
"""Of the Newton-Schulz iteration. They bring a singular value to between 0.68 and 1.21, if it is at
least a five-hundredth of the matrix's norm."""
REFRESH = 5
"""Steps between iterations, which cost twice as much as the rest of the update."""
SHARE = 0.5
"""Of its length, by which a kernel moves at rate 1."""
TINY = 1e-30


def slots(shape: tuple[int, ...]) -> dict[str, Tensor]:
    side = min(math.prod(shape[:-1]), shape[-1])
    return {"m": tf.zeros(shape), "whitening": tf.eye(side)}


def whitening(matrix: Tensor) -> Tensor:
    """Times this, a tall matrix has the same singular vectors, and about equal singular values."""
    gram = tf.matmul(matrix, matrix, transpose_a=True)
    gram /= tf.linalg.trace(gram) + TINY
    found, (a, b, c) = None, POLYNOMIAL
    for _ in range(ROUNDS):
        factor = a * tf.eye(gram.shape[0]) + b * gram + c * (gram @ gram)
        found = factor if found is None else found @ factor
        gram = factor @ gram @ factor
    return found


def _length(values: Tensor) -> Tensor:
    return tf.sqrt(2 * tf.nn.l2_loss(values) + TINY)


def update(
    kernel: tf.Variable,
    gradient: Tensor,
    state: Mapping[str, tf.Variable],
    momentum: float,
    rate: Tensor,
    step: Tensor,
) -> None:
    """Turn the kernel, with Nesterov's momentum. Its length stays, so it needs no weight decay."""
    ahead = gradient + momentum * state["m"].assign(momentum * state["m"] + gradient)
    matrix, kept = tf.reshape(ahead, (-1, ahead.shape[-1])), state["whitening"]
    tall = matrix.shape[0] >= matrix.shape[1]
    white = tf.cond(
        step % REFRESH == 0,
        lambda: whitening(matrix if tall else tf.transpose(matrix)),
        lambda: tf.identity(kept),
    )
    kept.assign(white)
    direction = tf.reshape(matrix @ white if tall else white @ matrix, ahead.shape)
    length = _length(kernel)
    moved = kernel - direction * (SHARE * rate * length / _length(direction))
    kernel.assign(moved * (length / _length(moved)))
