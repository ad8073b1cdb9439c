"""k-reciprocal re-ranking (Zhong, Zheng, Cao and Li, CVPR 2017) without an N x N matrix."""

from typing import TYPE_CHECKING

import numpy as np

from pairsight.errors import UserError
from pairsight.tasks.reid.evaluation.ranking import Similarity, best_entries, chunks, unit_rows

if TYPE_CHECKING:
    from scipy.sparse import csr_array

PAIRS_AT_ONCE = 4096


def _neighbours(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each point's `count` nearest, itself first, and its largest squared distance to any."""
    nearest = np.empty((len(points), count), np.int64)
    lowest = np.empty(len(points), np.float32)
    for rows in chunks(len(points), len(points)):
        scores = points[rows] @ points.T
        lowest[rows] = scores.min(axis=1)
        for index, row in enumerate(scores, rows.start):
            row[index] = np.inf
            nearest[index] = best_entries(row, count, np.partition(row, -count)[-count])
    # The floor keeps collapsed embeddings, whose distances are all zero, finite.
    return nearest, np.maximum(2 - 2 * lowest, 1e-6)


def _graph(nearest: np.ndarray) -> "csr_array":
    from scipy.sparse import csr_array

    size, degree = nearest.shape
    starts = np.arange(size + 1) * degree
    return csr_array((np.ones(nearest.size, np.float32), nearest.flatten(), starts), (size, size))


def _expanded_sets(nearest: np.ndarray, k1: int) -> "csr_array":
    """Reciprocal neighbours, joined by the half-size sets that lie mostly among them."""
    whole, half = (_graph(nearest[:, : k + 1]) for k in (k1, round(k1 / 2)))
    whole, half = whole.multiply(whole.T).tocsr(), half.multiply(half.T).tocsr()
    overlap = (whole @ half.T).multiply(whole).tocsr()
    # Strictly more than two thirds, as in the code behind the published scores.
    joins = 3 * overlap.data > 2 * np.diff(half.indptr)[overlap.indices]
    overlap.data = joins.astype(np.float32)
    overlap.eliminate_zeros()
    return (whole + overlap @ half).tocsr()


def _weigh(sets: "csr_array", points: np.ndarray, farthest: np.ndarray) -> None:
    """Give each member of a set a weight that falls with distance; a set's weights sum to 1."""
    owners = np.repeat(np.arange(len(points)), np.diff(sets.indptr))
    for start in range(0, sets.nnz, PAIRS_AT_ONCE):
        part = slice(start, start + PAIRS_AT_ONCE)
        scores = np.einsum("ij,ij->i", points[owners[part]], points[sets.indices[part]])
        sets.data[part] = np.exp(-(2 - 2 * scores) / farthest[owners[part]])
    sets.data /= np.bincount(owners, sets.data)[owners]


def k_reciprocal(
    query_embeddings: np.ndarray,
    gallery_embeddings: np.ndarray,
    k1: int = 20,
    k2: int = 6,
    mix: float = 0.3,
) -> Similarity:
    """One minus the re-ranked distance: `mix` of the original, the rest Jaccard distance."""
    if k1 < 1 or k2 < 1 or not 0 <= mix <= 1:
        raise UserError(
            f"Re-ranking got k1={k1}, k2={k2}, mix={mix}. "
            "Give k1 and k2 of at least 1, and mix between 0 and 1."
        )
    queries = len(query_embeddings)
    points = np.concatenate([unit_rows(query_embeddings), unit_rows(gallery_embeddings)])
    nearest, farthest = _neighbours(points, min(max(k1 + 1, k2), len(points)))
    vectors = _expanded_sets(nearest, k1)
    _weigh(vectors, points, farthest)
    local = nearest[:, :k2]
    vectors = (_graph(local) / local.shape[1]) @ vectors
    query_vectors, holders = vectors[:queries], vectors[queries:].T.tocsr()

    def similarity(rows: slice) -> np.ndarray:
        scores = points[:queries][rows] @ points[queries:].T
        for row, query in zip(scores, range(queries)[rows], strict=True):
            span = slice(*query_vectors.indptr[query : query + 2])
            others = holders[query_vectors.indices[span]]
            weights = np.repeat(query_vectors.data[span], np.diff(others.indptr))
            shared = np.bincount(others.indices, np.minimum(weights, others.data), len(row))
            # Both vectors sum to 1, so their element-wise maxima sum to 2 - shared.
            row[:] = (1 - mix) * shared / (2 - shared) + mix * (1 - (2 - 2 * row) / farthest[query])
        return scores

    return similarity
