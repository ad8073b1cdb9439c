"""The one way from features to ranked matches: a shortlist by embedding, then pair scores."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pairsight.data.neighbours import Hidden, best_of, in_order, nearest
from pairsight.tasks.reid.retrieval import mutual

PAIRS_AT_ONCE = 1 << 13
FEW = 8
SHORTLIST = 100


def blended(cosine: Any, match: Any, weight: Any) -> Any:
    """The score of a model that has both an embedding and a matcher. For arrays or tensors."""
    return cosine + weight * match


@dataclass(frozen=True)
class Scorer:
    """Images, known by their rows among the `embeddings`.

    Any other features stay behind `score_pairs`, so they may differ in size from image to image.
    """

    embeddings: np.ndarray
    score_pairs: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None
    """From two arrays of rows. By default a pair's score is its cosine."""
    shortlist: int = 0
    """How many of the nearest embeddings are scored, if a score says more than the cosine."""
    share: float = 1
    """What the cosine is multiplied by in a score."""
    most_trials: int = 5000
    """How many photos can be searched for in the time that a user will wait."""

    def scores(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Of the pairs (a[i], b[i])."""
        if self.score_pairs and len(a):
            return self.score_pairs(a, b)
        scores = np.empty(len(a), np.float32)
        for start in range(0, len(a), PAIRS_AT_ONCE):
            part = slice(start, start + PAIRS_AT_ONCE)
            scores[part] = np.vecdot(self.embeddings[a[part]], self.embeddings[b[part]])
        return scores

    def perfect(self, rows: np.ndarray | None = None) -> float:
        """What an image, or one of these, usually scores against itself."""
        some = (np.arange(len(self.embeddings)) if rows is None else rows)[:8]
        return float(np.median(self.scores(some, some)))

    def best_matches(
        self, queries: np.ndarray, gallery: np.ndarray, count: int, hidden: Hidden | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """(queries, count) places in `gallery` and their scores, best first.

        There are no more than the shortlist has.
        """
        places, scores = self._nearest(queries, gallery, self.shortlist or count, hidden)
        if self.score_pairs:
            rows, columns = np.nonzero(np.isfinite(scores))
            scores[rows, columns] = self.scores(queries[rows], gallery[places[rows, columns]])
            places, scores = in_order(places, scores)
        return places[:, :count], scores[:, :count]

    def matched_places(self, a: int, b: int) -> list[list[float]]:
        """Rows of x and y in one photo and then in the other, as shares of their sides."""
        return []

    def table(self, queries: np.ndarray, gallery: np.ndarray) -> np.ndarray:
        """What the shortlist goes by."""
        return np.asarray(self.embeddings[queries] @ self.embeddings[gallery].T)

    def _nearest(
        self, queries: np.ndarray, gallery: np.ndarray, count: int, hidden: Hidden | None
    ) -> tuple[np.ndarray, np.ndarray]:
        own = isinstance(hidden, tuple) and all(side is queries for side in (gallery, *hidden))
        if own and len(queries) in mutual.SUITED and len(np.unique(queries)) == len(queries):
            return mutual.nearest_others(self._rows(queries), count)
        if len(queries) <= FEW and len(gallery) > len(self.embeddings) / 2:
            # To gather the gallery's rows would take longer than to score them all.
            scores = (self.embeddings[queries] @ self.embeddings.T)[:, gallery]
            return best_of(lambda part: scores[part], scores.shape, count, hidden)
        return nearest(self._rows(queries), self._rows(gallery), count, hidden)

    def _by_table(
        self, queries: np.ndarray, gallery: np.ndarray, count: int, hidden: Hidden | None
    ) -> tuple[np.ndarray, np.ndarray]:
        shape = len(queries), len(gallery)
        return best_of(lambda part: self.table(queries[part], gallery), shape, count, hidden)

    def _rows(self, rows: np.ndarray) -> np.ndarray:
        leading = np.array_equal(rows, np.arange(len(rows)))
        return self.embeddings[: len(rows)] if leading else self.embeddings[rows]


@dataclass(frozen=True, kw_only=True)
class Unseen(Scorer):
    """Cosines by fits that have not seen the first image of each pair.

    A fit knows its training images by heart, so its own cosine of two of them means little.
    """

    rows: np.ndarray
    """Each image's row in `by_fold`, or -1. The model's own cosine serves if either has none."""
    folds: np.ndarray
    """For each of those rows, the fit that has not seen it."""
    by_fold: np.ndarray
    """(fits, rows, length)"""

    def scores(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        scores, a, b = super().scores(a, b), self.rows[a], self.rows[b]
        for fold, vectors in enumerate(self.by_fold):
            own = (a >= 0) & (b >= 0) & (self.folds[a] == fold)
            scores[own] = Scorer(vectors).scores(a[own], b[own])
        return scores

    def table(self, queries: np.ndarray, gallery: np.ndarray) -> np.ndarray:
        scores = super().table(queries, gallery)
        a, b = self.rows[queries], self.rows[gallery]
        for fold, vectors in enumerate(self.by_fold):
            own = (a >= 0) & (self.folds[a] == fold)
            scores[np.ix_(own, b >= 0)] = vectors[a[own]] @ vectors[b[b >= 0]].T
        return scores

    _nearest = Scorer._by_table
