"""The original script's ICDAR TFRecords, whose coordinates are fractions of the image."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from pairsight.data.legacy import walk_records
from pairsight.errors import Problem, UserError
from pairsight.tasks.text.icdar import DONT_CARE
from pairsight.tasks.text.textfiles import image_name
from pairsight.tasks.text.words import Words

IMAGE, NAME, BOX = "image/encoded", "image/filename", "image/object/bbox/"
CORNERS = [f"{axis}{corner}" for corner in "1234" for axis in "xy"]
IGNORE_MARKS = {"label": -1, "ignored": 1, "label_text": DONT_CARE.encode()}
# Corners may overhang the image a little; far larger values are pixels.
LARGEST_FRACTION = 4


def _words(features: Mapping[str, list]) -> Words:
    """Raises ValueError with the cause."""
    lists = {key: features.get(BOX + key, []) for key in CORNERS}
    lists |= {
        key: features[BOX + key] for key in (*IGNORE_MARKS, "xmin") if features.get(BOX + key)
    }
    if len({len(values) for values in lists.values()}) > 1:
        lengths = ", ".join(f"{key} {len(values)}" for key, values in lists.items())
        raise ValueError(f"the box lists differ in length ({lengths})")
    corners = np.array([lists[key] for key in CORNERS], float).T.reshape(-1, 4, 2)
    if not (np.abs(corners) <= LARGEST_FRACTION).all():
        raise ValueError("the corners are not fractions of the width and height")
    ignored = np.zeros(len(corners), bool)
    for key in IGNORE_MARKS.keys() & lists.keys():
        ignored |= np.array([value == IGNORE_MARKS[key] for value in lists[key]])
    return Words(corners, ignored)


def read_records(files: Iterable[str], problems: list[Problem]) -> list[tuple[Any, ...]]:
    """(file, row, image, name, words) for each good record."""
    rows: list[tuple[Any, ...]] = []
    for record in walk_records(files):
        features = record.features
        if not rows and not any(key.startswith(BOX) or key == "image/shape" for key in features):
            raise UserError(
                f"{record.file} holds {', '.join(sorted(features)) or 'no features'}, but ICDAR "
                f"records hold {IMAGE} and {BOX}x1 to y4. Check the dataset's `task`."
            )
        try:
            if not record.content(IMAGE):
                raise ValueError(f"the record lacks {IMAGE}")
            words = _words(features)
        except ValueError as error:
            problems.append(Problem(record.file, record.row, f"{error}: write the record again"))
            continue
        name = image_name(record.content(NAME).decode(errors="replace")) or f"img_{len(rows) + 1}"
        rows.append((record.file, record.row, record.reference(IMAGE), name, words))
    return rows
