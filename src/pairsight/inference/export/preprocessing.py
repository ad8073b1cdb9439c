"""`Preprocessing` as graph operations, for uint8 batches of any height and width.

The resize repeats OpenCV's integer arithmetic. A float resize would round some pixels the other
way in each runtime, and one grey level moves a score by far more than float error does.
"""

import numpy as np
import tensorflow as tf

from pairsight.core.replicas import Tensor

UNIT = 2048
"""OpenCV's weights are whole numbers that add up to this."""


def _window(side: Tensor, fraction: float) -> tuple[Tensor, Tensor]:
    """The start and the length of the central part of an axis."""
    whole = tf.cast(side, tf.float64)
    margin = tf.cast((whole - whole * tf.constant(fraction, tf.float64)) / 2, tf.int32)
    return margin, side - 2 * margin


def _taps(side: Tensor, fraction: float, size: int, snap: bool) -> list[tuple[Tensor, Tensor]]:
    """The two source positions of each output position, each with its weight.

    With `snap`, which OpenCV applies to columns only, a position past the edge moves onto it.
    """
    start, length = _window(side, fraction)
    scale = 1 / (size / tf.cast(length, tf.float64))
    places = tf.cast((np.arange(size) + 0.5) * scale - 0.5, tf.float32)
    if snap:
        places = tf.minimum(tf.maximum(places, 0.0), tf.cast(length - 1, tf.float32))
    before = tf.floor(places)
    share = places - before

    def tap(position: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        inside = tf.minimum(tf.maximum(tf.cast(position, tf.int32), 0), length - 1)
        return start + inside, tf.cast(tf.round(weight * UNIT), tf.int32)

    return [tap(before, 1 - share), tap(before + 1, share)]


def prepare(images: Tensor, size: tuple[int, int], fraction: float = 1) -> Tensor:
    """The central `fraction` of each side, resized bilinearly to `size`."""
    shape = tf.shape(images)
    columns = _taps(shape[2], fraction, size[1], snap=True)
    total = 2
    for rows, row_weights in _taps(shape[1], fraction, size[0], snap=False):
        lines = tf.gather(images, rows, axis=1)
        left, right = (
            tf.cast(tf.gather(lines, places, axis=2), tf.int32) * weights[:, None]
            for places, weights in columns
        )
        total += (left + right) // 16 * row_weights[:, None, None] // 65536
    return tf.ensure_shape(tf.cast(total // 4, tf.uint8), (None, *size, 3))
