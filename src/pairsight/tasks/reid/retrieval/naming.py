"""Naming images from a catalogue, with a threshold that suits that catalogue."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pairsight.tasks.reid.retrieval.neighbours import first_of_each
from pairsight.tasks.reid.retrieval.scorer import SHORTLIST, Scorer

MOST_TRIALS = 5000
CAUTION = 0.5
"""In standard deviations of the number of individuals who pass, which is itself a sample."""


class Candidate(NamedTuple):
    identity: int
    score: float
    row: int
    """Of its closest image."""


@dataclass(frozen=True)
class Answer:
    candidates: list[Candidate]
    distance: float
    """The best score's distance from a perfect one, as a share of `scale`. Lower is surer."""
    scale: float


class Catalogue:
    """`rows` of the scorer, and their `identities`, which count from 0.

    A stranger is often close to several look-alikes, and a known individual to itself alone. So
    if `relative`, a distance is divided by the root of that to the runner-up.
    """

    def __init__(
        self, scorer: Scorer, rows: np.ndarray, identities: np.ndarray, relative: bool = True
    ) -> None:
        self.scorer, self.rows, self.identities, self.relative = scorer, rows, identities, relative
        self.perfect = scorer.perfect()

    def _answers(self, places: np.ndarray, scores: np.ndarray, top: int) -> Iterator[Answer]:
        """Each identity counts with its closest image."""
        for near, row in zip(places, scores.astype(float), strict=True):
            firsts = first_of_each(near, row, self.identities)
            rival = row[firsts[1]] if len(firsts) > 1 else row[np.isfinite(row)][-1]
            scale = max(self.perfect - rival, 1e-4) ** 0.5 if self.relative else 1
            found = [
                Candidate(self.identities[near[n]], row[n], self.rows[near[n]])
                for n in firsts[:top]
            ]
            yield Answer(found, (self.perfect - row[0]) / scale, scale)

    def answers(self, queries: np.ndarray, top: int) -> list[Answer]:
        """For each image, up to `top` candidates, best first."""
        count = max(SHORTLIST, top * int(np.median(np.bincount(self.identities)) + 1))
        return list(self._answers(*self.scorer.best_matches(queries, self.rows, count), top))

    def limit(self, rate: float) -> tuple[float, float]:
        """The distance within which this share of strangers comes, and their usual scale.

        It takes two identities or more.
        Each known individual is left out in turn, and plays the stranger. Its images succeed or
        fail together, so individuals count alike, however many images they have.
        """
        order = np.random.default_rng(0).permutation(len(self.rows))
        tried = np.sort(order[:MOST_TRIALS])
        labels = self.identities[tried]
        sides = labels, self.identities
        found = self.scorer.best_matches(self.rows[tried], self.rows, SHORTLIST, sides)
        distances, scales = np.transpose([(a.distance, a.scale) for a in self._answers(*found, 1)])
        order, counts = np.argsort(distances), np.bincount(labels)
        passed = np.cumsum(1 / counts[labels[order]])
        expected = rate * (np.count_nonzero(counts) + 1)
        allowed = np.searchsorted(passed, expected - CAUTION * expected**0.5, "right")
        return distances[order[min(int(allowed), len(order) - 1)]] - 1e-6, np.median(scales)


def identities_needed(rate: float) -> int:
    """With fewer, a stranger may well outscore all who were tried."""
    return max(2, math.ceil(1 / rate) - 1)
