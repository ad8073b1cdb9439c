"""Pair lists and identity lists, and how to tell them apart."""

import pandas as pd

from pairsight.data.lists import (
    IMAGE,
    IMAGE_NAMES,
    Lists,
    Role,
    Table,
    below_header,
    name_key,
    open_table,
    role_frame,
)
from pairsight.data.lists.yesno import is_outright
from pairsight.errors import UserError, suggest
from pairsight.tasks.reid.data.lists import lfw, pairs
from pairsight.tasks.reid.data.settings import ReidDataset


def _side(name: str, marks: tuple[str, ...]) -> Role:
    names = [f"{stem}_{mark}" for stem in (*IMAGE_NAMES, "im", "face") for mark in marks]
    names += [f"{mark}_{stem}" for stem in IMAGE_NAMES for mark in marks]
    names += [f"{stem}{mark}_path" for stem in ("image", "img") for mark in marks]
    return Role(name, tuple(names), "image", vague_names=marks[2:], repeats=True)


PAIR_ROLES = (
    _side("image_a", ("1", "x", "a", "left", "first")),
    _side("image_b", ("2", "y", "b", "right", "second")),
    Role(
        "label",
        (
            *("labels", "target", "same", "is_same", "same_person", "same_identity", "match"),
            *("is_match", "decision", "genuine", "ground_truth", "truth", "y_true"),
        ),
        "label",
        vague_names=("similarity", "similar", "y", "class"),
    ),
)
IDENTITY_ROLES = (
    IMAGE,
    Role(
        "identity",
        (
            *("identity_id", "person", "person_id", "pid", "subject", "subject_id", "individual"),
            *("individual_id", "vehicle_id", "animal_id"),
        ),
        vague_names=("label", "id", "class", "class_id", "target", "name"),
    ),
    Role("camera", ("camera_id", "cam", "cam_id", "cid"), required=False),
)
_NO_CAMERA = ("NA", "N/A", "n/a", "NaN", "nan", "None", "NULL", "null", "unknown", "-", "?")
_PAIR_NAMES = {role.name for role in PAIR_ROLES}
_IDENTITY_NAMES = {role.name for role in IDENTITY_ROLES}


def read(path: str, dataset: ReidDataset, lists: Lists) -> tuple[str, pd.DataFrame]:
    """The form's name, and the frame of one list."""
    known = _PAIR_NAMES | _IDENTITY_NAMES
    if unknown := dataset.columns.keys() - known:
        name = min(unknown)
        raise UserError(f"`columns` names the unknown role '{name}'. {suggest(name, known)}")
    table = open_table(path, dataset, lists)
    if not dataset.columns.keys() & {"image", "image_a"} and lfw.is_lfw(table):
        return "lfw", lfw.read(table, dataset, lists)

    table = below_header(table, PAIR_ROLES + IDENTITY_ROLES, dataset)
    paired = _lists_pairs(table, dataset)
    # One `columns` serves all of a dataset's lists, which may be of both kinds.
    own = _PAIR_NAMES if paired else _IDENTITY_NAMES
    columns = {role: column for role, column in dataset.columns.items() if role in own}
    roles = PAIR_ROLES if paired else IDENTITY_ROLES
    frame = role_frame(table, roles, dataset.model_copy(update={"columns": columns}), lists)
    if paired:
        labelled = pairs.with_labels(frame, dataset, lists)
        if not all(map(is_outright, frame["label"].unique())):
            _check_label_name(table.file, table.title(table.roles["label"]), dataset)
        return "pairs", labelled

    frame["camera"] = frame["camera"].mask(frame["camera"].isin(_NO_CAMERA), "")
    guessed = table.names is None and not columns
    if guessed and frame["camera"].nunique() > max(frame["identity"].nunique(), 15):
        lists.doubts.append(
            f"{table.file} is read as `image,identity,camera`, which gives more cameras than "
            "identities. If the order is another, add a header or set `columns`."
        )
    return "identities", frame


def _lists_pairs(table: Table, dataset: ReidDataset) -> bool:
    names = {name_key(name) for name in table.names or ()}

    def has(role: Role) -> bool:
        given = dataset.columns.get(role.name)
        usual = {name_key(name) for name in (role.name, *role.names)}
        return bool(names & (usual if given is None else {name_key(str(given))}))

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
