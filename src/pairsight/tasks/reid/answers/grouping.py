"""Sorting images into individuals, from each image's nearest neighbours and their scores.

Two images are close if each is early among the other's neighbours. Unlike a score, that means the
same among look-alikes as among distinctive individuals. Average linkage on it gives a tree, and
the set at hand decides where that is cut.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit

from pairsight.tasks.reid.answers.linkage import average_linkage, membership, row_maxima

EDGES = 6_000_000
LEAST_CHANCE = 0
POWER = 1
UNIT = 1024
"""Closeness is kept in whole numbers."""
COMPANIONS = 3
"""How many other images of its individual an image is expected to have, before any is seen."""
JUDGED_IMAGES = 4000


def neighbour_count(images: int) -> int:
    """As many as memory and time allow. A group can be a few times as large."""
    return min(images - 1, int(np.clip(EDGES // images, 50, 300)))


def _closeness(rows: np.ndarray) -> sparse.csr_array:
    """The log of how many times earlier than last each is for the other, in the mean."""
    images, count = rows.shape
    by_rank = np.rint(UNIT / 2 * np.log((count + 2) / np.arange(2, count + 2)))
    weights = np.tile(by_rank.astype(np.float32), images)
    starts = np.arange(0, rows.size + 1, count, dtype=np.int32)
    one_way = sparse.csr_array((weights, rows.ravel(), starts), shape=(images, images))
    return one_way + one_way.T


def _separation(graph: sparse.csr_array, judged: np.ndarray, groups: np.ndarray) -> float:
    """How much closer an image is to its own group than to the next, in the mean."""
    totals, sizes = graph[judged] @ membership(groups), np.bincount(groups)
    own = totals.indices == groups[judged].repeat(np.diff(totals.indptr))
    means = totals.data / np.maximum(sizes[totals.indices] - own, 1)
    inside, outside = (row_maxima(means * side, totals)[0] for side in (own, ~own))
    return max(float(np.mean((inside - outside) * (sizes[groups[judged]] > 1))), 1e-9)


def group(
    rows: np.ndarray, scores: np.ndarray, calibration: Mapping[str, Any], strictness: float = 1
) -> np.ndarray:
    """A group's number for each image. `rows` and `scores` are (images, neighbours), best first.

    A `strictness` of 2 cuts where groups are about half as large.
    """
    images, count = rows.shape
    excess = np.maximum(scores - calibration["threshold"], 0)
    graph = _closeness(rows)
    top = np.log((count + 2) / 2)
    steps = np.arange(top - 0.01, 0.15, -0.1)
    levels = UNIT * np.concatenate([steps, 0.15 * 0.7 ** np.arange(8)])
    merges = average_linkage(graph, levels[-1])

    share = calibration.get("positive_share", 0.5)
    prior = np.log(COMPANIONS / images) - np.log(share / (1 - share))
    chances = expit(calibration["slope"] * scores + calibration["intercept"] + prior)
    strengths = excess**3
    judged = np.arange(0, images, -(-images // JUDGED_IMAGES))
    linked = (scores >= calibration["threshold"]) & (chances >= LEAST_CHANCE)
    allrows = rows
    chances, strengths, rows = chances[judged], strengths[judged], rows[judged]

    def merit(level: float) -> float:
        """The geometric mean of two measures of agreement with the scores, times separation."""
        groups = merges.cut(level)
        inside = groups[rows] == groups[judged, None]
        pairs = max(np.sum(np.bincount(groups)[groups[judged]] - 1), 1)
        expected_f = chances[inside].sum() / (pairs + chances.sum())
        correlation = strengths[inside].sum() / np.sqrt(pairs)
        return float(
            np.sqrt(expected_f * correlation) * _separation(graph, judged, groups) ** POWER
        )

    merits = np.array([merit(level) for level in levels])
    best = np.flatnonzero(merits == merits.max())
    chosen = levels[best[len(best) // 2]]
    g = merges.cut(max(chosen + UNIT * np.log(strictness), levels[-1]))
    a, k = np.nonzero(linked & (g[allrows] == g[:, None]))
    return sparse.csgraph.connected_components(
        sparse.coo_array((np.ones(len(a)), (a, allrows[a, k])), shape=(images, images)),
        directed=False,
    )[1]
