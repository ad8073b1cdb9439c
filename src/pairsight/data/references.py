"""The names of images: a path, which may go on to a record, a frame or a box in that file."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

EMBEDDED = re.compile(r"#(\d+):(\d+)\Z")
_FRAME = re.compile(r"#frame=(\d{1,9})\Z")
_BOX = re.compile(r"#xywh=(percent:)?(-?[\d.]+),(-?[\d.]+),([\d.]+),([\d.]+)\Z")
LEAST_SIDE = 8
"""In pixels, of a box that is found or drawn."""


def embedded_reference(file: str | Path, offset: int, length: int) -> str:
    """The reference to an image that lies inside another file."""
    return f"{file}#{offset}:{length}"


def box_reference(path: str, corners: Sequence[float], fractions: bool) -> str:
    """The reference to a box in an image, as a media fragment: `a.jpg#xywh=4,8,30,60`."""
    left, top, right, bottom = (value * (100 if fractions else 1) for value in corners)
    numbers = (f"{v:.4f}".rstrip("0").rstrip(".") for v in (left, top, right - left, bottom - top))
    return f"{path}#xywh={'percent:' * fractions}{','.join(numbers)}"


def is_box(reference: str) -> bool:
    return bool(_BOX.search(reference))


def without_box(reference: str) -> str:
    return _BOX.sub("", reference)


def frame_reference(clip: str, number: int) -> str:
    """The reference to a frame of a clip, from 0. A box may follow it."""
    return f"{clip}#frame={number}"


def frame_number(reference: str) -> int | None:
    found = _FRAME.search(without_box(reference))
    return int(found[1]) if found else None


def source_file(reference: str) -> str:
    """The file on disk behind a reference."""
    whole = without_box(reference)
    part = EMBEDDED.search(whole) or _FRAME.search(whole)
    return whole[: part.start()] if part else whole


def corners(reference: str, size: Sequence[int]) -> list[int] | None:
    """Of a reference's box in an image of this width and height: left, top, right and bottom."""
    if not (box := _BOX.search(reference)):
        return None
    scale = np.divide(size, 100) if box[1] else 1
    origin, extent = np.array(box.groups()[1:], float).reshape(2, 2) * scale
    found = np.floor(np.array([origin, origin + extent]) + 0.5).clip(0, size)
    return [int(value) for value in found.ravel()]
