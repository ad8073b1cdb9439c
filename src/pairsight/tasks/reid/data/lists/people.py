"""A list with one image to a row."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pairsight.data.lists import (
    BOX,
    SPLIT,
    Lists,
    Role,
    Table,
    name_key,
    one_image_a_row,
    role_frame,
)
from pairsight.data.lists.columns import INDIVIDUAL, given_column, is_detail, refuse_rivals
from pairsight.data.lists.reading import general_columns
from pairsight.data.lists.times import DATE_PARTS, joined_date
from pairsight.errors import UserError
from pairsight.tasks.reid.data import encounters
from pairsight.tasks.reid.data.lists import folders, sides
from pairsight.tasks.reid.data.lists.names import folders_below_shared
from pairsight.tasks.reid.data.lists.roles import IDENTITY_ROLES, has_column, only
from pairsight.tasks.reid.data.settings import ReidDataset

_NOT_KNOWN = ("NA", "N/A", "n/a", "NaN", "nan", "None", "NULL", "null", "unknown", "-", "?")
_DITTO = ('"', "''", "\u3003", "\u201d", "ditto", "as above", "same as above")
_TRACKS = ("video", "clip", "track", "seq")


def _encounter_columns(table: Table, dataset: ReidDataset, spare: list[int]) -> dict[str, int]:
    """`encounter`, and a `date` that orders them if that is another column."""
    titled = {name_key(title) for title in table.names or ()}
    has_identity = "identity" in dataset.columns or titled & {*IDENTITY_ROLES[1].name_keys()}
    titles = {name_key(table.title(column)): column for column in spare if table.samples[column]}
    named, dated = (
        [titles[key] for key in map(name_key, names) if key in titles]
        for names in (encounters.NAMES, encounters.DATE_NAMES)
    )
    if "encounter" in dataset.columns:
        if (given := dataset.columns["encounter"]) is None:
            return {}
        named = [given_column(table, "encounter", given)]
    elif not has_identity and named:
        # A list's only label is its identity, and a video or a tracklet may well stand for one.
        is_track = name_key(table.title(named[0])).startswith(_TRACKS)
        if is_track or len(titles) == 1:
            return {}
    return dict(zip(("encounter", "date"), dict.fromkeys(named[:1] + dated[:1]), strict=False))


def _side_column(table: Table, dataset: ReidDataset, spare: list[int]) -> dict[str, int]:
    if "side" in dataset.columns:
        given = dataset.columns["side"]
        return {} if given is None else {"side": given_column(table, "side", given)}
    titles = {name_key(table.title(column)): column for column in spare}
    found = [titles[key] for key in map(name_key, sides.NAMES) if key in titles]
    return {"side": found[0]} if found else {}


def _names_the_paths(table: Table, dataset: ReidDataset) -> bool:
    named = dataset.columns.get("identity", "")
    return named is None or (
        bool(named) and given_column(table, "identity", named) in table.image_columns
    )


def _only_details(table: Table, columns: set[int]) -> bool:
    """Whether the folders tell individuals apart, and none of these columns does."""
    if not columns:
        return True
    paths = pd.Series(table.texts(table.image_columns[0])).str.replace("\\", "/")
    folders = paths.str.rpartition("/")[0].nunique()
    kinds = (c for c in columns if name_key(table.title(c)) in ("species", "genus", "taxon"))
    finer = folders > max((len(table.distinct(column)[1]) for column in kinds), default=1)
    named = any(name_key(table.title(c)) in IDENTITY_ROLES[1].tiers()[2] for c in columns)
    return (
        finer and not named and all(is_detail(table, c) or table.is_row_number(c) for c in columns)
    )


def _check_identity_title(table: Table, lists: Lists) -> None:
    """A `person` may be the observer, and a `class` the animal's age."""
    title = table.title(table.roles["identity"])
    if name_key(title) in ("person", "subject", *IDENTITY_ROLES[1].tiers()[1]):
        refuse_rivals(table, IDENTITY_ROLES[1], INDIVIDUAL)
        if table.width > len(table.roles):
            lists.notes.append(f"{table.file}: '{title}' gives the identities.")


