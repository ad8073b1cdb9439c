"""How much each image resembles each identity, from its nearest neighbours alone."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from pairsight.tasks.reid.retrieval.linkage import row_maxima


@dataclass(frozen=True)
class Levels:
    """The mean of an image's best few scores with each identity.

    An image that is not among the neighbours counts with the last one's score, the `floor`.
    """

    floor: np.ndarray
    excess: sparse.csr_array
    """(images, identities), over the floor."""

    @classmethod
    def of(cls, labels: np.ndarray, scores: np.ndarray, counts: np.ndarray, size: int) -> "Levels":
        """All are (images, neighbours), best first. `counts` says how many of that label count.

        `size` is the number of identities. A score of minus infinity is no neighbour.
        """
        floor = np.where(np.isfinite(scores), scores, np.inf).min(axis=1)
        order = np.argsort(labels, kind="stable")
        labels, scores, counts = (np.take_along_axis(x, order, 1) for x in (labels, scores, counts))
        places = np.arange(labels.shape[1], dtype=np.int32)
        starts = np.maximum.accumulate(places * (labels != np.roll(labels, 1, axis=1)), axis=1)
        used = (places - starts < counts) & np.isfinite(scores)
        rows = np.nonzero(used)[0]
        shares = (scores[used] - floor[rows]) / counts[used]
        return cls(floor, sparse.csr_array((shares, (rows, labels[used])), (len(floor), size)))

    def of_identity(self, identities: np.ndarray) -> np.ndarray:
        """One for each image."""
        return np.asarray(self.floor + self.excess[np.arange(len(identities)), identities.copy()])

    def best(self, besides: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Each image's closest identity and its level. It is -1 if no other is a neighbour."""
        values, excess = self.excess.data + 1.0, self.excess
        if besides is not None:
            values *= excess.indices != besides.repeat(np.diff(excess.indptr))
        maxima, identities = row_maxima(values, excess)
        return np.where(maxima > 0, identities, -1), self.floor + np.maximum(maxima - 1, 0)
