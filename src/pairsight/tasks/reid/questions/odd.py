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

OUTLYING = 4
"""In robust standard deviations."""


def odd_ones(model: Model[RunSettings], embeddings: np.ndarray) -> np.ndarray:
    """Which are far more like the heaps than the others are, and half as like as another heap."""
    heaps = model.collect("embed", Photos(heap), range(HEAPS))["embedding"]
    likeness, among = embeddings @ heaps.mean(axis=0), np.median(heaps @ heaps.T)
    usual, least = np.median(likeness), max(0.03, 0.25 / len(likeness) ** 0.5)
    spread = max(robust_deviation(likeness), least)
    return np.asarray(likeness > max(usual + OUTLYING * spread, (usual + among) / 2))
