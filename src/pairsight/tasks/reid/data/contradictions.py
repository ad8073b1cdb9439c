"""The rows of a pair list that its other rows outvote."""

from collections import defaultdict

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse import coo_array

from pairsight.tasks.reid.data.identities import connect


def contradicted(pairs: np.ndarray) -> np.ndarray:
    """Which rows are negatives whose images the positives connect."""
    a, b = connect(pairs).identities_of(pairs[:, :2]).T
    return np.asarray((pairs[:, 2] == 0) & (a == b))


def look_inverted(pairs: np.ndarray) -> bool:
    """Whether the list contradicts itself as it stands, and hardly with its labels swapped."""
    swapped, negatives = pairs ^ np.array([0, 0, 1], pairs.dtype), np.sum(pairs[:, 2] == 0)
    return bool(
        contradicted(pairs).sum() >= max(10, negatives / 2)
        and contradicted(swapped).sum() <= 0.1 * (len(pairs) - negatives)
    )


def _best_supported(edges: np.ndarray) -> np.ndarray:
    """First those whose ends have most partners in common, as within one individual."""
    size = edges.max() + 1
    graph = coo_array((np.ones(len(edges), bool), tuple(edges.T)), shape=(size, size)).tocsr()
    graph = graph + graph.T
    parts = np.array_split(edges, len(edges) // 20_000 + 1)
    support = np.concatenate(
        [graph[a].multiply(graph[b]).sum(axis=1) for a, b in map(np.transpose, parts)]
    )
    return np.asarray(edges[np.argsort(-support, kind="stable")])


def _by_majority(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row: whether its images end in one group, and else the groups' balance of votes.

    Two groups are joined while more rows call them the same than different.
    """
    votes: defaultdict[int, defaultdict[int, int]] = defaultdict(lambda: defaultdict(int))
    for a, b, label in rows.tolist():
        votes[a][b] = votes[b][a] = votes[a][b] + 2 * label - 1
    groups, waiting = DisjointSet(list(votes)), _best_supported(rows[rows[:, 2] == 1, :2]).tolist()
    while waiting:
        refused = []
        for edge in waiting:
            if (a := groups[edge[0]]) == (b := groups[edge[1]]):
                continue
            if votes[a][b] <= 0:
                refused.append(edge)
                continue
            groups.merge(a, b)
            kept, gone = (a, b) if groups[a] == a else (b, a)
            for other, count in votes.pop(gone).items():
                if other not in (kept, gone):
                    votes[kept][other] = votes[other][kept] = votes[kept][other] + count
                votes[other].pop(gone, None)
        waiting = refused if len(refused) < len(waiting) else []
    ends = [(groups[a], groups[b]) for a, b, _ in rows.tolist()]
    return np.array([a == b for a, b in ends]), np.array([votes[a][b] for a, b in ends])


def outvoted(pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which rows to leave out, and which of those are in a tie, where either may be right."""
    wrong, tied = np.zeros((2, len(pairs)), bool)
    a, b = connect(pairs).identities_of(pairs[:, :2]).T
    inside = (a == b) & np.isin(a, a[(a == b) & (pairs[:, 2] == 0)])
    if not (inside & (pairs[:, 2] == 1)).any():
        return inside, tied
    together, balance = _by_majority(pairs[inside])
    tied[inside] = ~together & (balance == 0)
    wrong[inside] = together != (pairs[inside, 2] == 1)
    return wrong | tied, tied
