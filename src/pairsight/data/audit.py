"""Leaks that would flatter any task's test figures, and their removal."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from pairsight.data.lists import Lists, image_columns

FITTED_SPLITS = ("train", "val")
LEAST_ROWS, LEAST_SHARE = 4, 0.1
"""A split of which less is left is given up."""


def leaking_splits(names: Sequence[str]) -> list[tuple[str, str]]:
    """The pairs of splits that should share nothing. Test, query and gallery may overlap."""
    return [pair for pair in combinations(names, 2) if set(pair) & set(FITTED_SPLITS)]


def images_of(frame: pd.DataFrame) -> np.ndarray:
    """(rows, 1 or 2)"""
    return np.asarray(frame[image_columns(frame)].to_numpy())


def place_of(frame: pd.DataFrame, rows: np.ndarray) -> str:
    """Where the first of the chosen rows is listed."""
    file, row = frame[rows].iloc[0][["file", "row"]]
    return f"{file}, row {row}" if row else str(file)


def without_leaks(scanned: Lists) -> tuple[Lists, np.ndarray]:
    """Without the held-out rows that show a picture of an earlier split, or a copy of one.

    Also returns rows of (such an image, the earlier one). A gallery may well be the training set.
    """
    frames, cautions, contents = dict(scanned.frames), list(scanned.cautions), scanned.contents
    earlier, crossing = pd.Series([], dtype=int), [np.empty((0, 2), int)]
    owners = set[str]()
    for split in (split for split in (*FITTED_SPLITS, "test", "query") if split in frames):
        frame, images = frames[split], images_of(frames[split])
        leaks = np.isin(contents[images], earlier.index)
        rows = leaks.any(axis=1)
        if (shared := frame.get("identifier", pd.Series(index=frame.index)).isin(owners)).any():
            cautions.append(
                f"{shared.sum():,} rows of {split} are left out, because their identifiers are in "
                f"an earlier split too (such as {place_of(frame, shared.to_numpy())})."
            )
        if rows.any():
            found = np.unique(images[leaks])
            crossing.append(np.column_stack([found, earlier[contents[found]]]))
            image, original = (scanned.names[number] for number in crossing[-1][0])
            cautions.append(
                f"{len(found):,} of the {len(np.unique(images)):,} images of {split} are left out, "
                f"because an earlier split has them too, by name or as copies (such as {image}"
                f"{f' and {original}' * (image != original)})."
            )
        rows = rows | shared.to_numpy()
        frames[split] = frame = frame[~rows].reset_index(drop=True)
        if rows.mean() > 1 - LEAST_SHARE or (rows.mean() > 0.5 and len(frame) < LEAST_ROWS):
            cautions[-1] += " Too little is left, so Pairsight holds out its own from train."
            for gone in ("query", "gallery") if split == "query" else (split,):
                del frames[gone]
        elif split in FITTED_SPLITS:
            own = np.unique(images_of(frame))
            earlier = pd.concat([earlier, pd.Series(own, contents[own])])
            earlier = earlier[~earlier.index.duplicated()]
            owners |= {*frame.get("identifier", ())} - {""}
    divided = [split for split in scanned.divided if split in frames]
    cleaned = replace(scanned, frames=frames, cautions=cautions, divided=divided)
    return cleaned, np.concatenate(crossing)


def describe_copies(scanned: Lists) -> list[str]:
    _, firsts, groups = np.unique(scanned.contents, return_index=True, return_inverse=True)
    if not len(copies := np.flatnonzero(firsts[groups] != np.arange(len(groups)))):
        return []
    image, original = scanned.names[copies[0]], scanned.names[firsts[groups[copies[0]]]]
    return [
        f"{len(copies):,} images have the same pixels as another file, or nearly (such as {image} "
        f"and {original}). No figure counts one as a match or a test of the other."
    ]
