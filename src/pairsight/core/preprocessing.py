"""From a decoded image to a network's input. It is data, so that an export can repeat it."""

from dataclasses import dataclass

import numpy as np

from pairsight.data.augment import resize
from pairsight.data.shrinking import shrunk


@dataclass(frozen=True)
class Preprocessing:
    image_size: tuple[int, int]
    central_fraction: float = 1.0
    max_side: int | None = None
    """That of the training dataset."""

    def __call__(self, image: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
        """The central window, or a random one if `rng` is given, at the network's size."""
        image = shrunk(image, self.max_side)
        sides = np.array(image.shape[:2])
        # Rounded as tf.image.central_crop does, so that the window is exactly central.
        margins = ((sides - sides * self.central_fraction) / 2).astype(int)
        top, left = margins if rng is None else rng.integers(2 * margins + 1)
        height, width = sides - 2 * margins
        return resize(image[top : top + height, left : left + width], self.image_size)
