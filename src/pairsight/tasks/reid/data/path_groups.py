"""Whose image a file is, as far as its path tells. A pair list names no identities."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

AGREEMENT = 0.9
JUDGED_PAIRS = 50_000


def groupings(names: Sequence[str]) -> Iterator[np.ndarray]:
    """A number for each image: by folder, by name without its last number, and by first word."""
    for tail in (r"[^/]*$", r"[-_ ]?\d+(?:\.\w+)?$", r"[-_ ][^/]*$"):
        cut = re.compile(tail)
        yield pd.factorize(pd.Index([cut.sub("", name, count=1) for name in names], object))[0]


def fitting_groups(names: Sequence[str], pairs: np.ndarray) -> np.ndarray | None:
    """The grouping that holds positive pairs together and negative ones apart, if one does."""
    if len(pairs) > JUDGED_PAIRS:
        pairs = pairs[np.random.default_rng(0).integers(len(pairs), size=JUDGED_PAIRS)]
    same = pairs[:, 2] == 1
    if same.all() or not same.any():
        return None
    for groups in groupings(names):
        together = groups[pairs[:, 0]] == groups[pairs[:, 1]]
        if together[same].mean() >= AGREEMENT and together[~same].mean() <= 1 - AGREEMENT:
            return groups
    return None
