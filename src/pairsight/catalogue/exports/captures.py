"""Capture histories for MARK and for secr."""

import re
from datetime import UTC, date, datetime, time
from pathlib import Path

import numpy as np
import pandas as pd

from pairsight.catalogue.exports.rows import Options, boxes, having
from pairsight.catalogue.store import Store
from pairsight.catalogue.views import day
from pairsight.errors import UserError
from pairsight.files import write_text

DAY, MOST_OCCASIONS = 86_400, 20_000
RADIUS, FLATTENING = 6_378_137, 1 / 298.257223563
"""Of WGS 84."""


def _with_occasions(store: Store, options: Options, *needs: str) -> tuple[pd.DataFrame, str]:
    """A row for each sighting, with its `occasion` from 1; and a remark that says what they are."""
    if not options.days > 0:
        raise UserError(f"An occasion of {options.days:g} days has no length. Give more than 0.")
    rows = having(boxes(store).drop_duplicates("sighting"), options, "start", *needs)
    first = options.start or date.fromisoformat(str(day(rows["start"].min())))
    since = rows["start"] - datetime.combine(first, time(), UTC).timestamp()
    if (since < 0).all():
        raise UserError(f"Every sighting is before {first}. Give an earlier start.")
    if early := (since < 0).sum():
        options.warnings.append(f"{early:,} sightings before {first} are left out.")
    if since.max() / (options.days * DAY) >= MOST_OCCASIONS:
        raise UserError(
            f"From {first} there would be over {MOST_OCCASIONS:,} occasions. Make them longer, or "
            "give a later start."
        )
    rows = rows.assign(occasion=(since // (options.days * DAY)).astype(int) + 1)[since >= 0]
    return rows, f"{rows['occasion'].max()} occasions of {options.days:g} days, from {first}"


def write_mark(store: Store, file: Path, options: Options) -> list[Path]:
    rows, remark = _with_occasions(store, options)
    lines, occasions = [], range(1, rows["occasion"].max() + 1)
    for name, seen in rows.groupby("identity")["occasion"].agg(set).items():
        digits = "".join(str(int(occasion in seen)) for occasion in occasions)
        lines.append(f"/* {re.sub(r'[*;]', '_', str(name))} */ {digits} 1;\n")
    write_text(file, "".join(lines))
    options.warnings.append(f"There are {remark}.")
    return [file]


def utm(latitudes: np.ndarray, longitudes: np.ndarray) -> tuple[np.ndarray, np.ndarray, str]:
    """Eastings and northings in metres, all in the zone of their middle, by Krüger's series."""
    middle = np.degrees(np.angle(np.exp(1j * np.radians(longitudes)).mean()))
    zone, south, n = (
        int((middle + 180) // 6) % 60 + 1,
        latitudes.mean() < 0,
        FLATTENING / (2 - FLATTENING),
    )
    sines, east = np.sin(np.radians(latitudes)), np.radians(longitudes - (6 * zone - 183))
    eccentricity = 2 * n**0.5 / (1 + n)
    t = np.sinh(np.arctanh(sines) - eccentricity * np.arctanh(eccentricity * sines))
    place = np.arctan2(t, np.cos(east)) + 1j * np.arctanh(np.sin(east) / np.hypot(1, t))
    terms = n / 2 - 2 * n**2 / 3 + 5 * n**3 / 16, 13 * n**2 / 48 - 3 * n**3 / 5, 61 * n**3 / 240
    place = place + sum(term * np.sin(2 * k * place) for k, term in enumerate(terms, 1))
    place *= 0.9996 * RADIUS / (1 + n) * (1 + n**2 / 4 + n**4 / 64)
    return 500_000 + place.imag, 10_000_000 * south + place.real, f"{zone}{'S' if south else 'N'}"


def _words(names: pd.Series, stand_in: str) -> list[str]:
    """Each as one plain word of its own. secr parts its columns at spaces."""
    words: dict[str, None] = {}
    for name in names:
        word = base = re.sub(r"[\W_]+", "-", name).strip("-") or stand_in
        for number in range(2, len(words) + 3):
            if word not in words and word not in ("NA", "NONE"):
                break
            word = f"{base}-{number}"
        words[word] = None
    return list(words)


def write_secr(store: Store, file: Path, options: Options) -> list[Path]:
    """The captures, and beside them the places at which any sighting was made."""
    rows, remark = _with_occasions(store, options, "latitude")
    query = """SELECT round(latitude, 5) AS north, round(longitude, 5) AS east,
    min(camera) AS camera FROM sightings WHERE latitude NOT NULL GROUP BY 1, 2 ORDER BY 3, 1, 2"""
    places = pd.DataFrame(store.rows(query))
    x, y, zone = utm(places["north"].to_numpy(), places["east"].to_numpy())
    places["detector"] = _words(places["camera"], "place")
    spots = (
        "SELECT id AS sighting, round(latitude, 5) AS north, round(longitude, 5) AS east FROM named"
    )
    rows = (
        rows.astype({"sighting": int})
        .merge(pd.DataFrame(store.rows(spots)))
        .merge(places.drop(columns="camera"))
    )
    names = rows["identity"].drop_duplicates().sort_values()
    rows["identity"] = rows["identity"].map(
        dict(zip(names, _words(names, "individual"), strict=True))
    )
    captures = (
        rows[["identity", "occasion", "detector"]]
        .drop_duplicates()
        .sort_values(["identity", "occasion", "detector"])
    )
    lines = (
        f"1 {name} {occasion} {detector}\n" for name, occasion, detector in captures.to_numpy()
    )
    write_text(file, f"# Session ID Occasion Detector ({remark})\n{''.join(lines)}")
    lines = (
        f"{name} {a:.0f} {b:.0f}\n" for name, a, b in zip(places["detector"], x, y, strict=True)
    )
    traps = file.with_stem(f"{file.stem}-traps")
    write_text(traps, f"# Detector X Y (metres, UTM zone {zone} on WGS 84)\n{''.join(lines)}")
    options.warnings.append(f"There are {remark}. Add to {traps.name} the cameras that saw nobody.")
    return [file, traps]
