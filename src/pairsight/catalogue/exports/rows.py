"""What every export starts from."""

from dataclasses import dataclass, field
from datetime import date

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from pairsight.catalogue.store import Store
from pairsight.errors import UserError

_BOXES = """
SELECT boxes.id AS box, sighting, identity, root, coalesce(boxes.time, named.time) AS time,
       named.time AS start, zone, latitude, longitude, camera, side, visit, frame, corners, columns,
       file, path, stamp, digest, photos.width, photos.height
FROM named JOIN boxes ON sighting = named.id JOIN photos ON photos.id = photo
LEFT JOIN crops ON crops.id = crop ORDER BY sighting, boxes.id
"""
RADIUS, WANDER = 6_378_137, 20
"""In metres: of the earth by WGS 84, and of a GPS that stands still."""
NEEDS = {"start": "a time", "latitude": "a place"}


@dataclass
class Options:
    days: float = 1
    """The length of an occasion."""
    start: date | None = None
    """Of the first occasion. By default the day of the first sighting."""
    zone: str | None = None
    """Of the cameras' clocks, where the photos do not say it."""
    species: str | None = None
    media: bool = False
    """Whether a Camtrap DP holds copies of the photos."""
    warnings: list[str] = field(default_factory=list)


def boxes(store: Store) -> pd.DataFrame:
    found = store.run(_BOXES)
    rows = pd.DataFrame(
        map(tuple, found), columns=[own[0] for own in found.description], dtype=object
    )
    return rows.astype(dict.fromkeys(("time", "start", "latitude", "longitude"), float))


def without_file(store: Store, rows: pd.DataFrame) -> pd.Series:
    photos = rows.drop_duplicates("digest")[["path", "stamp", "digest"]].to_dict("records")
    return rows["digest"].isin([own["digest"] for own in photos if not store.has_file(own)])


def posts(store: Store) -> pd.DataFrame:
    """By sighting, its `camera` and place. A camera keeps its place while its GPS wanders."""
    query = "SELECT id, camera, latitude, longitude FROM sightings WHERE latitude NOT NULL"
    rows = pd.DataFrame(store.rows(f"{query} ORDER BY id")).set_index("id")
    places = rows[["latitude", "longitude"]].to_numpy()
    (north, east), first = np.radians(places).T, np.full(len(rows), -1)
    globe = np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)
    tree = KDTree(RADIUS * np.column_stack([*globe, pd.factorize(rows["camera"])[0]]))
    for row, camera in enumerate(rows["camera"]):
        if first[row] < 0:
            near = np.array(tree.query_ball_point(tree.data[row], WANDER if camera else 1))
            first[near[first[near] < 0]] = row
    return rows.assign(latitude=places[first, 0], longitude=places[first, 1])


def at_posts(rows: pd.DataFrame, posts: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(
        **{key: rows["sighting"].map(posts[key]) for key in ("latitude", "longitude")}
    )


def having(rows: pd.DataFrame, options: Options, *columns: str) -> pd.DataFrame:
    """Those that have all that the format needs."""
    for column in columns:
        lacking = rows[column].isna()
        remedy = "It comes from EXIF, or from a list's `time`, `latitude` and `longitude`."
        if lacking.all():
            raise UserError(
                f"This export needs {NEEDS[column]}, and no confirmed sighting has one. {remedy}"
            )
        if count := rows["sighting"][lacking].nunique():
            options.warnings.append(f"{count:,} sightings without {NEEDS[column]} are left out.")
        rows = rows[~lacking]
    return rows
