"""Encounters: the images of one individual from one date, visit or video."""

import re
from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from pairsight.data.lists import Lists
from pairsight.errors import UserError
from pairsight.tasks.reid.data.identities import UNKNOWN, Members

# The first of these that a list has is its encounter.
NAMES = (
    *("encounter", "encounter_id", "sighting", "sighting_id", "visit", "visit_id", "burst"),
    *("burst_id", "session", "session_id", "video", "video_id", "video_name", "clip", "clip_id"),
    *("tracklet", "tracklet_id", "sequence", "sequence_id", "seq_id", "event", "event_id"),
)
DATE_NAMES = (
    *("date", "day", "date_taken", "capture_date", "date_captured", "encounter_date"),
    *("sighting_date", "visit_date", "observation_date", "datetime", "timestamp"),
)
_TIME_OF_DAY = re.compile(r"(?<=\d)[T ]\d\d?:\d\d.*")


def days(cells: pd.Series) -> pd.Series:
    return cells.str.replace(_TIME_OF_DAY, "", regex=True)


def _in_time(values: list[str], file: str, strict: bool) -> list[str]:
    """Dates in their order, and anything else by its numbers: `visit 2` before `visit 10`."""
    orders = []
    if all(
        re.fullmatch(r"\d{1,4}[-./: ]+\w+[-./: ]+\d+|[A-Za-z]+\.? \d\d?,? \d{4}", v) for v in values
    ):
        texts = pd.Index([re.sub(r"[-./:, ]+", " ", value) for value in values])
        day_first = ("%d %m %Y", "%d %m %y", "%d %b %Y", "%d %b %y", "%d %B %Y")
        for form in ("%Y %m %d", *day_first, "%m %d %Y", "%m %d %y", "%b %d %Y", "%B %d %Y"):
            with suppress(ValueError):
                places = pd.to_datetime(texts, format=form).argsort(kind="stable")
                orders.append([values[place] for place in places])
        dated = all(re.fullmatch(r"[\d ]+", text) for text in texts)
        if strict and (any(order != orders[0] for order in orders) or (dated and not orders)):
            raise UserError(
                f"{file}: the order of dates such as {values[0]} and {values[-1]} is unclear, and "
                "`split_by: encounter` needs it. Write every date as 2024-12-31."
            )

    def by_numbers(value: str) -> list[str]:
        return [part.zfill(40) if part.isdecimal() else part for part in re.split(r"(\d+)", value)]

    return orders[0] if orders else sorted(values, key=by_numbers)


def in_order(scanned: Lists, strict: bool) -> pd.Index:
    """Every encounter's name, earliest first. A list's dates order its named encounters."""
    frames = [frame for frame in scanned.frames.values() if "encounter" in frame]
    if not frames:
        return pd.Index([], object)
    rows = pd.concat(
        [f.reindex(columns=["file", "encounter", "date"], fill_value="") for f in frames]
    )
    file, rows = rows["file"].iloc[0], rows[rows["encounter"] != ""].drop_duplicates()
    names = _in_time(sorted(set(rows["encounter"])), file, strict)
    if (dated := rows[rows["date"] != ""]).empty:
        return pd.Index(names, object)
    dates = pd.Index(_in_time(sorted(set(dated["date"])), file, strict), object)
    first = pd.Series(dates.get_indexer(dated["date"])).groupby(dated["encounter"].to_numpy()).min()
    return pd.Index(sorted(names, key=lambda name: first.get(name, -1)), object)


def tell_apart(splits: Mapping[str, Members]) -> tuple[bool, bool]:
    """Whether an individual has two images in one encounter, and whether one has two encounters."""
    tables = [
        np.column_stack([m.images, m.identities, m.encounters])
        for m in splits.values()
        if m.encounters is not None
    ]
    rows = np.unique(np.concatenate(tables), axis=0)
    rows = rows[rows[:, 2] != UNKNOWN, 1:]
    visits = np.unique(rows, axis=0)
    return len(visits) < len(rows), len(np.unique(visits[:, 0])) < len(visits)


def _known(members: Members, places: np.ndarray) -> np.ndarray:
    return np.isin(members.identities, members.identities[places == "train"])


def _by_time(encounters: np.ndarray, fractions: Mapping[str, float], by_images: bool) -> np.ndarray:
    """The latest encounters go to the first of `fractions`. The first and unknown ones train."""
    places = np.full(len(encounters), "train", dtype=object)
    values, sizes = np.unique(encounters[encounters != UNKNOWN], return_counts=True)
    weights, end = sizes if by_images else np.ones(len(values)), len(values)
    for split, share in fractions.items():
        if end > 1:
            later = np.cumsum(weights[end - 1 : 0 : -1])
            count = 1 + int(np.abs(later - share * weights.sum()).argmin())
            places[np.isin(encounters, values[end - count : end])] = split
            end -= count
    return places


def split_by_encounter(
    members: Members, fractions: Mapping[str, float], source: str
) -> tuple[dict[str, Members], str]:
    """Each split's images, and a note on how they were chosen."""
    if members.encounters is None:
        raise UserError(
            f"{source} gives no encounters, which `split_by: encounter` needs. Give a list of "
            "identities with a column `encounter` or `date`, or name it in `columns`."
        )
    encounters = members.encounters
    visits = np.unique(np.column_stack([encounters, members.identities]), axis=0)
    visits = visits[visits[:, 0] != UNKNOWN, 0]
    places, how = _by_time(encounters, fractions, True), "the latest encounters of the list"
    known = _known(members, places)
    shared = len(np.unique(visits)) < len(visits)
    if not shared or any(2 * known[places == s].sum() <= (places == s).sum() for s in fractions):
        how = "the latest encounters of each individual"
        for group in members.groups:
            places[group] = _by_time(encounters[group], fractions, False)
    for split in fractions:
        if len(np.unique(members.identities[(places == split) & _known(members, places)])) < 2:
            raise UserError(
                f"{source} cannot be split by encounter: fewer than two known individuals are left "
                f"for {split}. It needs individuals with {len(fractions) + 1} or more encounters. "
                "Add some, or use `split_by: identity`."
            )
    parts = {split: members.where(places == split) for split in ("train", *fractions)}
    return parts, (
        f"Split from train by encounter: {' and '.join(sorted(fractions))} hold {how}, which are "
        "matched against the earlier ones. The figures are those of known individuals."
    )
