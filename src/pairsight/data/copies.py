"""Near copies: one picture saved again, resized, trimmed, mirrored or brightened.

Thumbnails propose a pair. It counts only if its fine detail agrees everywhere once the two are
aligned, which two photos of one individual do not achieve.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from pairsight.data.neighbours import nearest

PIXELS = 64 * 64
LEAST_LIKENESS, NEIGHBOURS = 0.85, 3
"""Of the thumbnails that are proposed."""
MOST_TINT = 8
"""One product photo in two colours shows two products."""
LEAST_AGREEMENT = 0.95
PATCH, MOST_MISMATCH = 9, 1.0
"""No patch may differ by more than the usual detail, as two animals before one trap do."""
GRAIN, LEAST_GRAIN_AGREEMENT = 2.5, 0.3
"""If both have this many grey levels of grain between their edges, it must be the same grain."""
MOST_SHEAR = 0.03
LEAST_OVERLAP = 0.6
PATIENCE = 150
"""Proposals are tried best first, until this many in a row have failed."""
WINDOW = 10_000
"""A larger set is sorted by likeness, and searched in overlapping windows of this many."""


@dataclass(frozen=True)
class Copy:
    image: int
    original: int
    agreement: float


def _standard(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean(axis=-1, keepdims=True)
    return np.asarray(centred / np.linalg.norm(centred, axis=-1, keepdims=True).clip(1e-6))


def _sketches(thumbnails: np.ndarray) -> np.ndarray:
    """Unit vectors that mirroring leaves alone."""
    count, side = thumbnails.shape[:2]
    small = thumbnails.reshape(count, 8, side // 8, 8, -1).mean(axis=(2, 4), dtype=np.float32)
    left, right = small[:, :, :4].reshape(count, -1), small[:, :, :3:-1].reshape(count, -1)
    both = left + right - 2 * small.mean(axis=(1, 2))[:, None]
    return _standard(np.hstack([both, np.abs(left - right)]))


def _proposals(thumbnails: np.ndarray) -> np.ndarray:
    """(pairs, 2), the likeliest first."""
    sketches = _sketches(thumbnails)
    order = np.argsort(sketches @ np.linalg.eigh(sketches.T @ sketches)[1][:, -2], kind="stable")
    pairs, likenesses = [], []
    for start in range(0, max(len(order) - WINDOW // 2, 1), WINDOW // 2):
        own = np.sort(order[start : start + WINDOW])
        rows, cosines = nearest(sketches[own], sketches[own], NEIGHBOURS + 1)
        asked, places = np.nonzero(cosines >= LEAST_LIKENESS)
        pairs.append(np.sort([own[asked], own[rows[asked, places]]], axis=0).T)
        likenesses.append(cosines[asked, places])
    found, firsts = np.unique(np.concatenate(pairs), axis=0, return_index=True)
    found = found[np.argsort(-np.concatenate(likenesses)[firsts], kind="stable")]
    tints = thumbnails.mean(axis=(1, 2), dtype=np.float32)
    a, b = (tints - tints.mean(axis=1, keepdims=True))[found.T]
    grey = ~(np.abs(a).max(axis=1) > 0.1) | ~(np.abs(b).max(axis=1) > 0.1)
    alike = grey | (np.abs(a - b).max(axis=1) <= MOST_TINT)
    return np.asarray(found[alike & (found[:, 0] != found[:, 1])])


def outline(image: np.ndarray) -> np.ndarray:
    """All that `agreement` needs of an RGB image: a small grey one."""
    scale = min(1, (PIXELS / (image.shape[0] * image.shape[1])) ** 0.5)
    size = [max(8, round(side * scale)) for side in image.shape[1::-1]]
    small = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY))


def _detail(grey: np.ndarray, shared: np.ndarray) -> np.ndarray:
    detail = cv2.GaussianBlur(grey, (0, 0), 0.7) - cv2.GaussianBlur(grey, (0, 0), 2)
    return np.asarray(shared * (detail - detail[shared].mean()) / (detail[shared].std() + 1e-6))


def _other_grain(a: np.ndarray, b: np.ndarray, shared: np.ndarray) -> bool:
    """Two pictures of one bold shape agree in nearly all their detail."""
    smooth = cv2.GaussianBlur(a + b, (0, 0), 1)
    edges = cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
    calm = shared & (edges <= np.quantile(edges[shared], 0.3))
    first, second = ((grey - cv2.GaussianBlur(grey, (0, 0), 1))[calm] for grey in (a, b))
    grainy = min(first.std(), second.std()) > GRAIN
    return bool(grainy and np.corrcoef(first, second)[0, 1] < LEAST_GRAIN_AGREEMENT)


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
    first, second = _detail(a, shared), _detail(moved, shared)
    if cv2.blur((first - second) ** 2, (PATCH, PATCH)).max() > MOST_MISMATCH:
        return 0.0
    found = float((first * second)[shared].mean())
    return 0.0 if found >= LEAST_AGREEMENT and _other_grain(a, moved, shared) else found


def agreement(a: np.ndarray, b: np.ndarray) -> float:
    """The correlation of two outlines' fine detail, at the best shift, scale and mirroring."""
    a, b = sorted((a, b), key=np.size)
    first = a.astype(np.float32)
    second = cv2.resize(b.astype(np.float32), a.shape[::-1], interpolation=cv2.INTER_AREA)
    return max(_aligned_agreement(first, other.copy()) for other in (second, second[:, ::-1]))


def near_copies(pictures: np.ndarray, outline_of: Callable[[int], np.ndarray]) -> Iterator[Copy]:
    """Pairs that join each set of copies among these `PICTURE`s. Equal pixels have agreement 1."""
    _, firsts, places = np.unique(pictures["content"], return_index=True, return_inverse=True)
    for image in np.flatnonzero(firsts[places] != np.arange(len(pictures))).tolist():
        yield Copy(image, int(firsts[places[image]]), 1.0)
    if len(firsts := np.sort(firsts)) < 2:
        return
    sets, failures, load = DisjointSet(firsts.tolist()), 0, lru_cache(1024)(outline_of)
    for original, image in firsts[_proposals(pictures["thumbnail"][firsts])].tolist():
        if sets.connected(original, image):
            continue
        if (found := agreement(load(image), load(original))) >= LEAST_AGREEMENT:
            sets.merge(original, image)
            failures = 0
            yield Copy(image, original, found)
        elif (failures := failures + 1) == PATIENCE:
            return


def originals(pictures: np.ndarray, outline_of: Callable[[int], np.ndarray]) -> np.ndarray:
    """For each picture, the first of those that it is a copy of, or else itself."""
    found, sets = np.arange(len(pictures)), DisjointSet()
    for copy in near_copies(pictures, outline_of):
        sets.add(copy.image)
        sets.add(copy.original)
        sets.merge(copy.image, copy.original)
    for members in sets.subsets():
        found[list(members)] = min(members)
    return found
