"""Whose image a file is, as far as its path tells. A pair list names no identities."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from pairsight.tasks.reid.data.lists.names import file_names, folders_below_shared

AGREEMENT = 0.9
JUDGED_PAIRS = 50_000


class PathGroups(NamedTuple):
    numbers: np.ndarray
    """By image."""
    labels: pd.Index


def groupings(names: Sequence[str]) -> Iterator[PathGroups]:
    """By folder, by name without its last number, and by first word."""
    paths = list(map("/".join, zip(folders_below_shared(names), file_names(names), strict=True)))
    for tail in (r"[^/]*$", r"[-_ ]?\d+(?:\.\w+)?$", r"[-_ ][^/]*$"):
        cut = re.compile(tail)
        yield PathGroups(*pd.factorize(pd.Index([cut.sub("", p, count=1) for p in paths], object)))


def fitting_groups(names: Sequence[str], pairs: np.ndarray) -> PathGroups | None:
    """The grouping that holds positive pairs together and negative ones apart, if one does."""
    if len(pairs) > JUDGED_PAIRS:
        pairs = pairs[np.random.default_rng(0).integers(len(pairs), size=JUDGED_PAIRS)]
    same = pairs[:, 2] == 1
    if same.all() or not same.any():
        return None
    for groups in groupings(names):
        together = groups.numbers[pairs[:, 0]] == groups.numbers[pairs[:, 1]]
        if together[same].mean() >= AGREEMENT and together[~same].mean() <= 1 - AGREEMENT:
            return groups
    return None


def undisputed(groups: PathGroups, pairs: np.ndarray) -> np.ndarray:
    """The numbers, but one of its own for each image of a group that some row speaks against."""
    a, b = groups.numbers[pairs[:, :2]].T
    against = (pairs[:, 2] == 1) != (a == b)
    disputed = np.isin(groups.numbers, [a[against], b[against]])
    return np.where(disputed, len(groups.labels) + np.arange(len(disputed)), groups.numbers)
