"""Capture histories for MARK and for secr."""

import re
from datetime import UTC, date, datetime, time
from itertools import chain, count
from pathlib import Path

import numpy as np
import pandas as pd

from pairsight.catalogue.exports.rows import RADIUS, Options, at_posts, boxes, having, posts
from pairsight.catalogue.store import Store
from pairsight.catalogue.views import day
from pairsight.errors import UserError, some
from pairsight.files import value_digest, write_text

DAY, MOST_OCCASIONS = 86_400, 20_000
FLATTENING = 1 / 298.257223563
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


def _words(names: list[str], stand_in: str) -> list[str]:
    """Each as one plain word of its own, for secr. A name that is one already stays as it is."""
    bases = [re.sub(r"[\W_]+", "-", name).strip("-") or stand_in for name in names]
    words, taken = dict[int, str](), {"NA", "NONE"}
    for place in sorted(range(len(names)), key=lambda n: bases[n] != names[n]):
        numbered = (f"{bases[place]}-{number}" for number in count(2))
        words[place] = next(word for word in chain([bases[place]], numbered) if word not in taken)
        taken.add(words[place])
    return [words[place] for place in range(len(names))]


def _write_traps(file: Path, places: pd.DataFrame) -> None:
    x, y, zone = utm(places["latitude"].to_numpy(), places["longitude"].to_numpy())
    text = "".join(map("{} {:.0f} {:.0f}\n".format, places["detector"], x, y))
    if file.exists():
        title, _, earlier = file.read_text("utf-8", "replace").partition("\n")
        if value_digest(earlier) not in title:
            raise UserError(
                f"{file} has been edited, perhaps for cameras that you added. Give the export "
                "another name, or delete that file."
            )
    title = f"# Detector X Y (metres, UTM zone {zone} on WGS 84; checksum {value_digest(text)})"
    write_text(file, f"{title}\n{text}")


def write_secr(store: Store, file: Path, options: Options) -> list[Path]:
    """The captures, and beside them the places at which any sighting was made."""
    rows, remark = _with_occasions(store, options, "latitude")
    places = (every := posts(store)).sort_values(["camera", "latitude", "longitude"])
    places = places.drop_duplicates(["latitude", "longitude"])
    places["detector"] = _words(places["camera"].tolist(), "place")
    _write_traps(traps := file.with_stem(f"{file.stem}-traps"), places)
    rows = at_posts(rows, every).merge(places.drop(columns="camera"))
    names = sorted({*rows["identity"]})
    words = dict(zip(names, _words(names, "individual"), strict=True))
    rows["identity"] = rows["identity"].map(words)
    if others := [f"{word} is {name}" for name, word in words.items() if word != name]:
        options.warnings.append(f"secr needs plain words for names: {some(others)}.")
    captures = (
        rows[["identity", "occasion", "detector"]]
        .drop_duplicates()
        .sort_values(["identity", "occasion", "detector"])
    )
    lines = (
        f"1 {name} {occasion} {detector}\n" for name, occasion, detector in captures.to_numpy()
    )
    write_text(file, f"# Session ID Occasion Detector ({remark})\n{''.join(lines)}")
    options.warnings.append(f"There are {remark}. Add to {traps.name} the cameras that saw nobody.")
    return [file, traps]
