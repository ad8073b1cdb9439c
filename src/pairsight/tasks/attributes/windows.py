"""Windows, and the differentiable sampler that cuts them out.

A window is (top, left, bottom, right), from -1 at the centre of the first pixel to 1 at the centre
of the last. Edges in the other order mirror the crop.
"""

import math

import numpy as np
import tensorflow as tf

from pairsight.core.replicas import Tensor


def spread_places(count: int, image_size: tuple[int, int]) -> np.ndarray:
    """(count, 2) distinct places on a grid, as shares of the room that a window has to move in."""
    columns = math.ceil(math.sqrt(count))
    if image_size[0] > image_size[1]:  # The longer side gets the most places.
        columns = math.ceil(count / columns)
    # Short of the border, where tanh is flat and clipping would stop the gradient.
    axes = [
        np.linspace(-0.9, 0.9, size) if size > 1 else [0.0]
        for size in (math.ceil(count / columns), columns)
    ]
    return np.array([(y, x) for y in axes[0] for x in axes[1]][:count])


def edges(scales: Tensor, shifts: Tensor) -> Tensor:
    """Windows from (..., 2) scales and shifts, vertical first. None leaves the image."""
    return tf.clip_by_value(tf.concat([shifts - scales, shifts + scales], -1), -1, 1)


def _weights(low: Tensor, high: Tensor, outputs: int, size: int) -> Tensor:
    """(batch, outputs, size): what each pixel of one axis gives to each evenly spaced sample."""
    steps = tf.constant(np.linspace(0, 1, outputs) if outputs > 1 else [0.5], low.dtype)
    positions = (low[:, None] + (high - low)[:, None] * steps + 1) * ((size - 1) / 2)
    positions = positions[:, :, None]
    # A sample on the last pixel is the far end of the last gap, so it keeps its weight.
    before = tf.stop_gradient(tf.clip_by_value(tf.floor(positions), 0, max(size - 2, 0)))
    offsets, share = tf.constant(np.arange(size), low.dtype) - before, positions - before
    near, far = (tf.cast(tf.equal(offsets, offset), low.dtype) for offset in (0, 1))
    return near * (1 - share) + far * share


def sample(images: Tensor, windows: Tensor, size: tuple[int, int]) -> Tensor:
    """Bilinear crops of float images, one (batch, 4) window each.

    Without rotation the axes separate, so two matrix products do it. Unlike gathers, they have
    repeatable gradients on a GPU and convert to ONNX with any batch size.
    """
    _, height, width, channels = images.shape
    rows = _weights(windows[:, 0], windows[:, 2], size[0], height)
    columns = _weights(windows[:, 1], windows[:, 3], size[1], width)
    x = tf.matmul(rows, tf.reshape(images, (-1, height, width * channels)))
    x = tf.transpose(tf.reshape(x, (-1, size[0], width, channels)), (0, 2, 1, 3))
    x = tf.matmul(columns, tf.reshape(x, (-1, width, size[0] * channels)))
    return tf.transpose(tf.reshape(x, (-1, size[1], size[0], channels)), (0, 2, 1, 3))
