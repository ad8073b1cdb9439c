"""The rows that a command's files, folders and lists stand for."""

import os
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from pairsight.data import images
from pairsight.data.lists import BOX, IMAGE, Lists, image_columns, read_table
from pairsight.data.settings import DatasetSettings
from pairsight.data.store.ingest import scan, with_skipped
from pairsight.errors import UserError, listing

ListReader = Callable[[str, DatasetSettings, Lists], pd.DataFrame]

LIST_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
SHOWN_PROBLEMS = 20


def read_image_list(path: str, dataset: DatasetSettings, lists: Lists) -> pd.DataFrame:
    """The images of any task's list, cropped to any boxes. Labels are not needed."""
    return read_table(path, [IMAGE, BOX], dataset, lists)


def _rows(path: str, dataset: DatasetSettings, read_list: ListReader, lists: Lists) -> pd.DataFrame:
    if not os.path.exists(path):
        raise UserError(f"{path}: no such file or folder. Check the path.")
    if os.path.isdir(path):
        if not (found := images.walk_images(path)[0]):
            raise UserError(f"{path} holds no {images.FORMAT_NAMES} image. Check the path.")
    elif path.lower().endswith(LIST_SUFFIXES) or not images.is_image(path):
        return read_list(path, dataset, lists)
    else:
        found = [path]
        if dataset.on_bad_rows == "stop":
            images.load(path)  # Its message suits a file better than one about rows.
    return pd.DataFrame({"file": path, "row": 0, "image": pd.Series(found, dtype=object)})


def gather(
    paths: Sequence[str], dataset: DatasetSettings, read_list: ListReader
) -> tuple[pd.DataFrame, list[str]]:
    """A frame of `image`, or of `image_a` and `image_b`, in the order given; and warnings.

    Every image has been decoded once, so a bad one stops the command before the model loads.
    """
    lists = Lists()
    frames = [_rows(os.path.expanduser(path), dataset, read_list, lists) for path in paths]
    for path, frame in zip(paths, frames, strict=True):
        if image_columns(frame) != image_columns(frames[0]):
            raise UserError(
                f"Of {paths[0]} and {path}, one gives pairs and the other single images. "
                "Run the command once for each kind."
            )
    lists.frames["input"] = pd.concat(frames, ignore_index=True)
    scanned = scan(lists)
    rows, names = scanned.frames["input"], np.array(scanned.names, dtype=object)
    if scanned.problems and (dataset.on_bad_rows == "stop" or rows.empty):
        remedy = "Mend these, or add `--set on_bad_rows=skip` to leave them out."
        if any("no such file" in problem.cause for problem in scanned.problems):
            remedy += " A list's image paths start at its folder, unless `--root` names another."
        lines = listing(scanned.problems, SHOWN_PROBLEMS)
        raise UserError(f"Some inputs cannot be used:\n{lines}\n{remedy}")
    named = {column: names[rows[column].to_numpy()] for column in image_columns(rows)}
    return pd.DataFrame(named, dtype=object), with_skipped(lists.warnings, scanned)
