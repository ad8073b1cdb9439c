"""The boxes of other tools, and a catalogue's folder, each as an ordinary list."""

import os
import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from pairsight.data.lists.collection import Lists
from pairsight.data.lists.paths import image_base, resolve_paths
from pairsight.data.lists.table import Table, name_key
from pairsight.data.lists.tools import camtrap_dp, catalogue, coco, megadetector, mot
from pairsight.data.lists.tools.rows import ANIMAL, EMPTY, FAILED, OTHER, PERSON, UNITS
from pairsight.data.settings import DatasetSettings
from pairsight.errors import Problem, UserError, reading
from pairsight.files import from_json
from pairsight.formats import CATALOGUE

LEAST_CONFIDENCE = 0.2
MOST_BYTES = 2_000_000_000
PACKAGE = "datapackage.json"
_JSON = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"|(?:\xff\xfe)\{\0')


class NothingFound(UserError):
    """A tool's file is sound, and has no box of the wanted kind."""


def is_listed_folder(path: str) -> bool:
    """Whether a folder stands for a list, and not for the images under it."""
    return any(os.path.isfile(os.path.join(path, name)) for name in (PACKAGE, CATALOGUE))


def _under_titles(table: Table) -> pd.DataFrame:
    rows = pd.DataFrame({n: table.texts(n) for n in range(table.width)}, table.cells.index)
    rows = rows[1:].set_axis(rows.iloc[0].tolist(), axis=1)
    return rows.loc[:, ~rows.columns.duplicated()]


def _parsed(file: str) -> object:
    with reading(file), open(file, "rb") as stream:
        if not (stream.seekable() and _JSON.match(start := stream.read(4096))):
            return None
        if os.path.getsize(file) > MOST_BYTES:
            raise UserError(f"{file} is over the limit of 2 GB for JSON. Split it by folder.")
        try:
            return from_json(start + stream.read())
        except ValueError as error:
            if b'"images"' in start or b'"info"' in start:
                raise UserError(f"{file} is damaged JSON: {error}. Write it again.") from None
    return None


def of_file(
    file: str, dataset: DatasetSettings, lists: Lists, read: Callable[[str], Table]
) -> pd.DataFrame | None:
    """The rows of JSON or of a catalogue. None for any other file."""
    if os.path.isfile(database := os.path.join(file, CATALOGUE)):
        lists.watched.append(Path(database))
        return catalogue.confirmed(database)
    beside = os.path.join(os.path.dirname(file), PACKAGE)
    if os.path.basename(file) == "observations.csv" and os.path.isfile(beside):
        file = beside
    file = os.path.join(file, PACKAGE) if is_listed_folder(file) else file
    if not (os.path.isfile(file) and isinstance(content := _parsed(file), dict)):
        return None
    lists.watched.append(Path(file))
    try:
        if "resources" in content:
            name, base = "Camtrap DP", image_base(file, dataset)
            rows = camtrap_dp.from_package(
                file, content, base, lists, lambda f: _under_titles(read(f))
            )
            return rows.assign(
                image=[os.path.abspath(os.path.join(base, p)) for p in rows["image"]]
            )
        if "images" in content and "annotations" in content:
            name = "COCO"
            return coco.from_json(content)
        first = content["images"][:1] if isinstance(content.get("images"), list) else []
        if "detection_categories" in content or (
            first and isinstance(first[0], dict) and "file" in first[0]
        ):
            name = "MegaDetector's format"
            return megadetector.from_json(content)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        fault = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise UserError(f"{file} departs from {name}: {fault}. Write it again.") from None
    return None


def of_table(table: Table, dataset: DatasetSettings, lists: Lists) -> pd.DataFrame | None:
    """The rows of MOT or of MegaDetector's CSV. None for any other table."""
    if dataset.columns.keys() & {"image", "box"} or not table.head:
        return None
    if mot.is_mot(table):
        root = dataset.root_of("train")
        return mot.from_table(table, root and os.path.expanduser(root), dataset.least_confidence)
    titles = {*map(name_key, table.head[0])}
    detected = {"detections", "maxconfidence"} <= titles or {"category", "conf"} <= titles
    return megadetector.from_csv(_under_titles(table)) if detected else None


def wanted_boxes(
    file: str, rows: pd.DataFrame, dataset: DatasetSettings, lists: Lists
) -> pd.Series:
    """By `kind` and `confidence`."""
    least = LEAST_CONFIDENCE if dataset.least_confidence is None else dataset.least_confidence
    confidences = pd.to_numeric(
        rows.get("confidence", pd.Series(None, rows.index)), errors="coerce"
    )
    kinds = rows["kind"].mask(confidences < least, EMPTY)
    usual = next((kind for kind in (ANIMAL, PERSON, OTHER) if (kinds == kind).any()), ANIMAL)
    if usual == PERSON and not dataset.finds():
        lists.cautions.append(
            f"{file} has no animal, so its people are taken. `--find animal` leaves them out."
        )
    return kinds == (dataset.finds() or usual)


def as_table(file: str, rows: pd.DataFrame, dataset: DatasetSettings, lists: Lists) -> Table:
    """Of the boxes of the wanted kind. `lists` gets the pictures that have none, or that failed."""
    if rows.empty:
        raise UserError(f"{file} lists no picture. Give another file.")
    base, units = image_base(file, dataset), rows.attrs.get(UNITS)
    paths = resolve_paths(map(str, rows["image"]), base, moved=True)
    rows = rows.assign(image=paths)
    if "kind" in rows:
        wanted, failed = wanted_boxes(file, rows, dataset, lists), rows["kind"] == FAILED
        causes = rows[failed].reindex(columns=["image", "cause"]).itertuples()
        lists.problems += (
            Problem(file, n, f"{p}: the detector failed ({c})") for n, p, c in causes
        )
        lists.empty += (
            rows["image"][~rows["image"].isin(rows["image"][wanted | failed])].unique().tolist()
        )
        rows = rows[wanted].drop(columns=["kind", "cause"], errors="ignore")
        if rows.empty:
            raise NothingFound(
                f"{file} has no box of {dataset.finds() or 'any kind'} that is sure enough. Check "
                "`find` and `least_confidence`."
            )
    rows = rows.assign(image=rows["image"].map(os.path.abspath)).astype(object)
    texts = rows.where(rows.notna(), "").map(str)
    table = Table.titled(file, texts.loc[:, (texts != "").any()])
    table.box_format, table.box_units = "xywh", units
    return table
