"""The labels of pairs, from lists and from records."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from pairsight.data import legacy
from pairsight.data.lists import Lists
from pairsight.data.lists.yesno import UNKNOWN, YES, yes_no
from pairsight.errors import UserError
from pairsight.tasks.reid.data.settings import ReidDataset


def with_labels(frame: pd.DataFrame, dataset: ReidDataset, lists: Lists) -> pd.DataFrame:
    """The rows whose text label is understood, as 1 or 0. The others become problems."""
    labels = yes_no(frame["label"], dataset.same_label)
    bad = labels == UNKNOWN
    if dataset.same_label is not None and len(frame) and bad.all():
        values = ", ".join(frame["label"].unique()[:5])
        raise UserError(
            f"{frame['file'].iloc[0]}: no label is '{dataset.same_label}'; the list has {values}. "
            "Correct `same_label`."
        )
    causes = (
        f"label '{label[:40]}' is unclear: use one value for same and one for different, "
        "such as 1 and 0, or set `same_label`"
        for label in frame["label"][bad]
    )
    return lists.reject(frame.assign(label=labels), bad, causes)


def read_records(
    files: list[str], dataset: ReidDataset, lists: Lists, seen: dict[bytes, str]
) -> pd.DataFrame:
    frame, problems = legacy.read_pair_records(files, seen)
    if frame.empty and not problems:
        raise UserError(f"{files[0]} holds no records. Copy or write it again.")
    lists.problems += problems
    lists.watched += map(Path, files)
    return with_labels(frame, dataset, lists)


def check_direction(frame: pd.DataFrame, source: str, dataset: ReidDataset) -> None:
    """Refuse if the pairs within a folder are "different" and those across folders "same"."""
    numbers: dict[str, int] = {}

    def folders(images: pd.Series) -> np.ndarray:
        codes, unique = pd.factorize(images)
        return np.array([numbers.setdefault(os.path.dirname(i), len(numbers)) for i in unique])[
            codes
        ]

    together = folders(frame["image_a"]) == folders(frame["image_b"])
    same = frame["label"].to_numpy() == YES
    if together.all() or not together.any():
        return
    # A folder per camera also has no matches within a folder, but few across folders too.
    within, across = 1 - same[together].mean(), same[~together].mean()
    if within > 0.8 and across > 0.8 and dataset.same_label is None:
        raise UserError(
            f"{source}: the labels run against the folders. {within:.0%} of the pairs within a "
            f"folder are read as different, and {across:.0%} of those across folders as the same. "
            "Set `same_label` to the label that means same."
        )
