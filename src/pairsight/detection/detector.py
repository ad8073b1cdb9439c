"""Any detector's boxes: without doubles, and kept in the feature cache."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

import numpy as np

from pairsight.core import feature_cache
from pairsight.data.pictures import content_of

MOST_BOXES, MOST_OVERLAP = 100, 0.6


class Found(NamedTuple):
    corners: np.ndarray
    """(boxes, 4): left, top, right and bottom, as shares of the picture's sides."""
    confidences: np.ndarray


class Detector(Protocol):
    key: object
    side: int
    """No picture needs to be larger."""

    @property
    def least(self) -> Mapping[str, float]:
        """For each kind, the confidence from which a box counts."""

    def __call__(self, pixels: np.ndarray, kind: str) -> Found: ...


def from_centres(boxes: np.ndarray) -> np.ndarray:
    return np.hstack([boxes[:, :2] - boxes[:, 2:4] / 2, boxes[:, :2] + boxes[:, 2:4] / 2])


def areas(corners: np.ndarray) -> np.ndarray:
    return np.asarray((corners[..., 2:] - corners[..., :2]).clip(0).prod(axis=-1))


def shared_areas(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    starts, ends = np.maximum(a[:, None, :2], b[:, :2]), np.minimum(a[:, None, 2:], b[:, 2:])
    return areas(np.concatenate([starts, ends], -1))


def overlaps(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(a, b): intersection over union."""
    shared = shared_areas(a, b)
    return np.asarray(shared / (areas(a)[:, None] + areas(b) - shared + 1e-12))


def _without_doubles(found: Found, least: float) -> Found:
    order = np.argsort(-found.confidences, kind="stable")
    order, kept = order[found.confidences[order] >= least], list[int]()
    corners = found.corners.clip(0, 1)
    while len(order) and len(kept) < MOST_BOXES:
        kept.append(order[0])
        order = order[1:][overlaps(corners[order[:1]], corners[order[1:]])[0] < MOST_OVERLAP]
    return Found(corners[kept], found.confidences[kept])


class Finder:
    def __init__(self, detector: Detector, kind: str, least: float | None = None) -> None:
        self.detector, self.kind = detector, kind
        self.least = detector.least[kind] if least is None else least
        self.shelf = feature_cache.shelf(["boxes", detector.key, kind, self.least])

    def __call__(self, pixels: np.ndarray) -> Found:
        if not (kept := self.shelf.get(content := content_of(pixels))):
            found = _without_doubles(self.detector(pixels, self.kind), self.least)
            kept = {"rows": np.zeros((MOST_BOXES, 5), np.float32)}
            kept["rows"][: len(found.corners)] = np.column_stack(found)
            self.shelf.put(content, kept)
        rows = kept["rows"][areas(kept["rows"][:, :4]) > 0]
        return Found(rows[:, :4], rows[:, 4])

    def close(self) -> None:
        self.shelf.flush()
