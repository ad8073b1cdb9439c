"""Taking in photos, clips, folders and lists. The files are only ever read."""

import json
import os
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pairsight.backbones.graphs.session import usable_cores
from pairsight.catalogue import matching
from pairsight.catalogue.crops import crop_number, write_crop
from pairsight.catalogue.labels import UNDER_TWO_NAMES, with_labels
from pairsight.catalogue.listed import take_facts, take_names
from pairsight.catalogue.store import Store
from pairsight.data import images, spool
from pairsight.data.clips import FIND, has_clip_suffix
from pairsight.data.lists import Lists
from pairsight.data.references import source_file
from pairsight.data.shapes import shapes_of
from pairsight.detection.detector import overlaps
from pairsight.detection.shots import time_text
from pairsight.detection.sightings import with_best
from pairsight.errors import UserError, some
from pairsight.files import Json, file_digest, file_stamp
from pairsight.inference.inputs import read_shots
from pairsight.progress import progress
from pairsight.tasks.reid.data.settings import ReidDataset
from pairsight.tasks.reid.questions.sightings import linked

SAME_BOX, ENOUGH_SHAPES = 0.5, 20


def _plain(value: Any) -> Any:
    return None if pd.isna(value) else value.item() if isinstance(value, np.generic) else value


@dataclass
class _Intake:
    store: Store
    lists: Lists
    refused: dict[str, str] = field(default_factory=dict)
    """A reason for each path."""
    photos: dict[str, Json] = field(default_factory=dict)
    """By path, the rows of the files that can be read."""

    def read_files(self, paths: list[str]) -> None:
        with progress("Reading files", len(paths), "file") as bar:
            for path in paths:
                try:
                    if not (header := images.header_of(path)):
                        images.decode(images.read_source(path))
                    assert header, "what decodes has a header"
                    own: Json = {"stamp": file_stamp(os.stat(path)), "digest": file_digest(path)}
                    own |= {"path": self.store.stored_path(path)}
                    self.photos[path] = own | {"width": header.width, "height": header.height}
                except (images.ImageError, OSError) as error:
                    self.refused[path] = str(error)
                bar.update()

    def known_box(self, shot: Any) -> int:
        """The one that is there already, or 0."""
        query = """SELECT boxes.* FROM boxes JOIN photos ON photos.id = photo
        WHERE digest = ? AND frame IS ?"""
        for box in self.store.rows(query, [self.photos[shot.path]["digest"], _plain(shot.frame)]):
            own = [json.loads(box[key] or "null") for key in ("corners", "first_corners")]
            if (
                not (shot.box and own[0])
                or overlaps(np.array([shot.box]), np.array([*filter(None, own)])).max() > SAME_BOX
            ):
                return int(box["id"])
        return 0

    def crop(self, shot: Any) -> Json | None:
        try:
            digest = self.photos[shot.path]["digest"]
            return write_crop(self.store, shot.image, digest, _plain(shot.frame), shot.box)
        except images.ImageError as error:
            self.refused[shot.image] = str(error)
            return None

    def with_crops(self, shots: pd.DataFrame) -> pd.DataFrame:
        """Without the sightings of which no frame can be read."""
        best, crops = shots[shots["best"]], {}
        images.spool_frames(best["image"])
        with (
            ThreadPoolExecutor(usable_cores()) as pool,
            progress("Cropping", len(best), "box") as bar,
        ):
            for row, crop in zip(best.index, pool.map(self.crop, best.itertuples()), strict=True):
                crops[row] = crop
                bar.update()
        shots = shots.assign(crop=pd.Series([*map(crops.get, shots.index)], shots.index, object))
        usable = shots["sighting"].isin(shots["sighting"][shots["crop"].notna()])
        return shots[usable & ~shots["image"].isin([*self.refused])].reset_index(drop=True)

    def photo_numbers(self, paths: Sequence[str]) -> tuple[dict[str, int], int]:
        """Also how many are new. One that is known, but no longer where it was, gets this path."""
        store, numbers, added = self.store, {}, 0
        for path in paths:
            own = self.photos[path]
            found = store.rows("SELECT * FROM photos WHERE digest = ?", [own["digest"]])
            numbers[path], added = (
                found[0]["id"] if found else store.insert("photos", own),
                added + (not found),
            )
            if found and (found[0]["path"] == own["path"] or not store.has_file(found[0])):
                store.update("photos", found[0]["id"], own)
        return numbers, added

    def sighting(self, shots: list[Any], photos: dict[str, int], revision: int) -> int:
        first = min(shots, key=lambda shot: np.nan_to_num(shot.time, nan=np.inf))
        facts = {key: _plain(getattr(first, key)) for key in ("time", "latitude", "longitude")}
        together = self.photos[first.path]["digest"][:12] * (len(shots) > 1)
        facts["visit"] = (time_text(first.time) or "")[:10] or first.visit or together
        facts |= {
            "zone": first.zone,
            "camera": first.camera,
            "side": first.side,
            "revision": revision,
        }
        number = self.store.insert("sightings", facts)
        for shot in shots:
            box = {key: _plain(getattr(shot, key)) for key in ("frame", "confidence", "time")}
            box |= dict.fromkeys(("corners", "first_corners"), shot.box and json.dumps(shot.box))
            box |= {
                "photo": photos[shot.path],
                "sighting": number,
                "columns": json.dumps(shot.columns),
            }
            self.store.insert(
                "boxes", box | {"crop": shot.crop and crop_number(self.store, shot.crop)}
            )
        return number


