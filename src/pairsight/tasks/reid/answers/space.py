"""Images that can be scored against each other, by their rows among the embeddings."""

import numpy as np

from pairsight.tasks.reid.answers.neighbours import nearest

PAIRS_AT_ONCE = 1 << 13

Labels = tuple[np.ndarray, np.ndarray]


class Space:
    """Scores are cosines. A subclass may score by other means."""

    cosines, most_neighbours = True, 300

    def __init__(self, embeddings: np.ndarray) -> None:
        self.embeddings = embeddings

    def scores(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Of the pairs (a[i], b[i])."""
        scores = np.empty(len(a), np.float32)
        for start in range(0, len(a), PAIRS_AT_ONCE):
            part = slice(start, start + PAIRS_AT_ONCE)
            scores[part] = np.vecdot(self.embeddings[a[part]], self.embeddings[b[part]])
        return scores

    def perfect(self) -> float:
        """What an image usually scores against itself."""
        some = np.arange(min(len(self.embeddings), 8))
        return float(np.median(self.scores(some, some)))

    def nearest(
        self, asked: np.ndarray, known: np.ndarray, count: int, labels: Labels | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """(asked, count) places in `known` and their scores, best first.

        With `labels` for both sides, a pair that has equal ones gets minus infinity.
        """
        return nearest(self._rows(asked), self._rows(known), count, labels)

    def _rows(self, rows: np.ndarray) -> np.ndarray:
        whole = np.array_equal(rows, np.arange(len(self.embeddings)))
        return self.embeddings if whole else self.embeddings[rows]
