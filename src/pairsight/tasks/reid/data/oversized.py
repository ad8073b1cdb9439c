"""One identity that is far larger than the others, as wrong labels make it."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order

from pairsight.tasks.reid.data.identities import Members

SHOWN_ROWS = 10
_TREES = 8


def oversized(members: Members) -> list[np.ndarray]:
    """The positions of each identity with over 4 times the usual size and a fifth of the images,
    or with over 50 times that size; the largest first."""
    groups = sorted((g for g in members.groups if len(g) > 1), key=len, reverse=True)
    usual = np.median([len(group) for group in groups[1:]] or [2])
    least = min(max(4 * usual, len(members) / 5), 50 * usual)
    return [group for group in groups if len(group) > least]


def _joining(ends: np.ndarray) -> np.ndarray:
    """Of positive pairs that connect some images, those that most likely join two individuals.

    Many shortest paths pass through such a pair, and its images share no other partner.
    """
    a, b = np.unique(ends, return_inverse=True)[1].reshape(-1, 2).T
    size = max(a.max(), b.max()) + 1
    graph = coo_array((np.ones(len(a), bool), (a, b)), shape=(size, size)).tocsr()
    graph, loads = graph + graph.T, np.zeros(len(a))
    for root in np.linspace(0, size - 1, _TREES).astype(int):
        order, parents = breadth_first_order(graph, root)
        below = np.ones(size)
        for node in order[:0:-1]:
            below[parents[node]] += below[node]
        # A pair that only holds one image to the rest joins nobody.
        parted = np.minimum(below, size - below) - 1
        loads += np.where(parents[a] == b, parted[a], 0) + np.where(parents[b] == a, parted[b], 0)
    likely = np.argsort(-loads, kind="stable")[:500]
    alone = graph[a[likely]].multiply(graph[b[likely]]).sum(axis=1) == 0
    return np.asarray(likely[alone & (loads[likely] > 0)])


def _shares(images: np.ndarray, splits: Mapping[str, Members]) -> str:
    shares = {split: np.isin(members.images, images).mean() for split, members in splits.items()}
    return " and ".join(f"{share:.0%} of {split}" for split, share in shares.items() if share)


def audit_pairs(
    frame: pd.DataFrame,
    pairs: np.ndarray,
    members: Members,
    splits: Mapping[str, Members],
    by_path: np.ndarray | None,
) -> list[str]:
    """`pairs` are the rows of `frame`, whose `members` went to `splits`."""
    warnings = []
    for group in oversized(members)[:3]:
        images = members.images[group]
        rows = np.flatnonzero((pairs[:, 2] == 1) & np.isin(pairs[:, 0], images))
        if by_path is None:
            rows = rows[_joining(pairs[rows, :2])]
        else:
            rows = rows[by_path[pairs[rows, 0]] != by_path[pairs[rows, 1]]]
        lines = list(map(str, dict.fromkeys(frame["row"].iloc[rows])))
        shown = ", ".join(lines[:SHOWN_ROWS]) + ", ..." * (len(lines) > SHOWN_ROWS)
        warnings.append(
            f"{frame['file'].iloc[0]}: positive pairs connect {len(images):,} images into one "
            f"giant identity, {_shares(images, splits)}. "
            + (
                f"The rows most likely to join different individuals: {shown}. Check their labels."
                if lines
                else "No single row stands out. If it is one individual, it outweighs the others."
            )
        )
    return warnings


def audit_names(
    members: Members, splits: Mapping[str, Members], names: Sequence[str], ignored: np.ndarray
) -> list[str]:
    """`members` went to `splits`. Distractors are `ignored`."""
    members = members.where(~np.isin(members.identities, ignored))
    return [
        f"The identities are imbalanced: '{names[members.identities[group[0]]]}' is a giant one, "
        f"with {len(group):,} images, {_shares(members.images[group], splits)}. If that name means "
        '"not identified", set `unknown_identity` to it.'
        for group in oversized(members)[:3]
    ]
