"""What all tools' files come to: a row for each box, or for each picture without one."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

BOX = ("bbox_x", "bbox_y", "bbox_w", "bbox_h")
UNITS = "units"
ANIMAL, PERSON, OTHER, EMPTY, FAILED = "animal", "person", "other", "empty", "failed"
_KINDS = {
    **dict.fromkeys(("person", "people", "human", "humans", "pedestrian", "face"), PERSON),
    **dict.fromkeys(("empty", "blank", "none", "nothing", "no animal", "background"), EMPTY),
    **dict.fromkeys(("vehicle", "car", "truck", "bicycle", "motorcycle", "bus", "outdoor"), OTHER),
    **dict.fromkeys(("accessory", "sports", "kitchen", "food", "furniture", "indoor"), OTHER),
    **dict.fromkeys(("electronic", "appliance"), OTHER),
}

Row = dict[str, Any]
"""`image`, `kind`, and any of `BOX`, `confidence`, `frame`, `cause` and the tool's other keys."""


def in_pixels(rows: pd.DataFrame) -> pd.DataFrame:
    """Small boxes in a corner would otherwise look like percentages."""
    rows.attrs[UNITS] = "pixels"
    return rows


def kind_of(*names: object) -> str:
    """From a category's name, or that of its group. Any other is taken for a species."""
    return next(filter(None, (_KINDS.get(str(name).casefold()) for name in names if name)), ANIMAL)


def boxed(numbers: Any) -> Row:
    """From left, top, width and height."""
    if numbers and not (isinstance(numbers, list | tuple) and len(numbers) == len(BOX)):
        raise ValueError(f"the box {str(numbers)[:60]} is not four numbers")
    return dict(zip(BOX, numbers or (), strict=False))


def scalars(entry: Row, *left_out: str) -> Row:
    return {k: v for k, v in entry.items() if k not in left_out and not isinstance(v, list | dict)}


def frame_of(rows: Iterable[Row]) -> pd.DataFrame:
    """Numbered from 1. Whole numbers stay whole beside gaps."""
    found = pd.DataFrame(list(rows), dtype=object)
    return found.set_axis(found.index + 1)
