"""Which cells of a photo are kept: those most like foreground, on each of some lattices in turn."""

import numpy as np

from pairsight.backbones.sizes import Size, fitting_size
from pairsight.tasks.reid.models.correspondence.settings import COARSE
from pairsight.tasks.reid.retrieval.cells import ASKING

FINDER_PIXELS = 128 * 192
KEPT_SHARE, MOST_ASKING, BLOCK = 0.4, 464, 16
"""Of the grid. The asking cells are a multiple of the block."""


def finder_size(size: Size) -> Size:
    pixels = min(FINDER_PIXELS, size[0] * size[1])
    height, width = (max(side, 4 * COARSE) for side in fitting_size(np.array([size]), pixels))
    return height, width


class Choice:
    def __init__(self, coarse: tuple[int, ...], grid: tuple[int, ...]) -> None:
        self.coarse, self.grid, self.places = coarse, grid, np.indices(grid).reshape(2, -1).T
        blocks = max(1, round(KEPT_SHARE * len(self.places) / ASKING / BLOCK))
        self.count = min(BLOCK * blocks, MOST_ASKING)
        """On each lattice."""

    def spreading(self) -> np.ndarray:
        """The (coarse cells, cells) matrix of a smooth enlargement."""
        sides = []
        for few, many in zip(self.coarse, self.grid, strict=True):
            offsets = np.arange(few)[:, None] + 0.5 - np.arange(many) * few / many
            sides.append((weights := np.exp(-2 * offsets**2)) / weights.sum(axis=0))
        return np.kron(*sides).astype(np.float32)

    def handicaps(self) -> np.ndarray:
        """(lattices, cells). Even a blank picture then has no ties for two runtimes to break."""
        outer = np.hypot(*(self.places / self.grid - [0.47, 0.513]).T) / 20
        off = self.places.sum(axis=1) % ASKING != np.arange(ASKING)[:, None]
        return np.asarray(outer + 1e3 * off, np.float32)
