"""CUHK03 as `data/campair_N/NN_PPPP_II.jpg`, with the 20 splits of `exp_set/`."""

import os
import re
from collections import defaultdict
from pathlib import Path

import pandas as pd

from pairsight.data.images import walk_images
from pairsight.data.lists import Lists, open_table
from pairsight.data.settings import DatasetSettings
from pairsight.errors import Problem, UserError
from pairsight.tasks.reid.data.settings import ReidDataset

_NAME = re.compile(r"(\d\d)_(\d{4})_(\d\d)\.\w+")
_SHOTS_PER_CAMERA = 5

Shots = dict[tuple[int, int], list[tuple[str, str]]]


def is_layout(folder: str) -> bool:
    return any(os.path.isdir(os.path.join(folder, part, "campair_1")) for part in ("data", ""))


def read(folder: str, dataset: ReidDataset, lists: Lists) -> dict[str, pd.DataFrame]:
    """The `train` and `test` frames of the chosen split, but not one that `dataset` overrides."""
    nested = os.path.isdir(os.path.join(folder, "data", "campair_1"))
    root = folder if nested or Path(folder, "exp_set").is_dir() else os.path.join(folder, "..")
    images, listed = walk_images(os.path.join(folder, "data") if nested else folder)
    lists.watched += listed
    shots: Shots = defaultdict(list)
    for image in images:
        if name := _NAME.fullmatch(os.path.basename(image)):
            camera = "1" if int(name[3]) <= _SHOTS_PER_CAMERA else "2"
            shots[int(name[1]), int(name[2])].append((image, camera))

    frames = {}
    for split in ("train",) if dataset.test else ("train", "test"):
        file = Path(root, "exp_set", f"set{dataset.cuhk03_split:02d}_{split}_noval.txt")
        frames[split] = _read_split(os.path.normpath(file), shots, lists)
    if "test" in frames:
        train, test = (frames[split]["identity"].nunique() for split in ("train", "test"))
        lists.meta["protocol"] = "cuhk03"
        lists.meta["split"] = (
            f"CUHK03 split {dataset.cuhk03_split} of 20: "
            f"{train:,} training and {test:,} test identities"
        )
    return frames


def _read_split(file: str, shots: Shots, lists: Lists) -> pd.DataFrame:
    if not os.path.isfile(file):
        raise UserError(
            f"{file} is missing, and CUHK03's splits come from it. Restore it, or choose another "
            "`cuhk03_split`."
        )
    # The dataset's `separator` and the like describe the user's own lists, not this file.
    table, rows = open_table(file, DatasetSettings(train=file), lists), []
    for line, row in table.rows():
        cells = [cell for cell in row if cell]
        if len(cells) != 2 or not all(re.fullmatch(r"\d{1,9}", cell) for cell in cells):
            lists.problems.append(Problem(file, line, "not `camera pair,person`: correct the row"))
            continue
        pair, person = map(int, cells)
        if (pair, person) not in shots:
            cause = f"campair_{pair} has no image {pair:02d}_{person:04d}_*: restore the images"
            lists.problems.append(Problem(file, line, cause))
        for image, camera in shots.get((pair, person), ()):
            rows.append((file, line, image, f"{pair:02d}_{person:04d}", camera))
    return pd.DataFrame(rows, columns=["file", "row", "image", "identity", "camera"])
