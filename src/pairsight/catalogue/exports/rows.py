"""What every export starts from."""

from dataclasses import dataclass, field
from datetime import date

import pandas as pd

from pairsight.catalogue.store import Store
from pairsight.errors import UserError

_BOXES = """
SELECT boxes.id AS box, sighting, identity, root, coalesce(boxes.time, named.time) AS time,
       named.time AS start, zone, latitude, longitude, camera, side, visit, frame, corners, columns,
       file, path, digest, photos.width, photos.height
FROM named JOIN boxes ON sighting = named.id JOIN photos ON photos.id = photo
LEFT JOIN crops ON crops.id = crop ORDER BY sighting, boxes.id
"""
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
