"""The time, the place and the camera of each picture: from its list, or else from itself."""

import re
from collections.abc import Sequence
from unicodedata import normalize

import numpy as np
import pandas as pd

from pairsight.data.capture import Capture, camera_name, capture_of_file
from pairsight.data.lists.table import NOTHING, name_key
from pairsight.data.lists.times import DATE_PARTS, clock, joined_date, joined_time, zone_of
from pairsight.data.references import source_file

TITLES = {
    "stamp": (
        "datetime",
        "timestamp",
        "datetimeoriginal",
        "datecaptured",
        "capturetime",
        "createdate",
    ),
    "date": ("date", "datetaken", "capturedate", "eventdate", "sightingdate", "encounterdate"),
    "time": ("time", "timeofday", "eventtime"),
    "latitude": ("latitude", "lat", "decimallatitude", "gpslatitude", "encounterdecimallatitude"),
    "longitude": (
        *("longitude", "lon", "long", "lng", "decimallongitude", "gpslongitude"),
        "encounterdecimallongitude",
    ),
    "camera": ("camera", "cameraid", "cam", "station", "trap", "deploymentid", "location", "site"),
    "latitude side": ("ns", "latref", "latituderef", "gpslatituderef", "lathemisphere"),
    "longitude side": (
        "ew",
        "lonref",
        "longref",
        "longituderef",
        "gpslongituderef",
        "lonhemisphere",
    ),
    **{part: (part,) for part in DATE_PARTS},
    "sighting": ("tracklet", "trackletid", "sighting", "sightingid"),
    "track": ("tracklet", "trackletid"),
    "kind": ("category", "label", "detectioncategory"),
    "verdict": ("verdict",),
    "identity": ("identity",),
    "burst": (
        *("burst", "burstid", "seqid", "sequence", "sequenceid", "event", "eventid", "clip"),
        *("clipid", "video", "videoid", "encounter", "encounterid"),
    ),
    "seconds": ("seconds",),
    "frame": ("framenum", "framenumber", "frameindex", "frame"),
    "confidence": ("confidence", "conf"),
}
_SIGNS = str.maketrans(",\u2212\u2013", ".--")


def listed_values(columns: Sequence[dict[str, str]], role: str) -> pd.Series:
    """Each row's cell under the first of the role's titles that its list has, or nothing."""
    found: dict[tuple[str, ...], str] = {}

    def cell(row: dict[str, str]) -> str:
        if (titles := tuple(row)) not in found:
            keys = {name_key(title): title for title in reversed(titles)}
            found[titles] = next((keys[key] for key in TITLES[role] if key in keys), "")
        return "" if (text := row.get(found[titles], "")) in NOTHING else text

    return pd.Series([cell(row) for row in columns], dtype=object)


def numbers(texts: pd.Series) -> pd.Series:
    plain = texts.map(lambda t: normalize("NFKC", t).translate(_SIGNS).rstrip("° "))
    found = pd.to_numeric(plain, errors="coerce").astype(float)
    return found.where(np.isfinite(found))


def _with_hemispheres(columns: Sequence[dict[str, str]], role: str) -> pd.Series:
    texts, sides = (listed_values(columns, own) for own in (role, f"{role} side"))
    return texts.mask(texts != "", texts + sides.map(lambda side: side[:1] * side.isalpha()))


def _degrees(texts: pd.Series, most: int, cautions: list[str]) -> pd.Series:
    found = numbers(texts.map(lambda text: text.strip("NSEWnsew ")))
    negative = texts.map(lambda text: bool(re.search(r"^[SW]|[SW]$", text.upper()))).astype(bool)
    found = found.mask(negative, -found.abs())
    found = found.where(found.abs() <= most)
    if len(unread := texts[(texts != "") & found.isna()]):
        cautions.append(
            f"{len(unread):,} coordinates, such as '{unread.iloc[0]}', are not decimal degrees, "
            "and give no place."
        )
    return found


def circumstances(
    images: Sequence[str], columns: Sequence[dict[str, str]], cautions: list[str]
) -> pd.DataFrame:
    """The fields of `Capture`, whether the time is `exact` or only a day, and what is listed."""
    files = [*map(source_file, images)]
    captures = {file: capture_of_file(file) for file in dict.fromkeys(files)}
    own = pd.DataFrame([captures[file] for file in files], columns=Capture._fields)
    stamp, date, time = (listed_values(columns, role) for role in ("stamp", "date", "time"))
    parts = map(joined_date, *(listed_values(columns, role) for role in DATE_PARTS))
    date = date.where(date != "", pd.Series([*parts], dtype=object))
    texts = pd.Series([*map(joined_time, stamp, date, time)], dtype=object)
    listed, exact = clock(texts, cautions), texts.map(lambda text: ":" in text[8:]).astype(bool)
    # A list that gives only the day leaves the hour to a photo of that day.
    counts = listed.notna() & (exact | (own["time"] // 86400 != listed // 86400))
    north, east = (
        _degrees(_with_hemispheres(columns, role), most, cautions)
        for role, most in (("latitude", 90), ("longitude", 180))
    )
    placed, cameras = north.notna() & east.notna(), listed_values(columns, "camera")
    return pd.DataFrame(
        {
            "time": listed.where(counts, own["time"]),
            "zone": texts.map(zone_of).where(counts, own["zone"]),
            "exact": exact | ~counts,
            "latitude": north.where(placed, own["latitude"]),
            "longitude": east.where(placed, own["longitude"]),
            "camera": cameras.where(cameras != "", own["camera"].map(camera_name)),
            "listed_time": counts,
            "listed_place": placed,
            "listed_camera": cameras != "",
        }
    )
