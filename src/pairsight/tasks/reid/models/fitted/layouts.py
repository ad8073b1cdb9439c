"""The ways to cut a grid into parts."""

from collections.abc import Sequence

import numpy as np

from pairsight.tasks.reid.models.fitted.settings import FitSettings

COLOURS = "colours"
"""The stage that comes from no backbone."""

TRAINED = "trained"
"""The embedding that gradient steps made."""

Layout = tuple[int, int]
"""Stripes and columns."""
LAYOUTS: tuple[Layout, ...] = ((1, 1), (3, 1), (6, 1), (3, 3))


def layouts_of(fit: FitSettings) -> list[Layout]:
    """Those that the settings leave open."""
    if fit.stripes:
        return [(fit.stripes, fit.columns or 1)]
    return list(dict.fromkeys((stripes, fit.columns or columns) for stripes, columns in LAYOUTS))


def _bands(cells: int, count: int) -> np.ndarray:
    """(count, cells): how much of each of `count` equal bands each cell covers."""
    edges, starts = np.linspace(0, cells, count + 1)[:, None], np.arange(cells)
    overlaps = np.minimum(starts + 1, edges[1:]) - np.maximum(starts, edges[:-1])
    return np.asarray(overlaps.clip(0) * count / cells)


def part_weights(layouts: Sequence[Layout], height: int, width: int) -> np.ndarray:
    """(parts, cells): the means over the parts of each layout in turn."""
    means = [np.kron(_bands(height, down), _bands(width, across)) for down, across in layouts]
    return np.concatenate(means).astype(np.float32)


def parts_of(layout: Layout, layouts: Sequence[Layout]) -> slice:
    """Where one layout's parts lie among those of all."""
    start = sum(stripes * columns for stripes, columns in layouts[: layouts.index(layout)])
    return slice(start, start + layout[0] * layout[1])
