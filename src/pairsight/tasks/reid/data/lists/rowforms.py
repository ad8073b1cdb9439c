"""Pairs that are not written one to a row: as triplets, or on two lines."""

import numpy as np
import pandas as pd

from pairsight.data.lists import IMAGE_NAMES, SPLIT, Lists, Role, Table, role_frame
from pairsight.errors import UserError
from pairsight.tasks.reid.data import path_groups
from pairsight.tasks.reid.data.settings import ReidDataset

MOST_FOLDS = 10


def _corner(name: str, *short: str) -> Role:
    words = (name, *short)
    names = [form for w in words for s in IMAGE_NAMES for form in (f"{w}_{s}", f"{s}_{w}")]
    return Role(name, (*short, *names), "image")


TRIPLET_ROLES = (
    _corner("anchor", "anc", "query", "reference", "ref", "a"),
    _corner("positive", "pos", "similar", "same", "p"),
    _corner("negative", "neg", "dissimilar", "different", "n"),
)


def read_triplets(table: Table, dataset: ReidDataset, lists: Lists, split: str) -> pd.DataFrame:
    rows = role_frame(table, (*TRIPLET_ROLES, SPLIT), dataset, lists, split)
    order = ", ".join(
        f"{role.name} in {table.title(table.roles[role.name])}" for role in TRIPLET_ROLES
    )
    lists.notes.append(f"{table.file} is read as triplets, each of which gives two pairs: {order}.")
    shared = rows.drop(columns=[role.name for role in TRIPLET_ROLES])
    halves = [
        shared.assign(image_a=rows["anchor"], image_b=rows[other], label=np.int8(label))
        for other, label in (("positive", 1), ("negative", 0))
    ]
    return pd.concat(halves).sort_index(kind="stable", ignore_index=True)


def has_two_line_pairs(frame: pd.DataFrame) -> bool:
    """Whether a list of `image,number` is CALFW's: two lines to a pair, and 0 for different.

    Sorted identities, numbered from 0, can look just like it.
    """
    values = frame["identity"].to_numpy(object)
    folds = {str(number) for number in range(MOST_FOLDS + 1)}
    if len(values) % 2 or not set(values) <= folds or (values[::2] != values[1::2]).any():
        return False
    if not 0.3 <= (values == "0").mean() <= 0.7:
        return False
    images, names = pd.factorize(frame["image"])
    pairs = np.column_stack([images[::2], images[1::2], values[::2] != "0"])
    if path_groups.fitting_groups(list(names), pairs) is not None:
        return True
    if frame.drop_duplicates(["image", "identity"])["image"].duplicated().any():
        return True
    by_paths = (
        frame.groupby(groups.numbers[images])["identity"]
        for groups in path_groups.groupings(list(names))
    )
    if len(values) < 24 or any(
        g.ngroups == g.nunique().sum() == len(set(values)) for g in by_paths
    ):
        return False
    raise UserError(
        f"{frame['file'].iloc[0]} may list pairs on two lines, with 0 for different, or "
        "identities. Set `columns: {label: 2}` for pairs, or `columns: {identity: 2}`."
    )


def two_line_pairs(frame: pd.DataFrame, lists: Lists) -> pd.DataFrame:
    """From the identity frame that the list was read as. A fold's number means same."""
    file, values = frame["file"].iloc[0], frame["identity"].to_numpy(object)
    odd = [*np.flatnonzero(values[:-1:2] != values[1::2]) * 2, *[-1] * (len(values) % 2)]
    if odd:
        raise UserError(
            f"{file}, row {frame['row'].iloc[odd[0]]}: the next row does not complete this pair. "
            "Give both lines of each pair the same label."
        )
    lists.notes.append(f"{file} is read as pairs on two lines, with 0 for different.")
    first, second = (frame[start::2].reset_index(drop=True) for start in (0, 1))
    label = first["identity"].mask(first["identity"].str.fullmatch(r"[1-9]\d*"), "1")
    return first[["file", "row"]].assign(
        image_a=first["image"], image_b=second["image"], label=label
    )
