"""Pair lists and identity lists, and how to tell them apart."""

import os
from functools import partial

import pandas as pd

from pairsight.data.lists import (
    BOX,
    SPLIT,
    Lists,
    Role,
    Table,
    below_header,
    name_key,
    open_table,
    role_frame,
)
from pairsight.data.lists.boxes import box_columns, has_boxes
from pairsight.data.lists.columns import is_detail
from pairsight.data.lists.paths import image_base, resolve_paths
from pairsight.data.lists.yesno import is_outright, is_yes_no
from pairsight.errors import UserError, suggest
from pairsight.tasks.reid.data.lists import lfw, pairs, rowforms
from pairsight.tasks.reid.data.lists.people import read_identities
from pairsight.tasks.reid.data.lists.roles import IDENTITY_ROLES, PAIR_ROLES, has_column, only
from pairsight.tasks.reid.data.lists.rowforms import TRIPLET_ROLES
from pairsight.tasks.reid.data.settings import ReidDataset

_PAIR_NAMES = {role.name for role in PAIR_ROLES}
_IDENTITY_NAMES = {role.name for role in IDENTITY_ROLES}


def read(path: str, split: str, dataset: ReidDataset, lists: Lists) -> tuple[str, pd.DataFrame]:
    """The form's name, and the frame of the list that the config gives as `split`."""
    known = {role.name for role in (*PAIR_ROLES, *IDENTITY_ROLES, *TRIPLET_ROLES, SPLIT, BOX)}
    if unknown := dataset.columns.keys() - (known := known | {"encounter", "side"}):
        name = min(unknown)
        advice = suggest(name, known)
        raise UserError(f"`columns` names the unknown role '{name}'. {advice}")
    table = open_table(path, dataset, lists)
    if not dataset.columns.keys() & {"image", "image_a"} and lfw.is_lfw(table):
        return "lfw", lfw.read(
            table, dataset.model_copy(update={"root": dataset.root_of(split)}), lists
        )

    spaced = resolve_paths([" ".join(table.head[-1])], image_base(table.file, dataset, split))
    if len(table.head[-1]) > 1 and os.path.isfile(spaced[0]):  # Paths alone, with spaces in them.
        table = open_table(path, dataset, lists, 1)
    one_column = not (table.cells.to_numpy()[:, 1:] > 0).any()
    roles: tuple[Role, ...] = (*PAIR_ROLES, *IDENTITY_ROLES, SPLIT, BOX)
    table = below_header(table, roles, dataset, 1 if one_column else 2)
    if _lists_triplets(table, dataset):
        refuse_boxes(table, dataset)
        given = only(dataset, *TRIPLET_ROLES, SPLIT)
        return "triplets", rowforms.read_triplets(table, given, lists, split)
    two_lines = table.width == 2 and len(table.image_columns) == 1 and "label" in dataset.columns
    if not two_lines and _lists_pairs(table, dataset):
        refuse_boxes(table, dataset)
        roles = (*PAIR_ROLES, SPLIT)
        frame = role_frame(table, roles, only(dataset, *roles), lists, split)
        labelled = pairs.with_labels(frame, dataset, lists)
        if not all(map(is_outright, frame["label"].unique())):
            _check_label_name(table.file, table.title(table.roles["label"]), dataset)
        return "pairs", labelled

    frame = read_identities(table, split, dataset, lists)
    settled = dataset.columns.keys() & _IDENTITY_NAMES or table.names or table.width != 2
    if (two_lines and "identity" not in dataset.columns and len(frame)) or (
        not settled and len(frame) and rowforms.has_two_line_pairs(frame)
    ):
        return "pairs", pairs.with_labels(rowforms.two_line_pairs(frame, lists), dataset, lists)
    return "identities", frame


def refuse_boxes(table: Table, dataset: ReidDataset) -> None:
    if has_boxes(table, dataset.columns):
        raise UserError(
            f"{table.file} has boxes, which are read only from a list with one image to a row. "
            "Give a list of `image,identity,bbox`, or set `columns: {box: null}` for whole images."
        )


