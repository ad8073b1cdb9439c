"""The names, visits and sides that a catalogue's new photos come with."""

import os
import re
from collections.abc import Sequence

import pandas as pd

from pairsight.catalogue.decisions import clean_name
from pairsight.data.lists import Lists, name_key
from pairsight.data.lists.circumstances import listed_values
from pairsight.data.lists.folders import subfolders
from pairsight.data.lists.tools import NothingFound, is_listed_folder
from pairsight.data.references import source_file, without_box
from pairsight.errors import UserError, some
from pairsight.inference.inputs import is_one_image
from pairsight.tasks.reid.data.lists import read_lists
from pairsight.tasks.reid.data.lists.folders import NoIdentities
from pairsight.tasks.reid.data.lists.roles import IDENTITY_ROLES
from pairsight.tasks.reid.data.settings import ReidDataset

_OF_A_CAMERA = re.compile(
    r"dcim|\d{3}(?=\w*[a-z])\w{5}|(?:cam(?:era)?|site|station|trap|card|sd)[-_ ]?\w{1,4}", re.I
)
UNDER_TWO_NAMES = "These are listed under two names, and get neither: {}."
ROLES = ("identity", "encounter", "side")


def _may_be_named(source: str, rows: pd.DataFrame, dataset: ReidDataset) -> bool:
    if is_one_image(source):
        return False
    if dataset.levels or "identity" in dataset.columns:
        return True
    if os.path.isdir(source) and not is_listed_folder(source):
        # Whole frames come sorted by camera far more often than by individual.
        return not dataset.finds() and not all(map(_OF_A_CAMERA.fullmatch, subfolders(source)))
    usual, vague, last = IDENTITY_ROLES[1].tiers()
    titles = {name_key(title): title for own in rows["columns"][:1] for title in own}
    cells = ([own.get(titles[key]) for own in rows["columns"]] for key in titles.keys() & {*vague})
    # A column such as `id` names individuals only if its values repeat.
    return bool(titles.keys() & {*usual, *last}) or any(len({*own}) < len(own) for own in cells)


def _labels(source: str, dataset: ReidDataset, lists: Lists) -> pd.DataFrame:
    """By image. Nothing if every name is a placeholder, or if the subfolders give none."""
    root = dataset.root_of("train")
    try:
        found = read_lists(dataset.model_copy(update={"train": source, "root": root}))
    except (NoIdentities, NothingFound):
        return pd.DataFrame(columns=ROLES)
    except UserError as error:
        raise UserError(f"{error} To take the photos without names, add `--no-names`.") from None
    rows = pd.concat(found.frames.values())
    rows = rows[~rows["identity"].isin(found.meta["distractors"])].astype(object)
    rows = rows.drop_duplicates(["image", "identity"])
    if len(twice := rows["image"][rows.duplicated("image")]):
        lists.cautions.append(UNDER_TWO_NAMES.format(some([*twice])))
    if os.path.isdir(source) and len(rows):
        lists.cautions.append(
            f"The folders of {source} are taken as names ({some([*rows['identity'].unique()])}). "
            "If they are not, `pairsight catalogue undo` takes the names back."
        )
    return rows[~rows["image"].isin(twice)].set_index("image").reindex(columns=ROLES)


def with_labels(
    rows: pd.DataFrame, sources: Sequence[str], lists: Lists, dataset: ReidDataset, names: bool
) -> pd.DataFrame:
    """`rows`, with `identity`, `visit` and `side`. Each is empty where nothing says it."""
    rows = rows.reset_index(drop=True).astype({"image": object})
    rows["columns"] = [
        own if isinstance(own, dict) else {} for own in rows.get("columns", [None] * len(rows))
    ]
    tables = [
        _labels(source, dataset, lists)
        for source in sources
        if names
        and _may_be_named(
            source, rows[rows["file"].map(os.path.normpath) == os.path.normpath(source)], dataset
        )
    ]
    labels = pd.concat([pd.DataFrame(columns=ROLES), *tables])
    labels = labels[~labels.index.duplicated()]
    # A name for a whole photo goes to the box that was found in it, if there is only one.
    pictures = rows["image"].map(without_box)
    alone = pictures.where(~pictures.duplicated(keep=False), "")
    keys = rows["image"].where(rows["image"].isin(labels.index), alone)
    keys = keys.where(keys.isin(labels.index), alone.map(source_file))
    found = labels.reindex(keys).astype(object).fillna("").set_axis(rows.index)
    visits = found["encounter"].where(
        found["encounter"] != "", listed_values(rows["columns"].tolist(), "burst")
    )
    identities = found["identity"].map(lambda name: name and clean_name(name))
    # A copy of the name would outlast a rename, and `forget`.
    named = pd.DataFrame(rows["columns"][found["identity"] != ""].tolist())
    listed = found["identity"][found["identity"] != ""].to_numpy()
    copies = {title for title in named if (named[title] == listed)[named[title].notna()].all()}
    rows["columns"] = [{k: own[k] for k in own if k not in copies} for own in rows["columns"]]
    return rows.assign(identity=identities, visit=visits, side=found["side"])
