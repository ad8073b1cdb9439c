"""The maps that the network learns: text pixels, their weights and their links."""

import numpy as np
import shapely

from pairsight.tasks.text.words import Words, polygons

# As (dx, dy). Link 7 - i points against link i.
NEIGHBOURS = ((-1, -1), (0, -1), (1, -1), (-1, 0), (1, 0), (-1, 1), (0, 1), (1, 1))
TEXT, BACKGROUND, IGNORED = 1, 0, -1


def neighbours(grid: np.ndarray) -> np.ndarray:
    """(height, width, 8): each cell's neighbours, with 0 for those off the grid."""
    padded, (height, width) = np.pad(grid, 1), grid.shape
    shifted = [padded[1 + dy : 1 + dy + height, 1 + dx : 1 + dx + width] for dx, dy in NEIGHBOURS]
    return np.stack(shifted, axis=-1)


def label_maps(words: Words, size: tuple[int, int], grid: tuple[int, int]) -> dict[str, np.ndarray]:
    """`text`, `weights` and `links` on `grid`, for an image of `size`.

    A cell belongs to a word that holds its centre. Filling every cell that an outline touches
    would widen each word by a cell, which is much for small text.
    """
    corners = words.corners * (grid[1] / size[1], grid[0] / size[0])
    starts = np.floor(corners.min(axis=1)).clip(0, grid[::-1]).astype(int)
    stops = np.ceil(corners.max(axis=1)).clip(0, grid[::-1]).astype(int)
    owner, covers = np.zeros(grid, np.int32), np.zeros(grid, np.int32)
    ignored = np.zeros(grid, bool)
    for index, shape in enumerate(polygons(corners)):
        (left, top), (right, bottom) = starts[index], stops[index]
        # The nudge gives a centre on the border between two words to just one of them.
        x, y = np.arange(left, right) + 0.500002, np.arange(top, bottom) + 0.500001
        inside, window = shapely.contains_xy(shape, x, y[:, None]), np.s_[top:bottom, left:right]
        if words.ignored[index]:
            ignored[window] |= inside
        else:
            covers[window] += inside
            owner[window][inside] = index + 1
    positive = covers == 1
    owner[~positive] = 0
    areas, weights = np.bincount(owner[positive]), np.zeros(grid, np.float32)
    weights[positive] = positive.sum() / (np.count_nonzero(areas) * areas[owner[positive]])
    text = np.select([positive, ignored & (covers == 0)], [TEXT, IGNORED], BACKGROUND)
    links = (neighbours(owner) == owner[..., None]) & positive[..., None]
    return {"text": text.astype(np.int32), "weights": weights, "links": links}