def _shapes(store: Store, matcher: matching.Matcher | None) -> Json | None:
    """Of the model's crops, or else of the catalogue's."""
    sizes = np.array(store.run("SELECT height, width FROM crops ORDER BY id LIMIT 2000").fetchall())
    return (matcher and matcher.shapes) or (
        shapes_of(sizes) if len(sizes) >= ENOUGH_SHAPES else None
    )


def _linked(store: Store, shots: pd.DataFrame, matcher: matching.Matcher | None) -> pd.DataFrame:
    """Crops of one burst, if a model can say which belong together."""
    if not (matcher and matcher.folder and shots["open"].any()):
        return shots
    files = pd.Series([crop and store.path(crop["file"]) for crop in shots["crop"]]).where(
        shots["open"]
    )
    places, distinct = pd.factorize(files)
    return linked(
        shots.assign(place=places), matcher.scorer(distinct.tolist()), matcher.calibration
    )


def _read(
    store: Store, paths: list[str], dataset: ReidDataset, names: bool, shapes: Json | None
) -> tuple[_Intake, pd.DataFrame]:
    shots, lists = read_shots(
        paths, dataset, shapes, partial(with_labels, dataset=dataset, names=names)
    )
    intake = _Intake(store, lists)
    for problem in lists.problems:
        path, _, cause = (
            problem.cause.rpartition(": ")
            if not problem.row
            else (f"{problem.file}, row {problem.row}", "", problem.cause)
        )
        intake.refused[path or problem.file] = cause
    for folder in filter(os.path.isdir, [] if dataset.find else paths):
        clips = filter(has_clip_suffix, images.walk_images(folder, others=True)[0])
        intake.refused |= dict.fromkeys(clips, f"a clip. {FIND}")
    intake.read_files(list(dict.fromkeys([*shots["path"], *filter(os.path.isfile, lists.empty)])))
    shots = shots[shots["path"].isin([*intake.photos])]
    keys = [
        (intake.photos[own.path]["digest"], own.image.removeprefix(own.path))
        for own in shots.itertuples()
    ]
    copies = pd.Series(pd.factorize(pd.Series(keys, dtype=object))[0], shots.index)
    names_of = shots["identity"].mask(shots["identity"] == "").groupby(copies)
    if (twice := names_of.transform("nunique") > 1).any():
        lists.cautions.append(UNDER_TWO_NAMES.format(some(shots["image"][twice].tolist())))
    shots = shots.assign(identity=names_of.transform("first").mask(twice).astype(object).fillna(""))
    return intake, shots[~copies.duplicated()]


def add(
    store: Store,
    inputs: Sequence[str | os.PathLike[str]],
    dataset: ReidDataset,
    model: Path | None = None,
    names: bool = True,
    who: str | None = None,
) -> Json:
    """With `names`, a list's identities or a folder's subfolders count as confirmed."""
    paths = [os.path.expanduser(path) for path in inputs]
    if above := [p for p in paths if store.folder.is_relative_to(os.path.abspath(p))]:
        raise UserError(
            f"{above[0]} holds the catalogue itself. Keep the catalogue outside the photos' folder."
        )
    with store.lock("matching"):
        given = matching.copied(store, model) if model else None
        matcher = given or matching.current(store)
        intake, shots = _read(store, paths, dataset, names, _shapes(store, matcher))
        shots = shots.assign(known=[*map(intake.known_box, shots.itertuples())])
        fresh = with_best(shots[shots["known"] == 0])
        fresh = _linked(store, intake.with_crops(fresh), matcher)
        kept = {*fresh["path"], *shots["path"][shots["known"] > 0]}
        failed = {*map(source_file, intake.refused)} - kept
        members = defaultdict(list)
        for shot in fresh.itertuples():
            members[shot.sighting].append(shot)
        with store.writing() as revision:
            photos, added = intake.photo_numbers(
                [path for path in intake.photos if path not in failed]
            )
            known = shots[shots["known"] > 0]
            take_facts(store, known, who, intake.lists.cautions)
            listed = [
                (store.row("boxes", s.known)["sighting"], s.identity) for s in known.itertuples()
            ]
            for own in members.values():
                listed.append((intake.sighting(own, photos, revision), own[0].identity))
            named = take_names(store, listed, who, intake.lists.cautions)
            store.set("layout", revision)
            store.set("find", dataset.find or store.setting("find"))
        spool.clear()
        matching.catch_up(store, given)
    return {
        "added": added,
        "already_there": len(photos) - added,
        "refused": [{"path": path, "reason": why} for path, why in intake.refused.items()],
        "sightings": len(members),
        "named": named,
        "empty": list(dict.fromkeys(intake.lists.empty)),
        "warnings": list(dict.fromkeys(intake.lists.warnings))[:20],
    }
