"""The time, the place and the camera of each picture: from its list, or else from itself."""

import re
from collections.abc import Sequence
from unicodedata import normalize

import numpy as np
import pandas as pd

from pairsight.data.capture import Capture, camera_name, capture_of_file
from pairsight.data.lists.table import NOTHING, name_key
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
    "sighting": ("sighting", "sightingid", "tracklet", "trackletid"),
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
_SERIAL = re.compile(r"[3-6]\d{4}([.,]\d+)?")
"""A date as a spreadsheet counts it, in days."""
_ZONE = re.compile(r"(?<=\d\d:\d\d)(?::\d\d)?(?:\.\d+)? ?(Z|UTC|[-+]\d\d:?\d\d)$")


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


def _spelt_out(text: str) -> str:
    if not (serial := _SERIAL.fullmatch(text)):
        return text
    time = pd.Timestamp("1899-12-30") + pd.Timedelta(days=float(text.replace(",", ".")))
    return str(time.round("s") if serial[1] else time.date())


def _zone(text: str) -> str:
    if not (found := _ZONE.search(text)):
        return ""
    return f"{found[1][:3]}:{found[1][-2:]}" if found[1][0] in "+-" else "+00:00"


def _clock(texts: pd.Series, cautions: list[str]) -> pd.Series:
    """Seconds, as the clock on the spot showed them. Day and month must be told apart."""
    texts = texts.map(lambda t: t[: found.start(1)].strip() if (found := _ZONE.search(t)) else t)
    texts = texts.map(lambda text: re.sub(r"^(\d{4})[:/.](\d\d?)[:/.]", r"\1-\2-", text))
    parts = pd.DataFrame([re.findall(r"^(\d\d?)[-/.](\d\d?)[-/.]\d\d", t)[:1] for t in texts])
    pairs = np.array([[*map(int, own)] for own in parts.get(0, pd.Series()).dropna()]).reshape(
        -1, 2
    )
    day_first, month_first = (pairs[:, 0] > 12).any(), (pairs[:, 1] > 12).any()
    if day_first == month_first and (pairs[:, 0] != pairs[:, 1]).any():
        cautions.append(
            "The list's dates may have the day or the month first, so they give no time. Write "
            "them as 2024-03-31."
        )
        return pd.Series(np.nan, texts.index)
    iso, seconds = texts.map(lambda t: bool(re.match(r"\d{4}", t))), pd.Series(np.nan, texts.index)
    for own, first in (
        (iso, False),
        (~iso & texts.map(lambda t: bool(re.search(r"\d.*[-/. ].*[-/. ]", t))), day_first),
    ):
        times = pd.to_datetime(
            texts[own], errors="coerce", format="mixed", dayfirst=bool(first), utc=True
        )
        seconds[own] = (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    if len(unread := texts[(texts != "") & seconds.isna()]):
        cautions.append(f"{len(unread):,} dates, such as '{unread.iloc[0]}', cannot be read.")
    return seconds


def _degrees(texts: pd.Series, most: int, cautions: list[str]) -> pd.Series:
    sides = texts.map(lambda text: -1 if text.upper().endswith(("S", "W")) else 1).astype(float)
    found = sides * numbers(texts.map(lambda text: text.rstrip("NSEWnsew ")))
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
    """The fields of `Capture`, and whether the time is `exact` or only a day."""
    files = [*map(source_file, images)]
    captures = {file: capture_of_file(file) for file in dict.fromkeys(files)}
    own = pd.DataFrame([captures[file] for file in files], columns=Capture._fields)
    stamp, date, time = (listed_values(columns, role) for role in ("stamp", "date", "time"))
    stamp, date = stamp.map(_spelt_out), date.map(_spelt_out)
    # Without a fraction, such a number may be the seconds of the day.
    time = time.map(lambda text: text if text.isdigit() else _spelt_out(text))
    dated = time.map(
        lambda text: bool(re.search(r"\d{4}|\d[-/]\d", text.partition(":")[0]))
    ).astype(bool)
    texts = stamp.where(
        stamp != "", time.where(dated, (date + " " + time).map(str.strip).where(date != "", ""))
    )
    listed, exact = _clock(texts, cautions), texts.map(lambda text: ":" in text[8:]).astype(bool)
    # A list that gives only the day leaves the hour to a photo of that day.
    counts = listed.notna() & (exact | (own["time"] // 86400 != listed // 86400))
    north, east = (
        _degrees(listed_values(columns, role), most, cautions)
        for role, most in (("latitude", 90), ("longitude", 180))
    )
    placed, cameras = north.notna() & east.notna(), listed_values(columns, "camera")
    return pd.DataFrame(
        {
            "time": listed.where(counts, own["time"]),
            "zone": texts.map(_zone).where(counts, own["zone"]),
            "exact": exact | ~counts,
            "latitude": north.where(placed, own["latitude"]),
            "longitude": east.where(placed, own["longitude"]),
            "camera": cameras.where(cameras != "", own["camera"].map(camera_name)),
        }
    )
