"""Decisions on boxes: correct one, draw one, or make some of them a sighting of their own."""

import json
from collections.abc import Sequence

import numpy as np

from pairsight.catalogue.crops import crop_number, picture_reference, write_crop
from pairsight.catalogue.journal import Decision, deciding
from pairsight.catalogue.store import Stale, Store
from pairsight.data.capture import camera_name, capture_of_file
from pairsight.data.images import ImageError
from pairsight.data.references import LEAST_SIDE, box_reference
from pairsight.errors import UserError
from pairsight.files import Json

OCCASION = ("visit", "time", "zone", "latitude", "longitude", "camera")
WAITING = {"state": "waiting", "individual": None}


def _cut(store: Store, photo: int, frame: int | None, corners: Sequence[float]) -> Json:
    """The `corners` and the `crop` of a box."""
    row = store.row("photos", photo)
    whole = np.tile([row["width"], row["height"]], 2)
    box = np.rint(np.nan_to_num(corners)).clip(0, whole).astype(int).tolist()
    if min(box[2] - box[0], box[3] - box[1]) < LEAST_SIDE:
        raise UserError(f"A box is at least {LEAST_SIDE} pixels each way. Draw it larger.")
    reference = box_reference(picture_reference(store, row["path"], frame), box, False)
    try:
        crop = write_crop(store, reference, row["digest"], frame, box)
    except ImageError as error:
        raise UserError(
            f"{store.path(row['path'])}: {error}. If it has moved, add it from its new place."
        ) from None
    return {"corners": json.dumps(box), "crop": crop_number(store, crop)}


def correct(
    store: Store,
    box: int,
    corners: Sequence[float],
    revision: int | None = None,
    who: str | None = None,
) -> int:
    with deciding(store, "box", who) as decision:
        row = store.row("boxes", box)
        decision.facts["sighting"] = decision.seen("sightings", row["sighting"], revision)["id"]
        decision.put("boxes", box, **_cut(store, row["photo"], row["frame"], corners))
    return decision.number


def _beside(decision: Decision, like: Json) -> int:
    """A sighting that waits, of the same occasion."""
    number = decision.create("sightings", **WAITING, **{key: like[key] for key in OCCASION})
    decision.facts["sighting"] = number
    return number


def _occasion(store: Store, photo: int) -> Json:
    query = (
        "SELECT sightings.* FROM boxes JOIN sightings ON sightings.id = sighting WHERE photo = ?"
    )
    if found := store.rows(query, [photo]):
        return found[0]
    capture = capture_of_file(store.path(store.row("photos", photo)["path"]))
    return capture._asdict() | {"visit": "", "camera": camera_name(capture.camera)}


def draw(
    store: Store,
    photo: int,
    frame: int | None,
    corners: Sequence[float],
    boxes: int | None = None,
    who: str | None = None,
) -> int:
    """Another individual in a picture. `boxes` is how many the photo had when it was shown."""
    with deciding(store, "draw", who) as decision:
        if boxes not in (None, store.value("SELECT count(*) FROM boxes WHERE photo = ?", [photo])):
            raise Stale("Someone has drawn in this photo meanwhile. Look at it again.")
        like = {k: None if v != v else v for k, v in _occasion(store, photo).items()}
        own = {"photo": photo, "frame": frame, "time": like["time"]}
        decision.create(
            "boxes", **own, **_cut(store, photo, frame, corners), sighting=_beside(decision, like)
        )
    return decision.number


def separate(store: Store, box: int, revision: int | None = None, who: str | None = None) -> int:
    """A frame shows another individual than the rest. The frames nearest to it go with it."""
    with deciding(store, "separate", who) as decision:
        sighting = decision.seen("sightings", store.row("boxes", box)["sighting"], revision)
        query = "SELECT id, crop FROM boxes WHERE sighting = ? ORDER BY frame, time, id"
        rows = store.rows(query, [sighting["id"]])
        shown = [place for place, row in enumerate(rows) if row["crop"]]
        nearest = [rows[min(shown, key=lambda own: abs(own - n))]["id"] for n in range(len(rows))]
        if len(shown) < 2 or box not in nearest:
            raise UserError("This sighting has only that frame, so there is nothing to separate.")
        other = _beside(decision, sighting)
        for row in (row for row, own in zip(rows, nearest, strict=True) if own == box):
            decision.put("boxes", row["id"], sighting=other)
    return decision.number
