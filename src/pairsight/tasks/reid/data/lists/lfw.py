"""LFW's `pairs.txt`: `name 1 4` is a matching pair and `name 1 other 4` a mismatched one."""

import os
import re

import numpy as np
import pandas as pd

from pairsight.data.images import has_image_suffix
from pairsight.data.lists import Lists, Table
from pairsight.data.lists.paths import image_base, resolve_paths
from pairsight.errors import Problem
from pairsight.tasks.reid.data.settings import ReidDataset

_IMAGE_FOLDERS = ("", "lfw", "lfw_funneled", "lfw-deepfunneled")

Shot = tuple[str, int]


def _pair(row: list[str]) -> tuple[Shot, Shot] | None:
    cells = [cell for cell in row if cell]
    if len(cells) == 3:
        cells.insert(2, cells[0])
    if len(cells) != 4 or any(map(has_image_suffix, cells)):
        return None
    if not all(re.fullmatch(r"\d{1,9}", cell) for cell in cells[1::2]):
        return None
    return (cells[0], int(cells[1])), (cells[2], int(cells[3]))


def _is_heading(row: list[str]) -> bool:
    """The counts of folds and pairs, or the header of the CSV edition."""
    cells = [cell for cell in row if cell]
    counts = len(cells) <= 2 and all(cell.isdecimal() for cell in cells)
    return counts or any(cell.lower().startswith("imagenum") for cell in cells)


def is_lfw(table: Table) -> bool:
    pairs = [row for row in table.head if _pair(row)]
    # Rows of three cells alone could also be `image,identity,camera` without suffixes.
    both_kinds = len({sum(map(bool, row)) for row in pairs}) == 2
    return len(pairs) * 2 >= len(table.head) and (both_kinds or _is_heading(table.head[0]))


def read(table: Table, dataset: ReidDataset, lists: Lists) -> pd.DataFrame:
    rows = []
    for line, row in table.rows(slice(int(_is_heading(table.head[0])), None)):
        if (pair := _pair(row)) is None:
            cause = "neither `name 1 2` nor `name 1 other 2`: correct the row"
            lists.problems.append(Problem(table.file, line, cause))
            continue
        stems = [f"{name}/{name}_{number:04d}" for name, number in pair]
        rows.append((table.file, line, *stems, pair[0][0] == pair[1][0]))
    frame = pd.DataFrame(rows, columns=["file", "row", "image_a", "image_b", "label"])
    base, suffix = _find_images(image_base(table.file, dataset), frame["image_a"][:8].tolist())
    for column in ("image_a", "image_b"):
        frame[column] = pd.array(resolve_paths(frame[column] + suffix, base), "str")
    return frame.astype({"label": np.int8})


def _find_images(base: str, stems: list[str]) -> tuple[str, str]:
    """The folder of the people's folders, and the suffix, which aligned copies change."""
    for name in _IMAGE_FOLDERS:
        folder = os.path.normpath(os.path.join(base, name))
        for suffix in (".jpg", ".png"):
            if any(os.path.isfile(os.path.join(folder, stem + suffix)) for stem in stems):
                return folder, suffix
    return base, ".jpg"
