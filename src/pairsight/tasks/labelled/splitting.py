"""Seeded splits that keep each class's share, and keep related rows on one side."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components


def row_groups(contents: np.ndarray, identifiers: pd.Series | None = None) -> np.ndarray:
    """A number for each row. Rows with the same pixels, or the same identifier, share it."""
    pictures = pd.factorize(contents)[0]
    if identifiers is None:
        return np.asarray(pictures)
    known = (identifiers != "").to_numpy()
    owners = pd.factorize(identifiers[known])[0] + len(pictures)
    size = 2 * len(pictures)
    links = sparse.coo_array((np.ones(len(owners)), (pictures[known], owners)), (size, size))
    return np.asarray(pd.factorize(connected_components(links, directed=False)[1][pictures])[0])


def stratified(
    labels: np.ndarray, groups: np.ndarray, fractions: Mapping[str, float], seed: int
) -> np.ndarray:
    """A split name for each row. A group counts under its first row's class."""
    _, firsts, members = np.unique(groups, return_index=True, return_inverse=True)
    shuffled = np.random.default_rng(seed).permutation(len(firsts))
    order = shuffled[np.argsort(labels[firsts][shuffled], kind="stable")]
    places = np.full(len(firsts), "train", dtype=object)
    # What rounding leaves is carried to the next class, or small classes would all round to none.
    owed = dict.fromkeys(fractions, 0.0)
    for of_class in np.split(order, np.flatnonzero(np.diff(labels[firsts][order])) + 1):
        spare = of_class[1:]  # One group always trains.
        for split, share in fractions.items():
            owed[split] = min(owed[split], 1) + share * len(of_class)
            count = min(len(spare), max(0, round(owed[split])))
            places[spare[:count]], spare = split, spare[count:]
            owed[split] -= count
    return places[members]
