"""The rows that a command's files, folders and lists stand for."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pairsight.data import images
from pairsight.data.ingest import scan
from pairsight.data.lists import Lists, image_columns
from pairsight.data.tables import IMAGE_NAMES, Role, read_table
from pairsight.errors import Problem, UserError

ListReader = Callable[[str, Any, Lists], pd.DataFrame]

IMAGE = Role("image", IMAGE_NAMES, "image")
LIST_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
SHOWN_PROBLEMS = 20


def read_image_list(path: str, dataset: Any, lists: Lists) -> pd.DataFrame:
    """The image column of any task's list. Labels are not needed."""
    table = read_table(path, [IMAGE], dataset)
    table.report_to(lists)
    return table.frame


def _is_image(path: str) -> bool:
    if images.has_image_suffix(path) or path.lower().endswith(LIST_SUFFIXES):
        return images.has_image_suffix(path)
    with open(path, "rb") as stream:
        try:
            return bool(images.image_format(stream.read(32)))
        except images.ImageError:
            return False


def _rows(path: str, dataset: Any, read_list: ListReader, lists: Lists) -> pd.DataFrame:
    if not os.path.exists(path):
        raise UserError(f"{path}: no such file or folder. Check the path.")
    if os.path.isdir(path):
        if not (found := images.walk_images(path)[0]):
            raise UserError(f"{path} holds no {images.FORMAT_NAMES} image. Check the path.")
        return pd.DataFrame({"file": path, "row": 0, "image": pd.Series(found, dtype=object)})
    if _is_image(path):
        if dataset.on_bad_rows == "stop":
            images.load(path)  # Its message suits a file better than one about rows.
        return pd.DataFrame({"file": path, "row": 0, "image": pd.Series([path], dtype=object)})
    return read_list(path, dataset, lists)


def _bad_rows(problems: list[Problem]) -> UserError:
    lines = [f"  {problem}" for problem in problems[:SHOWN_PROBLEMS]]
    lines += [f"  ... and {len(problems) - len(lines):,} more"] * (len(problems) > len(lines))
    remedy = "Mend these, or add `--set on_bad_rows=skip` to leave them out."
    if any(problem.cause.endswith("no such file") for problem in problems):
        remedy += " A list's image paths start at its folder, unless `--root` names another."
    return UserError("\n".join(["Some inputs cannot be used:", *lines, remedy]))


def gather(
    paths: Sequence[str], dataset: Any, read_list: ListReader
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
        raise _bad_rows(scanned.problems)
    named = {column: names[rows[column].to_numpy()] for column in image_columns(rows)}
    warnings = lists.warnings + [f"Skipped {problem}" for problem in scanned.problems]
    return pd.DataFrame(named, dtype=object), warnings
