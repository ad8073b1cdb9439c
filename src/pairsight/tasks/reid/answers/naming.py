"""Naming images from a catalogue, with a threshold that suits that catalogue."""

import math
from collections.abc import Iterator

import numpy as np

from pairsight.tasks.reid.answers.space import Space

NEIGHBOURS = 100
MOST_TRIALS = 5000
MARGIN = 0.5
"""In standard deviations of the number of individuals who pass, which is itself a sample."""


class Catalogue:
    """`rows` of the space, and their `identities`, which count from 0."""

    def __init__(self, space: Space, rows: np.ndarray, identities: np.ndarray) -> None:
        self.space, self.rows, self.identities = space, rows, identities
        self.sizes = np.bincount(identities)

    def _ranked(
        self, places: np.ndarray, scores: np.ndarray, top: int
    ) -> Iterator[list[tuple[int, float, int]]]:
        """Each identity counts with its closest image.

        A stranger is often close to several look-alikes, and a known individual to itself alone.
        So a cosine distance is divided by the root of that to the runner-up.
        """
        for near, row in zip(places, scores, strict=True):
            near, row = near[np.isfinite(row)], row[np.isfinite(row)].astype(float)
            firsts = np.sort(np.unique(self.identities[near], return_index=True)[1])
            if self.space.cosines:
                rival = row[firsts[1] if len(firsts) > 1 else -1]
                row = 1 - (1 - row) / max(1 - rival, 1e-4) ** 0.5
            yield [(self.identities[near[n]], row[n], self.rows[near[n]]) for n in firsts[:top]]

    def candidates(self, asked: np.ndarray, top: int) -> list[list[tuple[int, float, int]]]:
        """For each image, up to `top` of (identity, score, closest known row), best first."""
        count = max(NEIGHBOURS, top * int(np.median(self.sizes) + 1))
        return list(self._ranked(*self.space.nearest(asked, self.rows, count), top))

    def threshold(self, rate: float) -> float:
        """The score that this share of strangers passes. It takes two identities or more.

        Each known individual is left out in turn, and plays the stranger. Its images succeed or
        fail together, so individuals count alike, however many images they have.
        """
        order = np.random.default_rng(0).permutation(len(self.rows))
        tried = np.sort(order[:MOST_TRIALS])
        labels = self.identities[tried]
        sides = labels, self.identities
        found = self.space.nearest(self.rows[tried], self.rows, NEIGHBOURS, sides)
        best = np.array([first[1] for (first,) in self._ranked(*found, 1)])
        order, counts = np.argsort(-best), np.bincount(labels)
        passed = np.cumsum(1 / counts[labels[order]])
        expected = rate * (np.count_nonzero(counts) + 1)
        allowed = np.searchsorted(passed, expected - MARGIN * expected**0.5, "right")
        return float(best[order[min(int(allowed), len(order) - 1)]]) + 1e-6


def identities_needed(rate: float) -> int:
    """With fewer, a stranger may well outscore all who were tried."""
    return max(2, math.ceil(1 / rate) - 1)
