"""Naming images from a catalogue, with a threshold that suits that catalogue."""

import math

import numpy as np

from pairsight.tasks.reid.answers.levels import Levels
from pairsight.tasks.reid.answers.space import Space

BEST_FEW = 2
NEIGHBOURS = 100
MOST_TRIALS = 5000


class Catalogue:
    """`rows` of the space, and their `identities`, which count from 0."""

    def __init__(self, space: Space, rows: np.ndarray, identities: np.ndarray) -> None:
        self.space, self.rows, self.identities = space, rows, identities
        self.sizes = np.bincount(identities)

    def _levels(self, places: np.ndarray, scores: np.ndarray) -> Levels:
        labels = self.identities[places]
        return Levels.of(labels, scores, np.minimum(self.sizes, BEST_FEW)[labels], len(self.sizes))

    def candidates(self, asked: np.ndarray, top: int) -> list[list[tuple[int, float, int]]]:
        """For each image, up to `top` of (identity, score, closest known row), best first."""
        count = max(NEIGHBOURS, top * int(np.median(self.sizes) + 1))
        places, scores = self.space.nearest(asked, self.rows, count)
        levels = self._levels(places, scores)
        return [
            [
                (identity, level, int(self.rows[near[self.identities[near] == identity][0]]))
                for identity, level in levels.ranked(image, top)
            ]
            for image, near in enumerate(places)
        ]

    def threshold(self, rate: float) -> float:
        """The score that this share of strangers passes. It takes two identities or more.

        Each known individual is left out in turn, and plays the stranger. Its images succeed or
        fail together, so individuals count alike, however many images they have.
        """
        order = np.random.default_rng(0).permutation(len(self.rows))
        tried = np.sort(order[:MOST_TRIALS])
        labels = self.identities[tried]
        found = self.space.nearest(self.rows[tried], self.rows, NEIGHBOURS, (labels, self.identities))
        best, counts = self._levels(*found).best()[1], np.bincount(labels)
        order, individuals = np.argsort(-best), np.count_nonzero(counts)
        passed = np.cumsum(1 / counts[labels[order]])
        allowed = np.searchsorted(passed, _allowance(rate, individuals), side="right")
        return float(best[order[min(allowed, len(order) - 1)]]) + 1e-6


def _allowance(rate: float, individuals: int) -> float:
    """How many of the individuals may pass, with a margin for the one that comes next."""
    return rate * (individuals + 1) - MARGIN


MARGIN = 0.5


def identities_needed(rate: float) -> int:
    """With fewer, a stranger may well outscore all who were tried."""
    return max(2, math.ceil(1 / rate) - 1)
