"""The scoring protocol of ICDAR 2015's incidental scene text challenge."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from pairsight.tasks.text.words import Words, polygons

IOU = 0.5
DONT_CARE_SHARE = 0.5
COUNTS = ("matches", "words", "detections")


class Matching(NamedTuple):
    recalled: np.ndarray
    """For each ground truth, whether a detection matches it."""
    correct: np.ndarray
    """For each detection, whether it matches a word."""
    excused: np.ndarray
    """For each detection, whether it lies on a don't-care region."""
    words: int

    def counts(self) -> tuple[int, int, int]:
        """In the order of COUNTS."""
        return int(self.correct.sum()), self.words, int((~self.excused).sum())


def match(truth: Words, found: np.ndarray, iou: float = IOU) -> Matching:
    """Each word, in file order, takes the first free detection that overlaps it enough."""
    truths, detections = polygons(truth.corners), polygons(found)
    shared = np.zeros((len(truths), len(detections)))
    rows, columns = shapely.STRtree(detections).query(truths)
    shared[rows, columns] = shapely.area(shapely.intersection(truths[rows], detections[columns]))
    areas = shapely.area(detections)
    excused = (shared[truth.ignored] > DONT_CARE_SHARE * areas).any(axis=0)
    fits = shared > iou * (shapely.area(truths)[:, None] + areas - shared)
    recalled, correct = np.zeros(len(truths), bool), np.zeros(len(detections), bool)
    for word in np.flatnonzero(~truth.ignored):
        if len(free := np.flatnonzero(fits[word] & ~excused & ~correct)):
            recalled[word] = correct[free[0]] = True
    return Matching(recalled, correct, excused, int((~truth.ignored).sum()))


def ratios(counts: np.ndarray) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Each metric's numerators and denominators, from a row of COUNTS per image."""
    matches, words, detections = counts.T
    return {
        "f": (2 * matches, words + detections),
        "precision": (matches, detections),
        "recall": (matches, words),
    }


def count_table(matchings: Sequence[Matching]) -> np.ndarray:
    return np.reshape([matching.counts() for matching in matchings], (-1, len(COUNTS)))


def rates(matchings: Sequence[Matching]) -> dict[str, float]:
    """F, precision and recall over all the images. An empty denominator gives 0."""
    parts = ratios(count_table(matchings))
    return {key: float(above.sum() / max(1, below.sum())) for key, (above, below) in parts.items()}


def metrics(matchings: Sequence[Matching]) -> dict[str, float]:
    totals = dict(zip(COUNTS, count_table(matchings).sum(axis=0).tolist(), strict=True))
    return rates(matchings) | totals | {"images": len(matchings)}
