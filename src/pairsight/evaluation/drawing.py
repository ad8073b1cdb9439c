"""Small pictures for reports and TensorBoard, as RGB uint8 arrays."""

from collections.abc import Sequence

import cv2
import numpy as np

Colour = tuple[int, int, int]

# Blue and orange stay apart for colour-blind readers.
RIGHT: Colour = (0, 114, 178)
WRONG: Colour = (230, 110, 0)
NEUTRAL: Colour = (90, 90, 90)


def thumbnail(image: np.ndarray, height: int = 96, widest: float = 2) -> np.ndarray:
    width = round(height * float(np.clip(image.shape[1] / image.shape[0], 0.25, widest)))
    method = cv2.INTER_AREA if height < image.shape[0] else cv2.INTER_LINEAR
    return cv2.resize(image, (width, height), interpolation=method)


def framed(image: np.ndarray, colour: Colour, thickness: int = 3) -> np.ndarray:
    return cv2.copyMakeBorder(image, *[thickness] * 4, cv2.BORDER_CONSTANT, value=colour)


def side_by_side(images: Sequence[np.ndarray], gap: int = 3) -> np.ndarray:
    """The images must be equally high."""
    spaced = [np.pad(image, [(0, 0), (0, gap), (0, 0)], constant_values=255) for image in images]
    return np.concatenate(spaced, axis=1)[:, : -gap or None]


def heat_overlay(image: np.ndarray, heat: np.ndarray) -> np.ndarray:
    """The image in grey under `heat`, whose lowest value is dark and whose highest is yellow."""
    scaled = (heat - heat.min()) / max(float(np.ptp(heat)), 1e-12)
    smooth = cv2.resize(
        scaled.astype(np.float32), image.shape[1::-1], interpolation=cv2.INTER_CUBIC
    )
    colours = cv2.applyColorMap((smooth.clip(0, 1) * 255).astype(np.uint8), cv2.COLORMAP_INFERNO)
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)[..., None]
    return np.asarray(0.5 * grey + 0.5 * colours[..., ::-1]).astype(np.uint8)
