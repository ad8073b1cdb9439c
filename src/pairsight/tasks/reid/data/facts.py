"""What evaluation and a fit know of each image beside its identity, by image id.

`dated` has the visits that a list, a path or a clock gives, and `scenes` those that the pictures
suggest. `individuals` is one numbering for all splits. `names` are places in `called`. In these
and `sides`, -1 is unknown.
"""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from pairsight.data.audit import FITTED_SPLITS
from pairsight.data.lists import Lists
from pairsight.tasks.reid.data import visits
from pairsight.tasks.reid.data.identities import UNKNOWN, Members, chained, components

DATED_SHARE = 0.9


def _individuals(count: int, splits: Mapping[str, Members], named: Collection[str]) -> np.ndarray:
    """One numbering for all splits. A pair list has its own for each."""
    lists = [[splits[s] for s in named], *([m] for s, m in splits.items() if s not in named)]
    edges = [
        chained(
            *(np.concatenate([getattr(m, key) for m in own]) for key in ("images", "identities"))
        )
        for own in lists
        if own
    ]
    return components(count, np.concatenate(edges))


def _column(scanned: Lists, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Each image's place among the column's values, and those."""
    cells = np.full(len(scanned.names), "", dtype=object)
    for frame in (frame for frame in scanned.frames.values() if name in frame):
        cells[frame["image"]] = frame[name]
    places, values = pd.factorize(pd.Series(cells).mask(cells == ""), sort=True)
    return places, np.array(list(values), str)


def gather(
    scanned: Lists, splits: Mapping[str, Members], named: Collection[str], by_clock: bool
) -> dict[str, np.ndarray]:
    """`splits` still have all the encounters of their lists."""
    count = len(scanned.names)
    individuals, dated = _individuals(count, splits, named), np.full(count, UNKNOWN)
    for split, members in splits.items():
        if members.encounters is not None:
            dated[members.images] = members.encounters
        elif split not in named and by_clock and len(scanned.pictures):
            starts = visits.by_clock(scanned.pictures[members.images], individuals[members.images])
            dated[members.images] = np.nan_to_num(starts // 60, nan=UNKNOWN)
    found = {"individuals": individuals, "dated": dated}
    names, called = _column(scanned, "identity")
    return found | {"sides": _column(scanned, "side")[0], "names": names, "called": called}


def scenes(scanned: Lists, splits: Mapping[str, Members], individuals: np.ndarray) -> np.ndarray:
    """Those of the test are found apart, so that they are the same beside any training set."""
    found = np.arange(len(individuals))
    for fitted in (True, False) if len(scanned.pictures) else ():
        own = [m.images for split, m in splits.items() if (split in FITTED_SPLITS) == fitted]
        if len(images := np.unique(np.concatenate(own))):
            thumbnails = scanned.pictures["thumbnail"][images]
            found[images] = images[visits.by_scene(thumbnails, individuals[images])]
    return found


def is_dated(members: Members, facts: Mapping[str, np.ndarray]) -> bool:
    """Photos that all seem to be of one visit each may be of a camera whose clock was never set."""
    dated = facts["dated"][members.images]
    seen = np.unique(np.column_stack([members.identities, dated])[dated != UNKNOWN], axis=0)
    return bool(np.mean(dated != UNKNOWN) >= DATED_SHARE and len({*seen[:, 0]}) < len(seen))


def across_visits(members: Members, facts: Mapping[str, np.ndarray]) -> Members:
    """With the visits across which these members are to be matched, if they list none."""
    if members.encounters is not None or _cross_cameras(members):
        return members
    if is_dated(members, facts):
        return members.with_visits(facts["dated"])
    if visits.often_return(members, facts["scenes"]):
        return members.with_visits(facts["scenes"])
    copies = np.unique(facts["contents"], return_inverse=True)[1]
    return members.with_visits(copies) if len({*copies[members.images]}) < len(members) else members


def together(members: Members) -> np.ndarray:
    """(members, members): which share an encounter, or a camera where individuals cross those."""
    kinds = [members.encounters, members.cameras if _cross_cameras(members) else None]
    same = [(v[:, None] == v) & (v != UNKNOWN) for v in kinds if v is not None]
    return np.logical_or.reduce([np.eye(len(members), dtype=bool), *same])


def _cross_cameras(members: Members) -> bool:
    rows = np.unique(np.column_stack([members.identities, members.cameras]), axis=0)
    crossing = np.sum(np.bincount(rows[rows[:, 1] != UNKNOWN, 0]) > 1)
    return bool(crossing >= max(1, visits.LEAST_SHARE * sum(len(g) > 1 for g in members.groups)))
