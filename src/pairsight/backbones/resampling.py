"""Resizing and pooling as matrices, which every runtime multiplies alike."""

from collections.abc import Sequence

import numpy as np


def tent(old: int, new: int) -> np.ndarray:
    """The (new, old) matrix of a linear resize, whose filter widens to cover what it drops."""
    offsets = (np.arange(new)[:, None] + 0.5) * old / new - 0.5 - np.arange(old)
    weights = np.maximum(0, 1 - np.abs(offsets) / max(1, old / new))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def bicubic(old: int, new: int) -> np.ndarray:
    """The (new, old) matrix of Keys's cubic with a = -0.75, which DINOv2 was trained with."""
    centres = (np.arange(new) + 0.5) * old / new - 0.5
    taps = np.floor(centres)[:, None] + np.arange(-1, 3)
    x = np.abs(taps - centres[:, None])
    weights = np.where(x <= 1, (1.25 * x - 2.25) * x * x + 1, -0.75 * (x - 1) * (x - 2) ** 2)
    matrix = np.zeros((new, old), np.float32)
    np.add.at(matrix, (np.arange(new)[:, None], taps.clip(0, old - 1).astype(int)), weights)
    return matrix


def _bands(cells: int, count: int) -> np.ndarray:
    """(count, cells): how much of each of `count` equal bands each cell covers."""
    edges, starts = np.linspace(0, cells, count + 1)[:, None], np.arange(cells)
    overlaps = np.minimum(starts + 1, edges[1:]) - np.maximum(starts, edges[:-1])
    return np.asarray(overlaps.clip(0) * count / cells)


def part_weights(layouts: Sequence[tuple[int, int]], height: int, width: int) -> np.ndarray:
    """(parts, cells): the means over the stripes and columns of each layout in turn."""
    means = [np.kron(_bands(height, down), _bands(width, across)) for down, across in layouts]
    return np.concatenate(means).astype(np.float32)
