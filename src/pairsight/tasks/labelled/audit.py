"""What is suspect in a dataset's classes and identifiers."""

import unicodedata
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from pairsight.data.lists import Lists
from pairsight.errors import UserError, some

IMBALANCE = 10


def look_alikes(names: Sequence[str], noun: str) -> list[str]:
    """A warning if two names differ only in case, spacing, leading zeros or a full stop."""
    seen: dict[str, str] = {}
    for name in names:
        words = unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split()
        key = "".join(words).lstrip("0").rstrip(".")
        if (other := seen.setdefault(key, name)) != name:
            return [f"'{other}' and '{name}' count as two {noun}. If they are one, spell it so."]
    return []


def without_two_labels(scanned: Lists) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """The frames without the pictures that have several classes, and a warning of those."""
    rows = pd.concat([frame[["image", "label"]] for frame in scanned.frames.values()])
    rows = rows.assign(content=scanned.contents[rows["image"]])
    rows = rows.drop_duplicates(["content", "label"])
    torn = rows[rows.duplicated("content", keep=False)]
    if torn.empty:
        return dict(scanned.frames), []
    first = torn[torn["content"] == torn["content"].iloc[0]][:2]
    example = " and ".join(
        f"{scanned.names[image]} as '{label}'"
        for image, label in zip(first["image"], first["label"], strict=True)
    )
    warning = (
        f"{torn['content'].nunique()} images have more than one class, by name or as copies, and "
        f"are left out (such as {example}). Keep one class for each."
    )
    frames = {
        split: frame[~np.isin(scanned.contents[frame["image"]], torn["content"])]
        for split, frame in scanned.frames.items()
    }
    if any(frame.empty for frame in frames.values()):
        raise UserError(f"No usable row is left. {warning}")
    return frames, [warning]


def audit_classes(frames: Mapping[str, pd.DataFrame], classes: Sequence[str]) -> list[str]:
    warnings = look_alikes(classes, "classes")
    sizes = frames["train"]["label"].value_counts()
    if sizes.iloc[0] >= IMBALANCE * sizes.iloc[-1]:
        warnings.append(
            f"The training classes are imbalanced: '{sizes.index[0]}' has {sizes.iloc[0]} rows and "
            f"'{sizes.index[-1]}' has {sizes.iloc[-1]}. Read mean recall beside top-1."
        )
    if untrained := [name for name in classes if name not in sizes.index]:
        warnings.append(
            f"{len(untrained)} classes have no training image ({some(untrained)}), so the model "
            "cannot learn them. Check their spelling, or add images."
        )
    tested = set(frames["test"]["label"])
    if untested := [name for name in sizes.index if name not in tested]:
        warnings.append(
            f"{len(untested)} classes have no test image ({some(untested)}), so the figures say "
            "nothing of them."
        )
    return warnings
