"""The rows that a command's files, folders and lists stand for."""

import os
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from pairsight.data import images
from pairsight.data.clips import has_clip_suffix
from pairsight.data.lists import BOX, IMAGE, Lists, image_columns, read_table
from pairsight.data.lists.folders import pictures_under
from pairsight.data.lists.tools import NothingFound, is_listed_folder
from pairsight.data.references import source_file
from pairsight.data.settings import DatasetSettings
from pairsight.data.store.ingest import Sides, scan, with_skipped
from pairsight.detection.frames import refuse_frames
from pairsight.detection.labelled import with_subjects
from pairsight.detection.shots import boxed, shots_of, without_others
from pairsight.detection.sightings import with_sightings
from pairsight.errors import Problem, UserError, listing
from pairsight.files import Json

Labeller = Callable[[pd.DataFrame, Sequence[str], Lists], pd.DataFrame]
ListReader = Callable[[str, DatasetSettings, Lists], pd.DataFrame]

LIST_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".json")
SHOWN_PROBLEMS, CHECKED_SIDE = 20, 64


def read_image_list(path: str, dataset: DatasetSettings, lists: Lists) -> pd.DataFrame:
    """The images of any task's list, cropped to any boxes. Labels are not needed."""
    columns = {role: name for role, name in dataset.columns.items() if role in ("image", "box")}
    return read_table(path, [IMAGE, BOX], dataset.model_copy(update={"columns": columns}), lists)


def without_split_cautions(cautions: list[str]) -> list[str]:
    """A command reads its list as a dataset's `train`, which is nothing that its user said."""
    return [text for text in dict.fromkeys(cautions) if "is given as `" not in text]


def is_one_image(path: str) -> bool:
    """An image file, a clip or a part of one, and not a folder or a list."""
    if os.path.isdir(path) or path.lower().endswith(LIST_SUFFIXES):
        return False
    return source_file(path) != path or has_clip_suffix(path) or images.is_image(path)


def _rows(path: str, dataset: DatasetSettings, read_list: ListReader, lists: Lists) -> pd.DataFrame:
    if not os.path.exists(source_file(path)):
        raise UserError(f"{path}: no such file or folder. Check the path.")
    if os.path.isdir(path) and not is_listed_folder(path):
        found = pictures_under(path, lists, bool(dataset.find))
    elif not is_one_image(path):
        try:
            return read_list(path, dataset, lists)
        except NothingFound:
            found = []
    else:
        found = [path]
    return pd.DataFrame({"file": path, "row": 0, "image": pd.Series(found, dtype=object)})


def listed(
    paths: Sequence[str], dataset: DatasetSettings, read_list: ListReader, lists: Lists
) -> pd.DataFrame:
    """`file`, `row`, and `image` or `image_a` and `image_b`, in the order given."""
    frames = [_rows(os.path.expanduser(path), dataset, read_list, lists) for path in paths]
    for path, frame in zip(paths, frames, strict=True):
        if image_columns(frame) != image_columns(frames[0]):
            raise UserError(
                f"Of {paths[0]} and {path}, one gives pairs and the other single images. "
                "Run the command once for each kind."
            )
    return pd.concat(frames, ignore_index=True)


def check_rows(
    rows: pd.DataFrame,
    problems: list[Problem],
    dataset: DatasetSettings,
    source: object,
    may_be_empty: bool = False,
) -> None:
    """Refuse bad rows unless the dataset skips them, and inputs that leave no good row."""
    if not problems and rows.empty and not may_be_empty:
        raise UserError(f"{source} is empty: it lists no image. Add some, or give another list.")
    if not problems or not (dataset.on_bad_rows == "stop" or (rows.empty and not may_be_empty)):
        return
    if len(problems) == 1 and is_one_image(file := problems[0].file) and not has_clip_suffix(file):
        images.load(problems[0].file)  # Its message suits a file better than one about rows.
    remedy = (
        "Mend these" + ", or add `--set on_bad_rows=skip` to leave them out" * bool(len(rows)) + "."
    )
    if any("no such file" in problem.cause for problem in problems):
        remedy += " A list's image paths start at its folder, unless `--root` names another."
    raise UserError(f"Some inputs cannot be used:\n{listing(problems, SHOWN_PROBLEMS)}\n{remedy}")


def read_shots(
    paths: Sequence[str],
    dataset: DatasetSettings,
    shapes: Json | None,
    label: Labeller | None = None,
) -> tuple[pd.DataFrame, Lists]:
    """The table of `with_sightings`. `shapes` are those of a model's crops."""
    rows = listed(paths, dataset, read_image_list, lists := Lists(keeps_columns=True))
    rows = boxed(without_others(rows, dataset, lists), dataset, lists, shapes)
    return with_sightings(shots_of(label(rows, paths, lists) if label else rows, lists)), lists


def gather(
    paths: Sequence[str], dataset: DatasetSettings, read_list: ListReader, shapes: Json | None
) -> tuple[pd.DataFrame, list[str]]:
    """A frame of `image`, or of `image_a` and `image_b`, in the order given; and warnings.

    Every image has been decoded once, so a bad one stops the command before the model loads.
    """
    lists = Lists()
    lists.frames["input"] = rows = listed(paths, dataset, read_list, lists)
    if "image" in rows:
        lists.frames["input"] = boxed(rows, dataset, lists, shapes)
        lists.cautions += [f"{path} is empty: it shows no individual." for path in lists.empty]
    else:
        refuse_frames(with_subjects(lists, dataset).references(), None if dataset.find else shapes)
    scanned = scan(lists, sides=Sides(decoded=CHECKED_SIDE))
    rows, names = scanned.frames["input"], np.array(scanned.names, dtype=object)
    check_rows(rows, scanned.problems, dataset, paths[0], bool(lists.empty))
    named = {column: names[rows[column].to_numpy()] for column in image_columns(rows)}
    return pd.DataFrame(named, dtype=object), with_skipped(lists.warnings, scanned)
