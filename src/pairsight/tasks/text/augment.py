"""Training-time changes to an image, which its words follow."""

import numpy as np

from pairsight.data.augment import random_colour, resize
from pairsight.tasks.text.settings import TextRun
from pairsight.tasks.text.words import Words, rectangle_sides

CROP_TRIES = 200
# Shares of a word's enclosing box: a crop must show this much of some word, and ...
LEAST_COVERED = 0.1
# ... a word of which it shows less than this is ignored.
LEAST_VISIBLE = 0.2


def _visible(corners: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """(windows, words): the share of each enclosing box in each (left, top, right, bottom)."""
    low, high = corners.min(axis=1), corners.max(axis=1)
    sides = np.minimum(high, windows[:, None, 2:]) - np.maximum(low, windows[:, None, :2])
    return np.asarray(sides.clip(0).prod(axis=2) / np.maximum((high - low).prod(axis=1), 1e-9))


def _window(
    size: np.ndarray, corners: np.ndarray, settings: TextRun, rng: np.random.Generator
) -> np.ndarray:
    """(left, top, right, bottom) within `size`, which is (width, height)."""
    areas = rng.uniform(*settings.crop_area, CROP_TRIES) * size.prod()
    aspects = rng.uniform(*settings.crop_aspect, CROP_TRIES)
    sides = np.rint(np.sqrt([areas * aspects, areas / aspects])).T
    sides = sides[((sides >= 1) & (sides <= size)).all(axis=1)]
    starts = np.floor(rng.random(sides.shape) * (size - sides + 1))
    windows = np.hstack([starts, starts + sides]).astype(int)
    if len(corners):
        windows = windows[_visible(corners, windows).max(axis=1) >= LEAST_COVERED]
    return windows[0] if len(windows) else np.array([0, 0, *size])


def augment(
    image: np.ndarray, words: Words, settings: TextRun, rng: np.random.Generator
) -> tuple[np.ndarray, Words]:
    """An image of `settings.image_size`, and its words."""
    turns = int(rng.integers(4)) if rng.random() < settings.rotate else 0
    window = _window(np.array(image.shape[1::-1]), words.corners, settings, rng)
    left, top, right, bottom = window
    # Turning comes last, when the image is smallest.
    height, width = settings.image_size[::-1] if turns % 2 else settings.image_size
    image = resize(image[top:bottom, left:right], (height, width))
    corners = (words.corners - (left, top)) * (width / (right - left), height / (bottom - top))
    for _ in range(turns):
        corners = np.stack([corners[..., 1], image.shape[1] - corners[..., 0]], axis=-1)
        image = np.rot90(image)
    image = np.ascontiguousarray(image)
    cut = _visible(words.corners, window[None])[0] < LEAST_VISIBLE
    small = rectangle_sides(corners)[:, 0] < settings.min_word_side
    ignored = (words.ignored | cut | small) & (not settings.train_on_ignored)
    return random_colour(image, rng) if settings.colour else image, Words(corners, ignored)
