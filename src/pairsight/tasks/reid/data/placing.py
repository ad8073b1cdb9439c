"""The split of each individual, which stays the same as a dataset grows.

An individual's name draws its lot, whoever else there is. Where that is not enough, because a
split would be too small or there are no names, a record of earlier places overrules it.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from pairsight.data.splits import mark

LEAST = 2
"""Individuals with two images, in each split."""
_PRECEDENCE = ("train", "val", "test")


@dataclass(frozen=True)
class Unit:
    """Images that stay together: one individual, or several that may be one."""

    key: str
    names: list[str]
    """The marks of its names."""
    pictures: list[str]
    """The marks of its pictures, the lowest first, and then of their paths."""
    repeated: int
    """How many of its individuals have two images."""
    trains: bool = False

    def recorded(self, placed: Mapping[str, str], splits: Iterable[str]) -> str | None:
        """A photo may have changed hands, so names come first. What has trained is not tested."""
        for marks in (self.names, self.pictures):
            found = {placed[own] for own in marks if own in placed} & {*splits}
            if split := next((split for split in _PRECEDENCE if split in found), None):
                return split
        return None


def place(
    units: list[Unit],
    fractions: Mapping[str, float],
    seed: int,
    placed: Mapping[str, str],
    exact: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """Each unit's split, and whether the record gave it.

    A pair list has no names to go by. There the lots only order the units, for `exact` shares.
    """
    lots = np.array([int(mark(seed, unit.key), 16) / 16**16 for unit in units])
    # The test takes the lowest lots and validation the highest, so neither moves the other.
    nearness = {"test": lots, "val": 1 - lots}
    places = np.full(len(units), "train", dtype=object)
    for split in reversed(list(fractions)):
        places[nearness[split] < fractions[split]] = split
    earlier = np.array([unit.recorded(placed, ("train", *fractions)) or "" for unit in units])
    free, weights = (
        ~np.array([unit.trains for unit in units]),
        np.array([u.repeated for u in units]),
    )
    known = earlier != ""
    places[known] = earlier[known]
    places[~free] = "train"
    if exact:
        counted = weights > 0
        places[counted & ~known] = "train"
        for split, share in fractions.items():
            wanted = round(share * counted.sum()) - np.sum(counted & (places == split))
            waiting = np.flatnonzero(counted & free & ~known & (places == "train"))
            places[waiting[np.argsort(nearness[split][waiting])[: max(wanted, 0)]]] = split
    for split in (*fractions, "train"):
        order = np.lexsort([nearness.get(split, np.abs(lots - 0.5)), places != "train", known])
        for unit in order[(free & (weights > 0) & (places != split))[order]]:
            if weights[places == split].sum() >= LEAST:
                break
            if weights[places == places[unit]].sum() - weights[unit] >= LEAST:
                places[unit] = split
    return places, known


def record(units: list[Unit], places: np.ndarray) -> dict[str, str]:
    marks = ([*unit.names, unit.pictures[0]] for unit in units)
    return {one: split for own, split in zip(marks, places, strict=True) for one in own}
