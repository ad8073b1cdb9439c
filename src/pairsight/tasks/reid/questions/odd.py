"""Catalogue photos that show nothing that the model knows.

A model puts all such pictures in one place, so any stranger of that kind would match them. It is
found by showing the model pictures of nothing.
"""

import numpy as np

from pairsight.core.model import Model
from pairsight.core.photos import Photos
from pairsight.core.settings import RunSettings
from pairsight.data.heaps import HEAPS, heap
from pairsight.tasks.reid.retrieval.spread import robust_deviation

OUTLYING = 3, 4
"""In robust standard deviations. The first will do for a picture that is all but another heap."""
OF_A_HEAP = 0.85, 0.5
"""For each, the share of the way from the usual likeness to that of another heap."""


def odd_ones(model: Model[RunSettings], embeddings: np.ndarray) -> np.ndarray:
    """Which are far more like the heaps than the others are."""
    heaps = model.collect("embed", Photos(heap), range(HEAPS))["embedding"]
    likeness, among = embeddings @ heaps.mean(axis=0), np.median(heaps @ heaps.T)
    usual, least = np.median(likeness), max(0.03, 0.25 / len(likeness) ** 0.5)
    spread = max(robust_deviation(likeness), least)
    limits = np.maximum(np.multiply(OUTLYING, spread), np.multiply(OF_A_HEAP, among - usual))
    return np.asarray(likeness > usual + limits.min())
