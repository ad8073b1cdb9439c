"""Sightings and pairs, as lists that Pairsight reads too."""

import json
import os
from collections import defaultdict
from pathlib import Path

import pandas as pd

from pairsight.catalogue.crops import reference_of
from pairsight.catalogue.exports.rows import Options, boxes, without_file
from pairsight.catalogue.store import Store
from pairsight.data.lists import name_key
from pairsight.detection.shots import time_text
from pairsight.inference.records import write_sheet, write_table

CORNERS = ["left", "top", "right", "bottom"]
NEIGHBOURS, AGAINST = 9, 3
"""A sighting is paired with so many others of its individual, or of one that it is not."""
_FIRST_BOXES = """
SELECT sighting, coalesce(root, 0) AS root, path, stamp, digest, frame, corners, file,
       min(boxes.id)
FROM boxes JOIN crops ON crops.id = crop JOIN photos ON photos.id = photo
LEFT JOIN named ON named.id = sighting GROUP BY sighting
"""


def _without_replaced(store: Store, rows: pd.DataFrame, options: Options) -> pd.DataFrame:
    """The crop stands for a photo whose path now leads to another picture."""
    present = rows["path"].map(lambda path: os.path.exists(store.path(path))).astype(bool)
    if (replaced := present & without_file(store, rows)).any():
        options.warnings.append(
            f"{rows['digest'][replaced].nunique():,} photos have been changed or replaced, so the "
            "catalogue's crops stand for them. Add the originals again from where they lie now."
        )
        rows.loc[replaced, "path"] = rows["file"]
        rows.loc[replaced, ["frame", "corners"]] = None
    return rows[rows["path"].notna()].reset_index(drop=True)


def write_sightings(store: Store, file: Path, options: Options) -> list[Path]:
    rows = _without_replaced(store, boxes(store), options)
    rows["path"], rows["time"] = (
        rows["path"].map(store.path),
        [*map(time_text, rows["time"], rows["zone"])],
    )
    corners = pd.DataFrame(
        [json.loads(own or "[]") or [None] * 4 for own in rows["corners"]],
        columns=CORNERS,
        dtype=object,
    )
    optional = rows[["camera", "side", "frame"]].join(corners)
    table = rows[["path", "identity", "sighting", "time", "latitude", "longitude"]]
    table = table.join(optional.loc[:, (optional.notna() & (optional != "")).any()])
    listed = pd.DataFrame([*map(json.loads, rows["columns"])])
    taken = {*map(name_key, [*table, *CORNERS, "image"])}
    write_sheet(
        file, table.join(listed[[title for title in listed if name_key(title) not in taken]])
    )
    return [file]


def write_pairs(store: Store, file: Path, options: Options) -> list[Path]:
    rows = store.rows(_FIRST_BOXES)
    images, members = {row["sighting"]: reference_of(store, row) for row in rows}, defaultdict(list)
    for row in rows:
        members[row["root"]].append(row["sighting"])
    members.pop(0, None)
    labels = {
        (a, b): 1
        for own in members.values()
        for n, a in enumerate(own)
        for b in own[n + 1 :][:NEIGHBOURS]
    }
    roots = dict(store.run("SELECT id, root FROM individuals").fetchall())
    against = [
        (sighting, roots[own])
        for sighting, own in store.run("SELECT sighting, individual FROM rejections")
    ]
    for a, b in store.run("SELECT individual, other FROM apart"):
        against += [(sighting, roots[b]) for sighting in members[roots[a]][:AGAINST]]
    for sighting, root in against:
        # A later name or merge overrules a rejection.
        if sighting not in members[root]:
            labels |= {(sighting, other): 0 for other in members[root][:AGAINST]}
    pairs = [(images[a], images[b], label) for (a, b), label in labels.items()]
    write_table(
        file, pd.DataFrame(pairs, columns=["image_a", "image_b", "label"]), ("image_a", "image_b")
    )
    return [file]