def _lists_triplets(table: Table, dataset: ReidDataset) -> bool:
    if dataset.columns.keys() & {role.name for role in TRIPLET_ROLES}:
        return True
    if len(table.image_columns) != 3 or dataset.columns.keys() & (_PAIR_NAMES | _IDENTITY_NAMES):
        return False
    if table.names:
        return all(has_column(table, dataset, role) for role in TRIPLET_ROLES[1:])
    return sum(map(bool, table.samples)) == 3


def _is_numbered(table: Table, keys: list[str]) -> bool:
    """Whether it has an `id`, and no column that could label a pair."""
    others = [column for column in range(table.width) if column not in table.image_columns]
    return "id" in keys and all(len(table.distinct(column)[1]) > 3 for column in others)


def _has_photos_of_one(table: Table, dataset: ReidDataset) -> bool:
    """Whether a row of several images names an individual, and says nothing of a pair."""
    if not table.names or dataset.same_label or dataset.columns.keys() & _PAIR_NAMES:
        return False
    has, identity = partial(has_column, table, dataset), IDENTITY_ROLES[1]
    flags = [c for c, cells in enumerate(table.samples) if cells and all(map(is_yes_no, cells))]
    flags = [column for column in flags if not is_detail(table, column)]
    keys = [name_key(name) for name in table.names]
    vague = [column for column, key in enumerate(keys) if key in identity.name_keys()]
    worded = ({cell for cell in table.samples[c] if any(map(str.isalpha, cell))} for c in vague)
    named = [c for c, own in zip(vague, worded, strict=True) if len(own) > 3 and c not in flags]
    named = [c for c in named if not any(map(is_yes_no, table.samples[c]))]
    if "identity" in dataset.columns:
        return not has(PAIR_ROLES[2])
    if any(keys[column] in PAIR_ROLES[2].name_keys() for column in flags):
        return False
    if not (named := named or vague * (has(identity) or _is_numbered(table, keys))):
        return False
    if flags and has(PAIR_ROLES[0]):
        raise UserError(
            f"{table.file}: a row may be photos of one individual, or a pair. Set "
            f"`columns: {{identity: {named[0] + 1}}}` for the first, or, if "
            f"'{table.title(flags[0])}' means same, `columns: {{label: {flags[0] + 1}}}`."
        )
    return not (has(identity) and has(PAIR_ROLES[2]))


def _lists_pairs(table: Table, dataset: ReidDataset) -> bool:
    names = {name_key(name) for name in table.names or ()}

    has = partial(has_column, table, dataset)
    # Beside one column of images, `face_x` and `face_y` are part of a box.
    if len(table.image_columns) == 1 and box_columns(table, {}, range(table.width)):
        return False
    if len(table.image_columns) > 1 and _has_photos_of_one(table, dataset):
        return False
    if has(PAIR_ROLES[0]) and has(PAIR_ROLES[1]):
        return True
    if has(IDENTITY_ROLES[0]) and has(IDENTITY_ROLES[1]):
        return False
    pictured = len(table.image_columns)
    if pictured == 1:
        # One side's name alone is a pair list that lacks a column, not a list of identities.
        return (has(PAIR_ROLES[0]) or has(PAIR_ROLES[1])) and not has(IDENTITY_ROLES[1])
    if dataset.columns.keys() & _PAIR_NAMES or dataset.columns.keys() & _IDENTITY_NAMES:
        return bool(dataset.columns.keys() & _PAIR_NAMES)
    if pictured or names & set(IDENTITY_ROLES[0].name_keys()):
        return bool(pictured)
    if all(names & set(role.name_keys()) for role in PAIR_ROLES[:2]):
        return True
    if sum(map(bool, table.samples)) < 3:
        return False
    raise UserError(
        f"{table.file}: no column holds names such as a.jpg, so it may list pairs or "
        "identities. Add the header `image_a,image_b,label` or `image,identity,camera`, or set "
        "`columns` or `separator`."
    )


def _check_label_name(file: str, title: str, dataset: ReidDataset) -> None:
    opposite = ("diff", "dissim", "mismatch", "notsame", "impost", "distance", "forg")
    if dataset.same_label is None and any(word in name_key(title) for word in opposite):
        raise UserError(
            f"{file}: in a column named '{title}', 1 or yes may mean different. "
            "Set `same_label` to the label that means same."
        )
