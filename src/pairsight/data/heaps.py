"""Pictures of nothing: heaps of coloured discs, which have the edges and the sizes of a photo."""

import cv2
import numpy as np

HEAPS, SIDE, DISCS, COLOURS = 8, 256, 1200, 6


def heap(seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    palette = rng.integers(256, size=(COLOURS, 3))
    colours = palette[rng.integers(COLOURS, size=DISCS)] * rng.uniform(0.3, 1, (DISCS, 1))
    radii, image = 3 / np.sqrt(rng.random(DISCS) + 1e-3), np.full((SIDE, SIDE, 3), palette[0], "u1")
    for centre, radius, colour in zip(
        rng.integers(SIDE, size=(DISCS, 2)), radii, colours, strict=True
    ):
        cv2.circle(image, centre.tolist(), int(radius), colour.tolist(), -1, cv2.LINE_AA)
    return image
