"""The shapes of the images that a model knows, by which a whole frame stands out."""

from collections import Counter

import numpy as np

from pairsight.files import Json

CAMERA_RATIOS = np.array([5 / 4, 4 / 3, 3 / 2, 16 / 10, 16 / 9])
LEAST_FRAME_SIDE, ALIKE = 480, 3
"""So many images of exactly one size were not cropped one by one."""
ROOM, UNKNOWN_ROOM = 1.2, 1.6


def _of_a_camera(sizes: np.ndarray) -> np.ndarray:
    ratios = sizes.max(axis=1) / sizes.min(axis=1)
    usual = (np.abs(ratios[:, None] / CAMERA_RATIOS - 1) < 0.004).any(axis=1)
    counts = Counter(map(tuple, sizes.tolist()))
    alike = np.array(
        [counts[own] >= max(ALIKE, len(sizes) / 50) for own in map(tuple, sizes.tolist())]
    )
    large = (sizes.max(axis=1) >= LEAST_FRAME_SIDE) & (ratios < 2.5)
    return np.asarray(large & ((usual & ~(sizes % 4).any(axis=1)) | alike))


def shapes_of(sizes: np.ndarray) -> Json:
    """From heights and widths: the usual range of their ratio, and whether they were cropped."""
    low, high = np.quantile(sizes[:, 0] / sizes[:, 1], [0.01, 0.99]).tolist()
    varied = len(np.unique(sizes, axis=0)) > len(sizes) / 4
    return {
        "ratios": [low / ROOM, high * ROOM],
        "cropped": bool(varied and _of_a_camera(sizes).mean() < 0.2),
    }


def guessed_shapes(size: tuple[int, int], boxes: bool) -> Json:
    """For a model that has no record of them, from its input."""
    ratio = size[0] / size[1]
    return {"ratios": [ratio / UNKNOWN_ROOM, ratio * UNKNOWN_ROOM], "cropped": boxes}


def like_frames(sizes: np.ndarray, shapes: Json) -> np.ndarray:
    """Which of these heights and widths suit a camera better than they suit `shapes`."""
    (low, high), ratios = shapes["ratios"], sizes[:, 0] / sizes[:, 1]
    other = (ratios < low) | (ratios > high)
    wide = (sizes.max(axis=1) >= LEAST_FRAME_SIDE) & (np.abs(np.log(ratios)) < np.log(2.5))
    return np.asarray((other & wide) | (shapes["cropped"] & _of_a_camera(sizes)))


def is_telling(shapes: Json) -> bool:
    """Square images may be crops that were resized, or whole photos of products."""
    return bool(shapes["cropped"] or not shapes["ratios"][0] < 1 < shapes["ratios"][1])
