"""The one way from features to ranked matches: a shortlist by embedding, then pair scores."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pairsight.tasks.reid.retrieval.neighbours import Labels, in_order, nearest

PAIRS_AT_ONCE = 1 << 13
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
        self, queries: np.ndarray, gallery: np.ndarray, count: int, labels: Labels | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """(queries, count) places in `gallery` and their scores, best first.

        There are no more than the shortlist has. With `labels` for both sides, a pair that has
        equal ones gets minus infinity.
        """
        sides = self._rows(queries), self._rows(gallery)
        places, scores = nearest(*sides, self.shortlist or count, labels)
        if self.score_pairs:
            rows, columns = np.nonzero(np.isfinite(scores))
            scores[rows, columns] = self.scores(queries[rows], gallery[places[rows, columns]])
            places, scores = in_order(places, scores)
        return places[:, :count], scores[:, :count]

    def _rows(self, rows: np.ndarray) -> np.ndarray:
        leading = np.array_equal(rows, np.arange(len(rows)))
        return self.embeddings[: len(rows)] if leading else self.embeddings[rows]
