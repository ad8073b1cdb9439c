"""What can be said of a picture without a model, in a few hundred bytes."""

import hashlib
import zlib

import numpy as np

from pairsight.data import images
from pairsight.data.capture import capture_of, capture_of_file
from pairsight.data.neighbours import nearest
from pairsight.data.references import frame_number, is_box, source_file, without_box

SIDE = 16
PICTURE = np.dtype(
    [("content", "<i8"), ("thumbnail", "u1", (SIDE, SIDE, 3)), ("time", "<f8"), ("camera", "<u4")]
)
"""`content` is a digest of the pixels. `time` is NaN if the photo has none."""
SIGNATURE = np.dtype([("content", "<i8"), ("bits", "u1", SIDE * SIDE // 8), ("colour", "u1", 3)])
"""Enough to know a picture again, even resized or saved anew, but not to show it."""
MOST_BITS, MOST_LEVELS = 20, 6
"""By which the signatures of one picture differ. Two photos of one individual differ by 100."""


def content_of(pixels: np.ndarray) -> int:
    digest = hashlib.sha1(np.ascontiguousarray(pixels).data, usedforsecurity=False).digest()
    return int.from_bytes(digest[:8], signed=True)


def picture_of(reference: str, content: bytes, pixels: np.ndarray) -> np.ndarray:
    """A single `PICTURE`, from the image's file and its decoded pixels."""
    import cv2  # Here, so that reading a list does not load OpenCV.

    if frame_number(reference) is not None:
        capture = capture_of_file(source_file(reference))
    else:
        capture = capture_of(
            images.read_source(without_box(reference)) if is_box(reference) else content
        )
    thumbnail = cv2.resize(pixels, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    time, camera = capture[:2]
    values = content_of(pixels), thumbnail, time
    return np.array((*values, zlib.crc32(camera.encode("utf-8", "replace"))), PICTURE)


def signatures(pictures: np.ndarray) -> np.ndarray:
    """The bits are the signs of the grey thumbnail's cosine transform."""
    waves = np.cos(np.pi / SIDE * np.outer(np.arange(SIDE), np.arange(SIDE) + 0.5))
    found = np.empty(len(pictures), SIGNATURE)
    grey = pictures["thumbnail"].sum(axis=3, dtype=np.float32)
    found["bits"] = np.packbits((waves @ grey @ waves.T > 1e-3).reshape(-1, SIDE * SIDE), axis=1)
    found["content"], found["colour"] = pictures["content"], pictures["thumbnail"].mean(axis=(1, 2))
    return found


def find(wanted: np.ndarray, known: np.ndarray, labels: np.ndarray | None = None) -> np.ndarray:
    """For each `wanted` signature, the row among `known` of the same picture, or -1.

    With `labels`, the two are one list, and only a row with another label counts.
    """
    if not len(wanted) or not len(known):
        return np.full(len(wanted), -1)
    asked, stored = (np.unpackbits(s["bits"], axis=1) * np.float32(2) - 1 for s in (wanted, known))
    rows, products = nearest(asked, stored, 4, None if labels is None else (labels, labels))
    shifts = np.abs(known["colour"][rows].astype(int) - wanted["colour"][:, None]).max(axis=2)
    equal = (known["content"][rows] == wanted["content"][:, None]) & np.isfinite(products)
    merit = 2 * equal + ((products >= SIDE * SIDE - 2 * MOST_BITS) & (shifts <= MOST_LEVELS))
    return np.where(merit.any(axis=1), rows[np.arange(len(rows)), merit.argmax(axis=1)], -1)
