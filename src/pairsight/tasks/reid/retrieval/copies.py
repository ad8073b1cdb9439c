"""Near copies: one picture saved again, resized, trimmed, mirrored or brightened.

Any vectors may propose a pair. It counts only if its fine detail agrees once the two are aligned,
which two photos of one individual do not achieve.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from pairsight.tasks.reid.retrieval.neighbours import nearest

SKETCH_SIDE = 8
PIXELS = 64 * 64
LEAST_AGREEMENT = 0.95
MOST_SHEAR = 0.03
LEAST_OVERLAP = 0.6
PATIENCE = 150
"""Proposals are tried best first, until this many in a row have failed."""


@dataclass(frozen=True)
class Copy:
    image: int
    original: int
    agreement: float


def _standard(values: np.ndarray) -> np.ndarray:
    centred = values.ravel() - values.mean()
    return np.asarray(centred / max(np.linalg.norm(centred), 1e-6), np.float32)


def _small(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA).astype(np.float32)


def sketch(image: np.ndarray) -> np.ndarray:
    """A unit vector that needs no model, and that mirroring leaves alone."""
    small = _small(image, (SKETCH_SIDE, SKETCH_SIDE))
    left, right = np.split(small, 2, axis=1)
    right = right[:, ::-1]
    both = (left + right - 2 * small.mean()).ravel()
    return _standard(np.concatenate([both, np.abs(left - right).ravel()]))


def _detail(grey: np.ndarray) -> np.ndarray:
    return np.asarray(cv2.GaussianBlur(grey, (0, 0), 0.7) - cv2.GaussianBlur(grey, (0, 0), 2))


def _aligned_agreement(a: np.ndarray, b: np.ndarray) -> float:
    warp, stop = (
        np.eye(2, 3, dtype=np.float32),
        (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 25, 1e-3),
    )
    try:
        for blur in (9, 3):
            warp = cv2.findTransformECC(a, b, warp, cv2.MOTION_AFFINE, stop, None, blur)[1]
    except cv2.error:  # They have too little in common.
        return 0.0
    size, flags = a.shape[::-1], cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    moved = cv2.warpAffine(b, warp, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    shared = cv2.warpAffine(np.ones_like(b), warp, size, flags=flags) > 0.99
    if shared.mean() < LEAST_OVERLAP or max(abs(warp[0, 1]), abs(warp[1, 0])) > MOST_SHEAR:
        return 0.0
    return float(_standard(_detail(a)[shared]) @ _standard(_detail(moved)[shared]))


def agreement(a: np.ndarray, b: np.ndarray) -> float:
    """The correlation of two RGB images' fine detail, at the best shift, scale and mirroring."""
    scale = min(1, (PIXELS / (a.shape[0] * a.shape[1])) ** 0.5)
    width, height = (max(8, round(side * scale)) for side in a.shape[1::-1])
    first, second = (_small(image, (width, height)).mean(axis=2) for image in (a, b))
    return max(_aligned_agreement(first, other.copy()) for other in (second, second[:, ::-1]))


def near_copies(
    load: Callable[[int], np.ndarray],
    images: np.ndarray,
    originals: np.ndarray,
    vectors: np.ndarray,
) -> Iterator[Copy]:
    """Those of `images` that copy one of `originals`. Both index `vectors`, and `load` too."""
    if not len(images) or not len(originals):
        return
    rows, cosines = nearest(vectors[images], vectors[originals], 1)
    failures = 0
    for place in np.argsort(-cosines[:, 0], kind="stable"):
        image, original = int(images[place]), int(originals[rows[place, 0]])
        if (found := agreement(load(image), load(original))) >= LEAST_AGREEMENT:
            failures = 0
            yield Copy(image, original, found)
        elif (failures := failures + 1) == PATIENCE:
            return
