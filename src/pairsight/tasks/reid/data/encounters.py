"""Encounters: the images of one individual from one date, visit or video."""

import re
from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from pairsight.data.lists import Lists, name_key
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
_EPOCH = r"1\d{9}(?:\d{3})?(?:\.\d+)?"
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"\d{{1,4}} (?:\d\d?|{_MONTH}) \d{{1,4}}|{_MONTH} (?:\d\d? )?\d{{4}}|\d\d? \d{{4}}",
    re.IGNORECASE,
)
_DATE_FORMS = (
    *("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%m %Y", "%d%m%Y", "%m%d%Y"),
    *(
        form.replace("M", month)
        for form in ("%d M %Y", "%d M %y", "M %d %Y", "M %Y")
        for month in ("%b", "%B")
    ),
)


def days(cells: pd.Series, title: str) -> pd.Series:
    """Without the time of day. In a column named for dates, a long number is a time too."""
    if name_key(title) in map(name_key, DATE_NAMES):
        unix = cells.str.fullmatch(_EPOCH)
        stamps = pd.to_datetime(cells[unix].str[:10].astype("int64"), unit="s")
        cells = cells.mask(unix, stamps.dt.strftime("%Y-%m-%d"))
        cells = cells.str.replace(r"^(\d{8})[_T]?\d{6}$", r"\1", regex=True)
    return cells.str.replace(_TIME_OF_DAY, "", regex=True)


def _in_time(values: list[str], file: str, strict: bool) -> list[str]:
    """Dates in their order, and anything else by its numbers: `visit 2` before `visit 10`."""
    texts = pd.Index([re.sub(r"[-./:, ]+", " ", value) for value in values], object)
    dated = [bool(_DATE.fullmatch(text)) for text in texts]
    orders = []
    if any(dated) or all(re.fullmatch(r"\d{4}(?:19|20)\d\d", text) for text in texts):
        for form in _DATE_FORMS:
            with suppress(ValueError):
                places = pd.to_datetime(texts, format=form).argsort(kind="stable")
                orders.append([values[place] for place in places])
    if strict and (
        any(o != orders[0] for o in orders) or (2 * sum(dated) > len(dated) and not orders)
    ):
        odd = values[-1] if all(dated) else values[dated.index(False)]
        raise UserError(
            f"{file}: the order of dates such as '{values[0]}' and '{odd}' is unclear, and "
            "`split_by: encounter` needs it. Write every date as 2024-12-31, or leave it empty."
        )

    def by_numbers(value: str) -> list[str]:
        return [part.zfill(40) if part.isdecimal() else part for part in re.split(r"(\d+)", value)]

    return orders[0] if orders else sorted(values, key=by_numbers)


def _rows(scanned: Lists) -> pd.DataFrame:
    columns = ["file", "identity", "encounter", "date"]
    rows = pd.concat(
        frame.reindex(columns=columns, fill_value="")[: len(frame) * ("encounter" in frame)]
        for frame in scanned.frames.values()
    )
    return rows[rows["encounter"] != ""].astype(object).drop_duplicates()


def in_order(scanned: Lists, strict: bool) -> pd.Index:
    """Every encounter's name, earliest first. A list's dates order its named encounters."""
    if (rows := _rows(scanned)).empty:
        return pd.Index([], object)
    file, dated = rows["file"].iloc[0], rows[rows["date"] != ""]
    names = _in_time(sorted(set(rows["encounter"])), file, strict and dated.empty)
    if dated.empty:
        return pd.Index(names, object)
    dates = pd.Index(_in_time(sorted(set(dated["date"])), file, strict), object)
    first = pd.Series(dates.get_indexer(dated["date"])).groupby(dated["encounter"].to_numpy()).min()
    return pd.Index(sorted(names, key=lambda name: first.get(name, -1)), object)


def audit_order(scanned: Lists) -> list[str]:
    """Whether an individual's encounters differ in more than numbers, with no dates beside them."""
    rows = _rows(scanned)
    words = rows["encounter"].str.replace(rf"(?i)[\W\d_]|{_MONTH}", "", regex=True)
    if (rows["date"] != "").any() or not (
        words.groupby(rows["identity"].to_numpy()).nunique() > 1
    ).any():
        return []
    return [
        f"{rows['file'].iloc[0]}: encounters such as '{rows['encounter'].iloc[0]}' tell no order, "
        "so those held out need not be the later ones. Add a column `date`."
    ]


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
