"""A padded 3x3 convolution with up to five times fewer multiplications (Winograd's method).

Along each axis, a tile of m outputs is a product of polynomials, found from m + 2 of its values.
Every step is a matrix product, so the gradient needs no code of its own.
"""

import math
from functools import cache
from itertools import product

import numpy as np
import tensorflow as tf

Tile = tuple[int, int]
"""Outputs per tile, down and across."""

# The rounding error grows by half with each further output along either axis. At this limit it
# is about 1e-5 of the map's largest value.
LONGEST_TILE, LONGEST_SIDES = 7, 12
# What it costs to move a value of a map and of a kernel through memory, in multiply-adds
# (measured). In training it counts for less, beside the direct way's slow gradients.
COSTS, TRAINING_COSTS = (150, 90), (80, 40)
MOST_KERNEL_VALUES = 2**26

SHORT_AXES = {
    1: ([[1]], [[0, 1, 0]], [[1]]),
    2: ([[1, 1], [0, 1], [1, 0]], [[0, 1, 0], [0, -1, 1], [1, -1, 0]], [[1, 1, 0], [1, 0, 1]]),
}
"""The `_transforms` of a whole axis of one or two cells. Its padding needs no products."""


def _tiling(length: int, tile: int) -> tuple[int, int]:
    """Along one axis: the number of tiles, and of products in each."""
    if length in SHORT_AXES:
        return 1, len(SHORT_AXES[length][0])
    return math.ceil(length / tile), tile + 2


def best_tile(shape: tuple[int, int, int, int], filters: int, training: bool) -> Tile | None:
    """The cheapest tile for an input of this shape, or None if the direct way is cheaper."""
    images, height, width, channels = shape
    # With gradients there are three times the products, but only twice the transforms.
    transforms = 2 / 3 if training else 1
    map_cost, kernel_cost = TRAINING_COSTS if training else COSTS
    direct = 9 * channels * filters * (images * height * width + kernel_cost)
    costs: dict[Tile | None, float] = {None: direct}
    for down, across in product(range(1, LONGEST_TILE + 1), repeat=2):
        tiles, sizes = zip(_tiling(height, down), _tiling(width, across), strict=True)
        kernel = math.prod(sizes) * channels * filters
        if down + across > LONGEST_SIDES or kernel * min(tiles) > MOST_KERNEL_VALUES:
            continue
        maps = images * math.prod(tiles) * math.prod(sizes) * (channels + filters)
        moving = maps * (map_cost + height + width) + kernel * kernel_cost
        costs[down, across] = images * math.prod(tiles) * kernel + transforms * moving
    return min(costs, key=costs.__getitem__)


@cache
def _transforms(length: int, tile: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Along one axis: the matrices for the input, the kernel and the output, zero padding included.

    The transformed axis is ordered by point, and then by tile.
    """
    if length in SHORT_AXES:
        inward, spread, outward = map(np.array, SHORT_AXES[length])
        return inward, spread, outward
    tiles, size = _tiling(length, tile)
    # These points, with infinity, come within a few percent of the least rounding error.
    tangents = np.tan(np.pi * (np.arange(1, size) / size - 0.5))
    points = np.sign(tangents) * np.abs(tangents) ** 0.8

    def values(terms: int) -> np.ndarray:
        return np.vstack([np.vander(points, terms, increasing=True), np.eye(terms)[-1]])

    inward, outward = (
        np.zeros((size, tiles, tiles * tile + 2)),
        np.zeros((tiles * tile, size, tiles)),
    )
    for index, start in enumerate(range(0, length, tile)):
        inward[:, index, start : start + size] = np.linalg.inv(values(size)).T
        outward[start : start + tile, :, index] = values(tile).T
    return (
        inward[..., 1 : length + 1].reshape(-1, length),
        values(3),
        outward[:length].reshape(length, -1),
    )


def _apply(matrix: np.ndarray, values: tf.Tensor, *outer: int) -> tf.Tensor:
    """Multiply along the axis that follows the `outer` ones."""
    values = tf.reshape(values, (*outer, matrix.shape[1], -1))
    return tf.matmul(tf.constant(matrix, values.dtype), values)


def convolve(maps: tf.Tensor, kernel: tf.Tensor, tile: Tile) -> tf.Tensor:
    """`tf.nn.conv2d(maps, kernel, 1, "SAME")`, up to rounding."""
    channels, filters = kernel.shape[2:]
    # The kernel's gradient is held once for each tile of the first axis.
    axes = sorted((1, 2), key=lambda axis: _tiling(maps.shape[axis], tile[axis - 1])[0])
    inward, spread, outward = zip(
        *(_transforms(maps.shape[axis], tile[axis - 1]) for axis in axes), strict=True
    )
    lengths, sizes = [maps.shape[axis] for axis in axes], [len(matrix) for matrix in spread]
    taps = np.einsum("ai,bj->ab" + ("ij" if axes[0] == 1 else "ji"), *spread).reshape(-1, 9)
    weights = tf.reshape(_apply(taps, kernel), (sizes[0], 1, sizes[1], channels, filters))

    order, rows = (*axes, 0, 3), len(inward[0])
    values = _apply(inward[1], _apply(inward[0], tf.transpose(maps, order)), rows)
    values = tf.reshape(values, (sizes[0], rows // sizes[0], sizes[1], -1, channels)) @ weights
    values = _apply(outward[0], _apply(outward[1], values, rows))
    values = tf.transpose(tf.reshape(values, (*lengths, -1, filters)), np.argsort(order))
    return tf.ensure_shape(values, (*maps.shape[:3], filters))
