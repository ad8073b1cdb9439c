"""The ways to cut a grid into parts."""

import math
from collections.abc import Sequence

from pairsight.tasks.reid.models.fitted.settings import FitSettings

COLOURS = "colours"
"""The stage that comes from no backbone."""

TRAINED = "trained"
"""The embedding that gradient steps made."""

Layout = tuple[int, int]
"""Stripes and columns."""
LAYOUTS: tuple[Layout, ...] = ((1, 1), (3, 1), (6, 1), (3, 3))
MOST_SHARED_PARTS = 18


def layouts_of(fit: FitSettings) -> list[Layout]:
    """Those that the settings leave open."""
    if fit.stripes:
        return [(fit.stripes, fit.columns or 1)]
    return list(dict.fromkeys((stripes, fit.columns or columns) for stripes, columns in LAYOUTS))


def finest(layouts: Sequence[Layout]) -> Layout:
    """The parts from whose means those of all these layouts follow. For most it is the same."""
    for some in (*LAYOUTS, *layouts), layouts:
        stripes, columns = (math.lcm(*counts) for counts in zip(*some, strict=True))
        if stripes * columns <= MOST_SHARED_PARTS:
            break
    return stripes, columns


def parts_of(layout: Layout, layouts: Sequence[Layout]) -> slice:
    """Where one layout's parts lie among those of all."""
    start = sum(stripes * columns for stripes, columns in layouts[: layouts.index(layout)])
    return slice(start, start + layout[0] * layout[1])
