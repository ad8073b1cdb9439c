"""What the commands and the pages show of the store."""

import json
import os
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from pairsight.catalogue.advice import advice, recent_ranks
from pairsight.catalogue.store import Store, among
from pairsight.data.clips import has_clip_suffix
from pairsight.files import Json

PAGE, CURVE_POINTS = 48, 200
SAYINGS = {
    "name": "Named sighting {sighting} {individual}",
    "new": "Made sighting {sighting} a new individual, {individual}",
    "move": "Moved sighting {sighting} to {individual}",
    "reject": "Sighting {sighting} is not {individual}",
    "unclear": "Cannot tell who sighting {sighting} is",
    "keep": "Sighting {sighting} stays {individual}",
    "side": "Set the side of sighting {sighting}",
    "bulk": "Confirmed {count} of the model's sure matches",
    "list": "Took the names of {count} of the added sightings from their list or folders",
    "rename": "Renamed {old} to {new}",
    "note": "Changed the notes on {individual}",
    "merge": "Merged {individual} into {other}",
    "apart": "{individual} and {other} are two individuals",
    "split": "Split {other} from {individual}",
    "part": "Made {other} an individual of its own",
    "facts": "Took times, places or cameras from a list, for {count} of the earlier sightings",
    "box": "Corrected a box of sighting {sighting}",
    "draw": "Drew a box, which is sighting {sighting}",
    "separate": "Made a frame a sighting of its own, {sighting}",
}
_PER_INDIVIDUAL = """
SELECT root AS id, sum(own) AS sightings, min(earliest) AS first, max(latest) AS last,
       min(start) AS start
FROM (SELECT individual, count(*) AS own, min(time) AS earliest, max(time) AS latest,
             min(id) AS start
      FROM sightings WHERE individual IS NOT NULL GROUP BY individual)
JOIN individuals ON id = individual GROUP BY root
"""
_EMPTY = "FROM photos WHERE NOT EXISTS (SELECT 1 FROM boxes WHERE photo = photos.id)"


def day(seconds: float | None, length: int = 10) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat(" ")[:length]


def counts(store: Store) -> Json:
    queries = {
        "photos": "photos",
        "sightings": "sightings",
        "individuals": "(SELECT DISTINCT root FROM individuals "
        "WHERE EXISTS (SELECT 1 FROM sightings WHERE individual = individuals.id))",
        "waiting": "sightings WHERE state = 'waiting'",
        "decisions": "decisions WHERE undone IS NULL",
        "confirmed": "sightings WHERE state = 'confirmed'",
        "unclear": "sightings WHERE state = 'unclear'",
        "named_by_model": "offers JOIN sightings ON id = sighting "
        "WHERE verdict = 'named' AND state = 'waiting'",
    }
    with store.reading():
        return {key: store.value(f"SELECT count(*) FROM {rows}") for key, rows in queries.items()}


def _said(store: Store, row: Json) -> Json:
    query = "SELECT name FROM individuals WHERE id = ?"
    words = row | {key: store.value(query, [row[key]]) for key in ("individual", "other")}
    if row["kind"] == "rename":
        changes = json.loads(store.row("decisions", row["id"])["changes"])
        *_, before, after = next(own for own in changes if own[1] == row["individual"])
        words |= {"old": before["name"], "new": after["name"]}
    return row | {"text": SAYINGS[row["kind"]].format(**words)}


def history(store: Store, before: int | None = None, most: int = PAGE) -> list[Json]:
    """The latest first."""
    columns = "id, kind, who, time, sighting, individual, other, count, model, probability, undone"
    query = f"SELECT {columns} FROM decisions WHERE id < ? ORDER BY id DESC LIMIT ?"
    return [_said(store, row) for row in store.rows(query, [min(before or 1 << 62, 1 << 62), most])]


def decision(store: Store, number: int) -> Json:
    return history(store, number + 1, 1)[0] if number else {"id": 0, "text": "It was so already"}


def _shown(row: Json) -> Json:
    """A row with its time in words, and its file's name."""
    name = os.path.basename(os.fsdecode(row.pop("path"))).encode(errors="replace").decode()
    return row | {
        "time": day(row["time"], 16),
        "file": name,
        "corners": json.loads(row["corners"] or "null"),
    }


_PICTURES = """
SELECT crops.id AS crop, crops.width, crops.height, boxes.id AS box, photo, frame, corners, path,
       sighting, sightings.time, latitude, longitude, camera, side, sightings.revision
FROM sightings JOIN boxes ON sighting = sightings.id JOIN crops ON crops.id = crop
JOIN photos ON photos.id = photo WHERE
"""


def pictures(store: Store, crops: Sequence[int]) -> dict[int, Json]:
    return {row["crop"]: _shown(row) for row in store.rows(f"{_PICTURES} crop IN {among(crops)}")}


def pictures_of(store: Store, root: int, most: int, start: int = 0) -> list[Json]:
    """One of each sighting, the latest first."""
    own = "individual IN (SELECT id FROM individuals WHERE root = ?) GROUP BY sighting"
    query = f"{_PICTURES} {own} ORDER BY sightings.time DESC, sighting DESC LIMIT ? OFFSET ?"
    return [*map(_shown, store.rows(query, [root, most, start]))]


