"""One identity that is far larger than the others, as wrong labels make it."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order

from pairsight.tasks.reid.data.identities import Members

_TREES = 8


def oversized(members: Members) -> tuple[list[np.ndarray], int]:
    """The positions of each giant identity, the largest first, and a size that would be normal.

    A giant has over 4 times the usual size and a fifth of the images, or 50 times that size.
    """
    groups = sorted((g for g in members.groups if len(g) > 1), key=len, reverse=True)
    usual = np.median([len(group) for group in groups[1:]] or [2])
    least = min(max(4 * usual, len(members) / 5), 50 * usual)
    return [group for group in groups if len(group) > least], int(4 * usual)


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


def joining_rows(pairs: np.ndarray, images: np.ndarray, by_path: np.ndarray | None) -> np.ndarray:
    """The positive pairs among `images` that most likely join different individuals."""
    rows = np.flatnonzero((pairs[:, 2] == 1) & np.isin(pairs[:, 0], images))
    if by_path is None:
        return np.asarray(rows[_joining(pairs[rows, :2])])
    return np.asarray(rows[by_path[pairs[rows, 0]] != by_path[pairs[rows, 1]]])
