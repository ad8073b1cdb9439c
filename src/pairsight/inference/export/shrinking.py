"""`max_side` as graph operations: Pillow's block means and bicubic filter, but not its JPEG."""

import tensorflow as tf

from pairsight.core.replicas import Tensor


def _weights(side: Tensor, size: Tensor) -> tuple[Tensor, Tensor]:
    """The length of the blocks that are averaged first, and the weights of their sums."""
    block = tf.maximum(side // (2 * size), 1)
    length, count, wanted = (tf.cast(n, tf.float32) for n in (block, side, size))
    scale, places = count / length / wanted, tf.range(tf.math.ceil(count / length))
    x = tf.abs((places + 0.5) / scale - (tf.range(wanted)[:, None] + 0.5))
    near, far = (1.5 * x - 2.5) * x * x + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2
    weights = tf.where(x < 1, near, far) * tf.cast(x < 2, tf.float32)
    held = tf.minimum(count - places * length, length)
    return block, weights / tf.reduce_sum(weights, axis=1, keepdims=True) / held


def _rows(values: Tensor, size: Tensor) -> Tensor:
    """(images, rows, columns, 3) with `size` rows, and then with rows and columns swapped."""
    count, side, columns = (tf.shape(values)[axis] for axis in range(3))
    block, weights = _weights(side, size)
    blocks = tf.shape(weights)[1]
    padded = tf.pad(values, [[0, 0], [0, blocks * block - side], [0, 0], [0, 0]])
    sums = tf.reduce_sum(tf.reshape(padded, [count, blocks, block, columns * 3]), axis=2)
    return tf.transpose(tf.reshape(weights[None] @ sums, [count, size, columns, 3]), [0, 2, 1, 3])


def shrink(images: Tensor, max_side: int, above: int) -> Tensor:
    """Only images with a side `above` that many pixels change."""
    sides = tf.cast(tf.shape(images)[1:3], tf.float32)

    def smaller() -> Tensor:
        size = tf.cast(tf.maximum(tf.round(sides * max_side / tf.reduce_max(sides)), 1), tf.int32)
        values = _rows(_rows(tf.cast(images, tf.float32), size[0]), size[1])
        return tf.cast(tf.round(tf.clip_by_value(values, 0, 255)), tf.uint8)

    found = tf.cond(tf.reduce_max(sides) > above, smaller, lambda: images)
    return tf.ensure_shape(found, (None, None, None, 3))
