"""`find` in a dataset. A label names one individual, so only a picture's clear subject gets it."""

import numpy as np
import pandas as pd

from pairsight.data.lists import Lists, image_columns
from pairsight.data.references import corners, frame_number, is_box, source_file, without_box
from pairsight.data.settings import DatasetSettings
from pairsight.errors import UserError, some

DOMINANT = 3
"""A subject has so many times the area of any other box."""
OF_A_CLIP = 8


def _area(reference: str) -> int:
    left, top, right, bottom = corners(reference, (1 << 30, 1 << 30)) or (0, 0, 1, 1)
    return (right - left) * (bottom - top)


def subjects(
    rows: pd.DataFrame,
    searched: pd.Series,
    dataset: DatasetSettings,
    lists: Lists,
    column: str = "image",
) -> pd.DataFrame:
    """With the subject's box in each `searched` row. A clip gives several rows, if `column` is
    `image`."""
    from pairsight.detection.finding import with_boxes

    empties, sound = len(lists.empty), len(lists.problems)
    found = with_boxes(rows, searched, dataset, lists, column).reset_index(names="source")
    boxes = found.assign(area=found[column].map(_area), picture=found[column].map(without_box))
    boxes = boxes.sort_values("area", ascending=False, kind="stable")
    each = boxes.groupby(["source", "picture"], sort=False)
    clear = (each.cumcount() == 0) & ~(each["area"].shift(-1) * DOMINANT > boxes["area"])
    kept = found.loc[np.sort(boxes.index[clear])]
    place, count = (each := kept.groupby("source")).cumcount(), each[column].transform("size")
    most = OF_A_CLIP if column == "image" else 1
    kept = kept[(place * most + count // 2) // count != ((place + 1) * most + count // 2) // count]
    crowded = rows[column][rows.index.isin(found["source"]) & ~rows.index.isin(kept["source"])]
    for names, cause in (
        (lists.empty[empties:], "shows no"),
        (crowded.unique().tolist(), "shows more than one"),
    ):
        if names:
            lists.cautions.append(
                f"{len(names):,} pictures are left out, because each {cause} {dataset.find} "
                f"({some(names)}). To use them, list them with a `bbox`."
            )
    if len(rows) and kept.empty and sound == len(lists.problems):
        raise UserError(f"{rows['file'].iloc[0]}: {lists.cautions[-1]}")
    return kept.drop(columns=["source", "confidence"]).reset_index(drop=True)


def subject_of(path: str, dataset: DatasetSettings) -> str:
    if is_box(path):
        return path
    rows, lists = pd.DataFrame({"file": [path], "row": 0, "subject": [path]}, dtype=object), Lists()
    found = subjects(rows, pd.Series([True]), dataset, lists, "subject")
    if lists.problems:
        raise UserError(f"{lists.problems[0].cause}. Check the file.")
    return str(found["subject"].iloc[0])


def _with_clips_as_visits(frame: pd.DataFrame) -> pd.DataFrame:
    clips = frame["image"].map(lambda own: "" if frame_number(own) is None else source_file(own))
    if "identity" not in frame or not (clips != "").any():
        return frame
    given = frame.get("encounter", pd.Series("", frame.index)).astype(object)
    return frame.assign(encounter=given.where(given != "", clips))


def with_subjects(lists: Lists, dataset: DatasetSettings) -> Lists:
    """`lists`, in which each whole photo and clip has become its subject's box."""
    if not (dataset.find or dataset.detector):
        return lists
    from pairsight.detection.finding import to_search  # It imports OpenCV.

    if dataset.task == "text":
        raise UserError(
            "`find` cuts out animals or people, and text is found in whole photos. Remove it."
        )
    for split, frame in lists.frames.items():
        for column in image_columns(frame):
            frame = frame.astype({column: object}).reset_index(drop=True)
            frame = subjects(frame, to_search(frame[column], dataset), dataset, lists, column)
        lists.frames[split] = _with_clips_as_visits(frame) if "image" in frame else frame
    if dataset.finds():
        lists.notes.append(f"Pictures without a box are cropped to the {dataset.find} in them.")
    return lists