def sighting(store: Store, number: int) -> Json:
    row = store.row("sightings", number)
    own = [*map(_shown, store.rows(f"{_PICTURES} sighting = ? ORDER BY boxes.id", [number]))]
    named = store.rows("SELECT root, identity FROM named WHERE id = ?", [number])
    frames = store.value("SELECT count(*) FROM boxes WHERE sighting = ?", [number])
    return (
        row
        | {"time": day(row["time"], 16), "pictures": own, "frames": frames}
        | (named[0] if named else {})
    )


def individuals(store: Store, text: str = "", page: int = 0) -> Json:
    """Those with this text in a name or in their notes."""
    names, wanted = (
        store.rows("SELECT id, root, name, notes FROM individuals"),
        text.strip().casefold(),
    )
    fitting = {
        own["root"] for own in names if wanted in f"{own['name']}\n{own['notes']}".casefold()
    }
    by_id = {own["id"]: own["name"] for own in names}
    rows = [
        own | {"name": by_id[own["id"]]}
        for own in store.rows(_PER_INDIVIDUAL)
        if own["id"] in fitting
    ]
    rows.sort(key=lambda own: (own["name"].casefold() != wanted, own["name"].casefold()))
    cover = "SELECT crop FROM boxes WHERE sighting = ? AND crop IS NOT NULL"
    shown = [
        own
        | {
            "first": day(own["first"]),
            "last": day(own["last"]),
            "crop": store.value(cover, [own["start"]]),
        }
        for own in rows[page * PAGE : (page + 1) * PAGE]
    ]
    return {"total": len(rows), "pages": -(-len(rows) // PAGE), "individuals": shown}


def individual(store: Store, number: int, page: int = 0) -> Json:
    root = store.row("individuals", store.row("individuals", number)["root"])
    query = "SELECT * FROM individuals WHERE root = ? AND id != root"
    seen = store.rows(
        "SELECT id, time, latitude, longitude FROM named WHERE root = ? ORDER BY time", [root["id"]]
    )
    return root | {
        "merged": [
            {key: own[key] for key in ("name", "notes")} for own in store.rows(query, [root["id"]])
        ],
        "seen": seen,
        "pages": -(-len(seen) // PAGE),
        "pictures": pictures_of(store, root["id"], PAGE, page * PAGE),
    }


def photo(store: Store, number: int, frame: int | None) -> Json:
    row = store.row("photos", number)
    boxes = store.rows("SELECT id, frame, corners FROM boxes WHERE photo = ?", [number])
    own = [
        box | {"corners": json.loads(box["corners"] or "null")}
        for box in boxes
        if box["frame"] == frame
    ]
    facts = {key: row[key] for key in ("id", "width", "height")}
    return facts | {
        "boxes": own,
        "count": len(boxes),
        "present": os.path.isfile(store.path(row["path"])),
    }


def set_aside(store: Store) -> Json:
    """The photos without a box, and the sightings that nobody could tell."""
    rows = store.rows(
        f"SELECT id, path, NULL AS time, NULL AS corners {_EMPTY} ORDER BY id DESC LIMIT {PAGE}"
    )
    query = f"{_PICTURES} state = 'unclear' GROUP BY sighting ORDER BY sighting DESC LIMIT {PAGE}"
    found = {
        "empty": [
            own | {"frame": 0 if has_clip_suffix(own["file"]) else None}
            for own in map(_shown, rows)
        ],
        "unclear": [*map(_shown, store.rows(query))],
    }
    return found | {"empty_count": store.value(f"SELECT count(*) {_EMPTY}")}


def discovery(store: Store) -> list[list[int]]:
    """Points of sightings so far and individuals so far, in the order of time."""
    query = """SELECT root FROM sightings JOIN individuals ON individuals.id = individual
    ORDER BY time IS NULL, time, sightings.id"""
    roots, found, points = store.column(query), set[int](), [[0, 0]]
    step = max(1, len(roots) // CURVE_POINTS)
    for start in range(0, len(roots), step):
        found.update(own := roots[start : start + step])
        points.append([start + len(own), len(found)])
    return points


def overview(store: Store) -> dict[str, Any]:
    model, refits = store.setting("model", {}), store.setting("refits", [])
    ranks = recent_ranks(store)
    tested = next(
        (
            own
            for own in reversed(refits)
            if own["after"] and own.get("model") in (None, model["key"])
        ),
        None,
    )
    return {
        "counts": counts(store),
        "discovery": discovery(store),
        "advice": advice(store),
        "model": {
            "kind": "fitted" if model.get("folder") else "starter",
            "recent": {"matches": len(ranks), "first": ranks.count(1)},
            "test": tested and tested | {"now": tested["after" if tested["taken"] else "before"]},
            "report": (store.folder / "project" / "results" / "report.html").is_file(),
        },
        "history": history(store, most=12),
    }
