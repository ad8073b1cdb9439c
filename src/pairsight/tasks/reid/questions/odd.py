"""Catalogue photos that show nothing that the model knows.

A model puts all such pictures in one place, so any stranger of that kind would match them. It is
found by showing the model pictures of nothing: heaps of coloured discs, which have the edges and
the sizes of a photo.
"""

import cv2
import numpy as np
from scipy.stats import median_abs_deviation

from pairsight.core.model import Model
from pairsight.core.settings import RunSettings

HEAPS, SIDE, DISCS, COLOURS = 8, 256, 1200, 6
OUTLYING = 4
"""In robust standard deviations."""


def _heap(seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    palette = rng.integers(256, size=(COLOURS, 3))
    colours = palette[rng.integers(COLOURS, size=DISCS)] * rng.uniform(0.3, 1, (DISCS, 1))
    radii, image = 3 / np.sqrt(rng.random(DISCS) + 1e-3), np.full((SIDE, SIDE, 3), palette[0], "u1")
    for centre, radius, colour in zip(
        rng.integers(SIDE, size=(DISCS, 2)), radii, colours, strict=True
    ):
        cv2.circle(image, centre.tolist(), int(radius), colour.tolist(), -1, cv2.LINE_AA)
    return image


def odd_ones(model: Model[RunSettings], embeddings: np.ndarray) -> np.ndarray:
    """Which are far more like the heaps than the others are, and half as like as another heap."""
    heaps = model.collect("embed", _heap, range(HEAPS))["embedding"]
    likeness, among = embeddings @ heaps.mean(axis=0), np.median(heaps @ heaps.T)
    usual, least = np.median(likeness), max(0.03, 0.25 / len(likeness) ** 0.5)
    spread = max(median_abs_deviation(likeness, scale="normal"), least)
    return np.asarray(likeness > max(usual + OUTLYING * spread, (usual + among) / 2))
