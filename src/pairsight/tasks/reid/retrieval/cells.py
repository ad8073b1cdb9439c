"""Which cells of two photos correspond, and how much that says.

Each of a query's cells votes for its most similar cell in the other photo. A vote counts by how
many nearby ones moved the same way, which lets a body bend. `models/correspondence/network.py` has
the same rule as a graph.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

ASKING = 3
"""The first of this many parts of a photo's cells ask, as neighbours say much the same."""
CELL_LEVELS, WEIGHT_LEVELS = 200, 255
"""Cells and weights are rounded to so many levels, so that each value is stored in a byte."""
MOST_VOTES = 96
NEAR, FAR = 2, 18
"""In cells: the distances at which two votes can support each other."""
SLACK, BEND = 1.0, 0.25
"""Their moves may differ by this many cells, and this share of their distance."""

Features = Mapping[str, np.ndarray]


class Matches(NamedTuple):
    """For each photo of a gallery, the query's strongest votes."""

    start: np.ndarray
    end: np.ndarray
    """Places in the query and in that photo, as column + 1j * row."""
    strength: np.ndarray


def rounded(features: Features) -> dict[str, np.ndarray]:
    """As bytes."""
    return {
        "cells": np.rint(features["cells"] * CELL_LEVELS).clip(-127, 127).astype(np.int8),
        "weights": np.rint(features["weights"] * WEIGHT_LEVELS).astype(np.uint8),
        "places": features["places"].astype(np.uint8),
    }


def restored(stored: Features | np.ndarray) -> dict[str, np.ndarray]:
    levels = {"cells": CELL_LEVELS, "weights": WEIGHT_LEVELS, "places": 1}
    return {name: stored[name] / np.float32(count) for name, count in levels.items()}


def closest(query: Features, gallery: Features) -> tuple[np.ndarray, np.ndarray]:
    """(photos, asking cells): the most similar cell of each photo, and its cosine."""
    asking = query["cells"][: len(query["cells"]) // ASKING]
    found, rows = (
        np.empty((2, len(gallery["cells"]), len(asking)), np.float32),
        np.arange(len(asking)),
    )
    for photo, cells in enumerate(gallery["cells"]):
        cosines = asking @ cells.T
        found[0, photo] = best = cosines.argmax(axis=1)
        found[1, photo] = cosines[rows, best]
    return found[0].astype(int), found[1]


def matches(query: Features, gallery: Features, least: float, upright: bool) -> Matches:
    """`query` is one photo's features. A cosine under `least` is no vote."""
    partners, cosines = closest(query, gallery)
    votes = (cosines - least).clip(0) * query["weights"][: cosines.shape[1]]
    votes *= np.take_along_axis(gallery["weights"], partners, 1)
    kept = np.argsort(-votes, axis=1)[:, :MOST_VOTES]
    votes, partners = (np.take_along_axis(values, kept, 1) for values in (votes, partners))
    start, end = (
        (side["places"] @ np.array([1j, 1])).astype(np.complex64) for side in (query, gallery)
    )
    start, end = start[kept], np.take_along_axis(end, partners, 1)
    before, after = (places[:, :, None] - places[:, None] for places in (start, end))
    distance = np.abs(before)
    change = np.abs(after - before if upright else np.abs(after) - distance)
    # The thousandth keeps whole distances off the limits, where rounding would decide.
    near = (distance > NEAR - 1e-3) & (distance < FAR + 1e-3) & (votes > 0)[:, None]
    support = (near & (change < SLACK + BEND * distance + 1e-3)).sum(axis=2)
    return Matches(start, end, votes * np.sqrt(support))


def saturated(strength: np.ndarray, usual: float | np.ndarray) -> np.ndarray:
    """From 0 to 1, and a half at the `usual` strength."""
    ratio = np.sqrt(strength / usual)
    return np.asarray(ratio / (1 + ratio))
