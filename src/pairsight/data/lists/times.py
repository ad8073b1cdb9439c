"""Dates and times, as people and spreadsheets write them."""

import re

import numpy as np
import pandas as pd

DATE_PARTS = ("year", "month", "day")
YEARS = 1900, 2100
_SERIAL = re.compile(r"[3-6]\d{4}([.,]\d+)?")
"""A date as a spreadsheet counts it, in days."""
_ZONE = re.compile(r"(?<=\d\d:\d\d)(?::\d\d)?(?:\.\d+)? ?(Z|UTC|[-+]\d\d:?\d\d)$")
_TIME_OF_DAY = re.compile(r"(?!0\.)([01]?\d|2[0-3])[.h]?([0-5]\d)h?")


def _spelt_out(text: str) -> str:
    if not (serial := _SERIAL.fullmatch(text)):
        return text
    time = pd.Timestamp("1899-12-30") + pd.Timedelta(days=float(text.replace(",", ".")))
    return str(time.round("s") if serial[1] else time.date())


def zone_of(text: str) -> str:
    if not (found := _ZONE.search(text)):
        return ""
    return f"{found[1][:3]}:{found[1][-2:]}" if found[1][0] in "+-" else "+00:00"


def _may_start_with_year(texts: list[str]) -> bool:
    """As `21-03-14` may, unless the last number varies less than the first, as years do."""
    found = [re.match(r"(\d\d)-(?:0\d|1[0-2])-([0-2]\d|3[01])(?!\d)", text) for text in texts]
    firsts, lasts = ({own[part] for own in found if own} for part in (1, 2))
    return bool(found) and all(found) and len(lasts) >= len(firsts)


def clock(texts: pd.Series, cautions: list[str]) -> pd.Series:
    """Seconds, as the clock on the spot showed them. Day and month must be told apart."""
    texts = texts.map(lambda t: t[: found.start(1)].strip() if (found := _ZONE.search(t)) else t)
    texts = texts.map(lambda text: re.sub(r"^(\d{4})[:/.](\d\d?)[:/.]", r"\1-\2-", text))
    parts = pd.DataFrame([re.findall(r"^(\d\d?)[-/.](\d\d?)[-/.]\d\d", t)[:1] for t in texts])
    pairs = np.array([[*map(int, own)] for own in parts.get(0, pd.Series()).dropna()]).reshape(
        -1, 2
    )
    day_first, month_first = (pairs[:, 0] > 12).any(), (pairs[:, 1] > 12).any()
    year_first = _may_start_with_year([text for text in texts if text])
    if year_first or (day_first == month_first and (pairs[:, 0] != pairs[:, 1]).any()):
        cautions.append(
            f"The list's dates may have the day or the {'year' if year_first else 'month'} first, "
            "so they give no time. Write them as 2024-03-31."
        )
        return pd.Series(np.nan, texts.index)
    iso, seconds = (
        texts.map(lambda t: bool(re.match(r"\d{4}(?:-.+-|\d{4})", t))),
        pd.Series(np.nan, texts.index),
    )
    for own, first in (
        (iso, False),
        (
            ~iso & texts.map(lambda t: bool(re.search(r"\d.*[-/. ].*[-/. ]|^[A-Za-z].* .* \d", t))),
            day_first,
        ),
    ):
        times = pd.to_datetime(
            texts[own], errors="coerce", format="mixed", dayfirst=bool(first), utc=True
        )
        times = times.where(times.dt.year.between(*YEARS))
        seconds[own] = (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    if len(unread := texts[(texts != "") & seconds.isna()]):
        cautions.append(f"{len(unread):,} dates, such as '{unread.iloc[0]}', cannot be read.")
    return seconds


def joined_date(year: str, month: str, day: str) -> str:
    parts = [part.removesuffix(".0").zfill(2) for part in (year, month, day) if part]
    return "20" * (len(year) <= 2) + "-".join(parts) if year and month else year


def joined_time(stamp: str, date: str, time: str) -> str:
    """From a row's cells under those titles. Any of them may hold the whole."""
    if stamp:
        return _spelt_out(stamp)
    if date and (short := _TIME_OF_DAY.fullmatch(time)):
        time = f"{short[1]}:{short[2]}"
    # Without a fraction, such a number may be the seconds of the day.
    time = "" if time.isdigit() and (date or len(time) not in (8, 12, 14)) else _spelt_out(time)
    start = time.partition(":")[0]
    if re.search(r"\d{4}|\d[-/]\d", start) or not (date or re.search(r"\d", time)):
        return time
    return f"{_spelt_out(date)} {time}".strip() if date else ""