def _with_whole_dates(table: Table) -> Table:
    """A `day` beside a `year` and a `month` is only a part of the date."""
    titles = {name_key(title): column for column, title in enumerate(table.names or ())}
    if "date" in titles or not titles.keys() >= {*DATE_PARTS}:
        return table
    parts = zip(*(table.texts(titles[key]) for key in DATE_PARTS), strict=True)
    return table.edited({titles["day"]: np.array([joined_date(*own) for own in parts], object)})


def read_identities(table: Table, split: str, dataset: ReidDataset, lists: Lists) -> pd.DataFrame:
    image, identity, camera = IDENTITY_ROLES
    identity = replace(identity, may_be_empty=True)
    table = one_image_a_row(_with_whole_dates(table), (image, identity, BOX), dataset, lists)
    given = only(dataset, *IDENTITY_ROLES, SPLIT, BOX)
    if in_paths := _names_the_paths(table, given):
        given = only(dataset, image, camera, SPLIT, BOX)
    taken = [
        *table.image_columns,
        *general_columns(table, (*IDENTITY_ROLES, SPLIT, BOX), given).values(),
    ]
    taken += [
        given_column(table, r.name, n) for r in IDENTITY_ROLES if (n := given.columns.get(r.name))
    ]
    spare = [c for c in range(table.width) if c not in taken and table.samples[c]]
    spare = [c for c in spare if name_key(table.title(c)) not in camera.name_keys()]
    table.roles = _encounter_columns(table, dataset, spare)
    timed = [Role(name, required=False) for name in table.roles]
    table.roles |= _side_column(table, dataset, spare)
    sided = [Role("side", required=False)] * ("side" in table.roles)
    # A list of names alone, in which the paths must tell the identities.
    bare = len(table.image_columns) == 1 and _only_details(
        table, {*spare} - {*table.roles.values()}
    )
    bare &= "identity" not in given.columns and not has_column(table, given, identity)
    bare |= in_paths
    roles = [image, *[identity] * (not bare), camera, *timed, *sided, SPLIT, BOX]
    frame = role_frame(table, roles, given, lists, split)
    if not bare and "identity" not in given.columns and table.names:
        _check_identity_title(table, lists)
    for role in (camera, *timed, *sided):
        frame[role.name] = frame[role.name].mask(frame[role.name].isin(_NOT_KNOWN), "")
    for role in timed:
        frame[role.name] = encounters.days(frame[role.name], table.title(table.roles[role.name]))
        lists.notes.append(
            f"{table.file}: '{table.title(table.roles[role.name])}' gives the {role.name}s."
        )
    if sided:
        frame["side"] = frame["side"].map(sides.side_named)
        lists.notes.append(f"{table.file}: '{table.title(table.roles['side'])}' gives the sides.")
    if frame.empty:
        return frame.assign(identity="")
    if not bare and (repeats := frame["identity"].isin(_DITTO)).any():
        frame["identity"] = frame["identity"].mask(repeats).ffill().fillna("")

    if bare:
        listed = frame["camera"]
        form, frame, causes = folders.identify(
            table.file, frame, folders_below_shared(frame["image"]), dataset.levels
        )
        if "camera" in table.roles or "camera" in given.columns:
            frame["camera"] = listed
        said = lists.cautions if form == "folders" else lists.notes
        said.append(f"{table.file} lists no identities, so they are read from its {form}.")
        return lists.reject(frame, causes != "", causes[causes != ""])
    if table.melted and not timed and frame.groupby("identity")["row"].nunique().max() > 1:
        frame["encounter"] = f"{table.file}, row " + frame["row"].astype(str)
        lists.notes.append(f"{table.file}: the photos of one row are one encounter.")
    if "camera" not in table.roles and "camera" not in given.columns:
        frame = folders.add_cameras(frame, lists)
    elif (
        table.names is None
        and not given.columns
        and frame["camera"].nunique() > max(frame["identity"].nunique(), 15)
    ):
        raise UserError(
            f"{table.file}, read as `image,identity,camera`, has more cameras than identities. "
            "Add a header, or say which is which, as in `columns: {identity: 3, camera: 2}`."
        )
    # Beside other lists, this one is the user's own choice from a data set's folders.
    if "split" not in frame and "split" not in given.columns and len(dataset.sources()) == 1:
        frame = folders.add_splits(frame, lists)
    return frame
