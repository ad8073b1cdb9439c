"""Erasing an individual for good: its rows, its crops, and whatever was made of them."""

import json
import os
import re
import shutil
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from pairsight.catalogue.crops import reference_of
from pairsight.catalogue.decisions import individual, row_named
from pairsight.catalogue.journal import Decision
from pairsight.catalogue.store import UPLOADED, Store, among
from pairsight.core import feature_cache
from pairsight.data import images
from pairsight.data.pictures import SIGNATURE, content_of
from pairsight.data.shrinking import USUAL_SIDE
from pairsight.errors import UserError
from pairsight.files import Json, cache_folder

_BOXES = """SELECT boxes.*, path, stamp, digest, file FROM boxes JOIN photos ON photos.id = photo
LEFT JOIN crops ON crops.id = crop WHERE sighting IN """
MADE_OF_CROPS = (
    "results/_datasets/*/shards",
    "results/*/details",
    "results/*.html",
    "logs",
    "checkpoints",
    ".pairsight/digests",
    "confirmed.csv",
)
"""In the project. A refit makes them again."""


def _count(changes: list[list[Any]]) -> int:
    return len({number for table, number, *_ in changes if table == "sightings"}) or 1


def _cleaned_log(store: Store, gone: dict[str, set[int]]) -> list[Json]:
    """Without all that mentions these rows. Returns the states of the changes that it removes."""
    references = dict.fromkeys(("individual", "other", "merged_into"), "individuals")
    removed, references["sighting"] = list[Json](), "sightings"

    def mentions(values: Json | None) -> bool:
        return any((values or {}).get(key) in gone[table] for key, table in references.items())

    earlier = dict[int, Json]()
    for row in store.rows("SELECT * FROM decisions ORDER BY id"):
        kept = []
        for table, number, before, after in (changes := json.loads(row["changes"])):
            if table == "sightings" and "individual" in after:
                # One that has moved on goes back to where it was before it had this name.
                if mentions(before):
                    before = before | earlier.get(number, {"state": "waiting", "individual": None})
                if mentions(after) and not row["undone"]:
                    earlier[number] = before
            if number in gone.get(table, ()) or mentions(before) or mentions(after):
                removed += filter(None, (before, after))
            else:
                kept.append([table, number, before, after])
        if row["kind"] == "split" and row["individual"] in gone["individuals"]:
            row |= {"kind": "part", "individual": None}
        if mentions(row) or not kept:
            store.run("DELETE FROM decisions WHERE id = ?", [row["id"]])
        elif kept != changes:
            own = {key: row[key] for key in ("kind", "individual")} | {"count": _count(kept)}
            store.update("decisions", row["id"], own | {"changes": json.dumps(kept)})
    return removed


def _erase_slips(store: Store, numbers: set[int]) -> None:
    """Names that its sightings once had, as a mistyped one, and that nothing else mentions."""
    changes = store.column("SELECT changes FROM decisions")
    logged = {int(n) for text in changes for n in re.findall(r'"individuals?"[:,] (\d+)', text)}
    uses = {
        "sightings": ["individual"],
        "rejections": ["individual"],
        "individuals": ["merged_into"],
        **{table: ["individual", "other"] for table in ("apart", "decisions")},
    }
    unused = (
        f"id NOT IN (SELECT {key} FROM {table} WHERE {key})"
        for table in uses
        for key in uses[table]
    )
    store.run(
        f"DELETE FROM individuals WHERE id IN {among(numbers - logged)} AND {' AND '.join(unused)}"
    )


def to_forget(store: Store, name: str) -> int:
    """Also a name that only the history still has."""
    row = store.row("individuals", row_named(store, name) or individual(store, name))
    if (root := store.row("individuals", row["root"])) != row:
        raise UserError(
            f"'{name}' was merged into '{root['name']}'. To erase both, give that name. To erase "
            "one, undo the merge first."
        )
    return int(row["id"])


def _contents(store: Store, boxes: list[Json], crops: list[Json]) -> set[int]:
    """Of the crops, and of the same boxes as a command reads them from the photos."""
    found = {
        *np.frombuffer(b"".join(crop["signature"] for crop in crops), SIGNATURE)["content"].tolist()
    }
    images.spool_frames(references := [reference_of(store, box) for box in boxes])
    for reference in references:
        with suppress(images.ImageError):
            found |= {content_of(images.load(reference, side)) for side in (None, USUAL_SIDE)}
    return found


def _erase_cached(contents: set[int]) -> None:
    feature_cache.forget(contents)
    for file in cache_folder("indexes").glob("*.npz"):
        with suppress(OSError, ValueError, KeyError, zipfile.BadZipFile):
            with np.load(file, allow_pickle=False) as stored:
                holds = np.isin(stored["pictures"]["content"], list(contents)).any()
            if holds:
                file.unlink()


def forget(store: Store, name: str, revision: int | None = None) -> Json:
    """The user's own photos stay. One that was uploaded goes, unless it shows another too."""
    with store.lock("refit"), store.lock("matching"):
        with store.writing() as now:
            root = Decision(store, now).seen("individuals", to_forget(store, name), revision)["id"]
            own = store.column("SELECT id FROM individuals WHERE root = ?", [root])
            sightings = store.column("SELECT id FROM named WHERE root = ?", [root])
            boxes = store.rows(_BOXES + among(sightings))
            gone = {
                "individuals": {*own},
                "sightings": {*sightings},
                "boxes": {b["id"] for b in boxes},
            }
            removed = _cleaned_log(store, gone)
            numbers = {state["crop"] for state in (*removed, *boxes) if state.get("crop")}
            for statement in (
                f"rejections WHERE individual IN {among(own)} OR sighting IN {among(sightings)}",
                f"apart WHERE individual IN {among(own)} OR other IN {among(own)}",
                f"boxes WHERE sighting IN {among(sightings)}",
                f"sightings WHERE id IN {among(sightings)}",
                f"individuals WHERE id IN {among(own)}",
                "offers",
            ):
                store.run(f"DELETE FROM {statement}")
            _erase_slips(store, {own["individual"] for own in removed if own.get("individual")})
            unused = {
                table: f"FROM {table} WHERE id IN {among(ids)} "
                f"AND id NOT IN (SELECT {key} FROM boxes WHERE {key})"
                for table, key, ids in (
                    ("crops", "crop", numbers),
                    ("photos", "photo", [b["photo"] for b in boxes]),
                )
            }
            crops, photos = (store.rows(f"SELECT * {rows}") for rows in unused.values())
            for rows in unused.values():
                store.run(f"DELETE {rows}")
            _erase_cached(_contents(store, boxes, crops))
            paths = (os.fsdecode(photo["path"]) for photo in photos)
            files = [*(crop["file"] for crop in crops), *filter(UPLOADED.fullmatch, paths)]
            store.set("to_erase", store.setting("to_erase", []) + files)
            store.set("layout", now)
        finish_erasing(store)
    learnt = any(own["taken"] for own in store.setting("refits", []))
    warning = "Models have learnt from its photos. Refit, and delete those in project/kept-models."
    return {"sightings": len(sightings), "photos": len(photos), "warnings": [warning] * learnt}


def finish_erasing(store: Store) -> None:
    """The files go after their rows, and after a kill the next command removes them."""
    if not (files := store.setting("to_erase")):
        return
    for file in files:
        if Path(file).parts[0] in ("crops", "photos") and ".." not in Path(file).parts:
            Path(store.path(file)).unlink(missing_ok=True)
    for path in (path for own in MADE_OF_CROPS for path in (store.folder / "project").glob(own)):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    with store.writing():
        store.set("to_erase", [])
