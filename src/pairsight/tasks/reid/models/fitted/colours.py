"""A soft histogram of colours, which counts as one more stage."""

from itertools import product

import numpy as np

from pairsight.backbones.graphs.builder import FLOAT, IMAGE, Builder
from pairsight.backbones.resampling import part_weights
from pairsight.backbones.sizes import Size, fitting_size
from pairsight.tasks.reid.models.fitted.layouts import COLOURS

PIXELS, SHARPNESS, DARK = 1200, 100, 0.04
_TINTS = (-0.9, -0.45, -0.2, 0, 0.2, 0.45, 0.9)
BINS = np.array(list(product((0.125, 0.375, 0.625, 0.875), _TINTS, _TINTS)), np.float32)
"""Brightness, and the log ratios of red to green and of yellow to blue, which shade spares."""
OPPONENTS = np.array([[0, 1, 0.5], [0, -1, 0.5], [0, 0, -1]], np.float32)
BRIGHTNESS = np.array([[1 / 3, 0, 0]] * 3, np.float32)
KERNEL, BIAS = 2 * SHARPNESS * BINS.T, -SHARPNESS * np.square(BINS).sum(axis=1)


def size_for(size: tuple[int, ...]) -> Size:
    height, width = fitting_size(np.array([size]), PIXELS, 6)
    return height, width


def graph(size: Size, parts: Size) -> bytes:
    """From one image to (rows, columns, bins)."""
    op, small = Builder(), size_for(size)
    image = op.resized(op("Cast", IMAGE, to=FLOAT), size, small)
    pixels = op("Div", op("Reshape", image, (-1, 3)), 255.0)
    tints = op("MatMul", op("Log", op("Add", pixels, DARK)), OPPONENTS)
    logits = op.dense(op("Add", op("MatMul", pixels, BRIGHTNESS), tints), KERNEL, BIAS)
    # Numbers too small for a float's full precision slow a CPU many times.
    shares = op("Max", op("Softmax", logits), 1e-20)
    means = op("MatMul", part_weights([parts], *small), shares)
    return op.model({COLOURS: op("Reshape", means, (1, *parts, -1))})
