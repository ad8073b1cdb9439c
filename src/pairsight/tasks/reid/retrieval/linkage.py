"""Average linkage on a sparse graph, in which a missing edge counts as zero.

SciPy's needs all the distances, which for 100,000 images are 40 GB, and scikit-learn's averages
over the edges that exist, so that one edge can join two large groups.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from pairsight.data.neighbours import membership
from pairsight.progress import progress


@dataclass(frozen=True)
class Merges:
    """Each joins the groups that hold the nodes `a` and `b`, at their mean `similarity`."""

    nodes: int
    a: np.ndarray
    b: np.ndarray
    similarity: np.ndarray

    def cut(self, least: float) -> np.ndarray:
        """A group's number for each node."""
        made = self.similarity >= least
        edges = np.ones(made.sum(), bool), (self.a[made], self.b[made])
        graph = sparse.coo_array(edges, shape=(self.nodes, self.nodes))
        return np.asarray(connected_components(graph, directed=False)[1])


def row_maxima(values: np.ndarray, like: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Each row's largest of `values`, which take the place of `like.data`, and its first column."""
    lengths = np.diff(like.indptr)
    starts, filled = like.indptr[:-1][lengths > 0], lengths > 0
    maxima, columns = np.zeros(len(lengths)), np.arange(len(lengths))
    if len(starts):
        maxima[filled] = np.maximum.reduceat(values, starts)
        reached = np.where(values == maxima.repeat(lengths), like.indices, like.shape[1])
        columns[filled] = np.minimum.reduceat(reached, starts)
    return maxima, columns


def average_linkage(graph: sparse.csr_array, least: float) -> Merges:
    """Every merge at a similarity of `least` or more. `graph` is symmetric, with no diagonal.

    Two groups that are each other's nearest would be merged sooner or later, so a round merges
    all such pairs at once. Weights should be whole numbers, whose sums do not depend on order.
    """
    nodes, totals = graph.shape[0], graph.astype(np.float64)
    sizes, leaders, found = np.ones(nodes), np.arange(nodes), [np.zeros((3, 0))]
    with progress("Merging", nodes, "image") as bar:
        while len(sizes):
            own = np.arange(len(sizes))
            best, partner = row_maxima(totals.data / sizes[totals.indices], totals)
            best /= sizes
            first = np.flatnonzero((partner[partner] == own) & (own < partner) & (best >= least))
            if not len(first):
                break
            found.append(np.stack([leaders[first], leaders[partner[first]], best[first]]))
            # No merge raises a similarity above the higher of its two, so the weak are done.
            kept, target = best >= least, own.copy()
            kept[partner[first]], target[partner[first]] = False, first
            joined = membership(target)[:, np.flatnonzero(kept)]
            totals = (joined.T.tocsr() @ totals) @ joined
            totals.data[totals.indices == np.arange(kept.sum()).repeat(np.diff(totals.indptr))] = 0
            sizes, leaders = joined.T @ sizes, leaders[kept]
            bar.update(len(own) - len(sizes))
    a, b, similarity = np.hstack(found)
    return Merges(nodes, a.astype(int), b.astype(int), similarity)
