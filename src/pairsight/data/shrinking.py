"""`max_side`: the one rule by which ingest and inference shrink a large image."""

import io
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image

from pairsight.data.images import decode

USUAL_SIDE = 640
QUALITY = 90
"""Stored models depend on the whole rule, so neither this nor the filter may change."""
HEADROOM, STEP = 1.2, 64
"""An advised side leaves room for random crops, and is a round number."""
WASTEFUL = 4
"""How many times the advised pixels are worth a warning."""


def shrunk_file(pixels: np.ndarray, max_side: int | None) -> bytes | None:
    """The image as a JPEG whose longer side is `max_side`, or None if it is no larger than that.

    A lossless file would be several times as large, and as slow to decode.
    """
    longer = max(pixels.shape[:2])
    if max_side is None or longer <= max_side:
        return None
    width, height = (max(1, round(side * max_side / longer)) for side in pixels.shape[1::-1])
    small = Image.fromarray(pixels).resize((width, height), Image.Resampling.BICUBIC, None, 2)
    stream = io.BytesIO()
    small.save(stream, "JPEG", quality=QUALITY)
    return stream.getvalue()


def shrunk(pixels: np.ndarray, max_side: int | None) -> np.ndarray:
    """What training would read from the shards. A second call changes nothing."""
    content = shrunk_file(pixels, max_side)
    return pixels if content is None else decode(content)


def decoding_side(keys: Mapping[str, Any]) -> int | None:
    """For `images.decoded`, from a dataset's keys or a model's `meta`."""
    return keys.get("max_side") if keys.get("reduced_decoding") else None


def _needed_side(sizes: np.ndarray, view: tuple[float, float]) -> float:
    """The longer side at which the usual image still has `view` rows and columns."""
    return float(np.median((np.array(view) / sizes).max(axis=1) * sizes.max(axis=1)))


def advised_side(sizes: np.ndarray, view: tuple[float, float] = (0, 0)) -> int:
    """A `max_side` for images of these (height, width), and a network that can use `view`."""
    return max(USUAL_SIDE, STEP * math.ceil(HEADROOM * _needed_side(sizes, view) / STEP))


def side_warnings(
    sizes: np.ndarray, max_side: int | None, view: tuple[float, float] = (0, 0)
) -> list[str]:
    """Whether these images need a `max_side`, or a larger one."""
    advised, longer = advised_side(sizes, view), sizes.max(axis=1)
    if max_side is not None:
        if max_side >= min(_needed_side(sizes, view), np.median(longer)):
            return []
        return [
            f"`max_side: {max_side}` leaves fewer pixels than the network takes. "
            f"Set `max_side: {advised}` on the dataset."
        ]
    pixels = sizes.prod(axis=1, dtype=float)
    excess = pixels.sum() / (pixels * np.minimum(1, advised / longer) ** 2).sum()
    if excess <= WASTEFUL:
        return []
    return [
        f"The images have {pixels.mean() / 1e6:.1f} megapixels on average, and are decoded whole "
        f"at every step. Set `max_side: {advised}` on the dataset to shrink them once, which "
        f"leaves 1/{excess:.0f} of the pixels to store and decode."
    ]
