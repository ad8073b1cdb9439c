"""Sorting images into individuals, from each image's nearest neighbours and their scores.

Two images are close if each is early among the other's neighbours. Unlike a score, that means the
same among look-alikes as among distinctive individuals. Average linkage on it gives a tree, and
the set at hand decides where that is cut.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from pairsight.tasks.reid.retrieval.linkage import Merges, average_linkage
from pairsight.tasks.reid.retrieval.scorer import Scorer

EDGES, LEAST_NEIGHBOURS, MOST_NEIGHBOURS = 5_000_000, 50, 300
"""A group can be a few times as large as the number of neighbours."""
UNIT = 1024
"""Closeness is kept in whole numbers."""
JUDGED_IMAGES = 4000


@dataclass(frozen=True)
class _Neighbours:
    rows: np.ndarray
    """(images, neighbours), best first."""
    scores: np.ndarray
    threshold: float

    def closeness(self) -> sparse.csr_array:
        """The log of how many times earlier than last each is for the other, in the mean."""
        images, count = self.rows.shape
        by_rank = np.rint(UNIT / 2 * np.log((count + 2) / np.arange(2, count + 2)))
        starts = np.arange(0, self.rows.size + 1, count, dtype=np.int32)
        parts = np.tile(by_rank.astype(np.float32), images), self.rows.flatten(), starts
        one_way = sparse.csr_array(parts, shape=(images, images))
        return one_way + one_way.T

    def best_level(self, merges: Merges, levels: np.ndarray) -> float:
        """The cut that agrees best with the scores. Of equals, the middle one."""
        judged = slice(None, None, -(-len(self.rows) // JUDGED_IMAGES))
        margins = np.maximum(self.scores[judged] - self.threshold, 0)
        cubes = margins**3

        def merit(level: float) -> float:
            """The product of two correlations of "in one group" with a score's margin.

            Alone, the margin would join look-alikes, and its cube would split an individual.
            """
            groups = merges.cut(level)
            inside = groups[self.rows[judged]] == groups[judged, None]
            pairs = max(np.sum(np.bincount(groups)[groups[judged]] - 1), 1)
            return float(margins[inside].sum() * cubes[inside].sum() / pairs)

        merits = np.array([merit(level) for level in levels])
        best = np.flatnonzero(merits == merits.max())
        return float(levels[best[len(best) // 2]])

    def held_together(self, groups: np.ndarray) -> np.ndarray:
        """Split where no score supports a group: even a lone image has a nearest neighbour."""
        inside = groups[self.rows] == groups[:, None]
        a, places = np.nonzero(inside & (self.scores >= self.threshold))
        links = np.ones(len(a), bool), (a, self.rows[a, places])
        graph = sparse.coo_array(links, shape=(len(groups),) * 2)
        return np.asarray(connected_components(graph, directed=False)[1])


def group(
    scorer: Scorer, calibration: Mapping[str, Any], strictness: float = 1
) -> list[np.ndarray]:
    """Rows of the scorer: the largest group first, and in each the most typical image first.

    A `strictness` of 2 cuts where groups are about half as large.
    """
    images = np.arange(len(scorer.embeddings))
    if len(images) == 1:
        return [images]
    most = min(scorer.shortlist or MOST_NEIGHBOURS, len(images) - 1)
    count = min(max(EDGES // len(images), LEAST_NEIGHBOURS), most)
    rows, scores = scorer.best_matches(images, images, count, (images, images))
    near = _Neighbours(rows, scores, calibration["threshold"])
    steps = np.arange(np.log((count + 2) / 2) - 0.01, 0.15, -0.1)
    levels = UNIT * np.concatenate([steps, 0.15 * 0.7 ** np.arange(8)])
    merges = average_linkage(near.closeness(), levels[-1])
    level = near.best_level(merges, levels) + UNIT * np.log(strictness)
    groups = near.held_together(merges.cut(max(level, levels[-1])))
    support = np.sum((near.scores - near.scores.min()) * (groups[near.rows] == groups[:, None]), 1)
    order = np.lexsort((-support, groups, -np.bincount(groups)[groups]))
    return np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
