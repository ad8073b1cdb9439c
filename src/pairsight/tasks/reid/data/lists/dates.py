"""Dates in the names of folders and files."""

import re

_YEAR, _MONTH, _DAY = r"(?:19[89]|20[0-4])\d", r"(?:0?[1-9]|1[0-2])", r"(?:0?[1-9]|[12]\d|3[01])"
_NAME = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_TIME = r"(?:[-_ T]?\d\d[-_.:h]?\d\d(?:[-_.:]?\d\d)?)?"
_FULL = (
    rf"{_YEAR}[-_. /]{_MONTH}[-_. /]{_DAY}|{_YEAR}(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
    rf"|{_DAY}[-_. ]{_DAY}[-_. ]{_YEAR}|{_DAY}[-_. ]?{_NAME}[-_. ]?{_YEAR}"
)
_FOLDER = re.compile(
    rf"({_FULL}){_TIME}|({_YEAR}(?:[-_. ](?:{_MONTH}|{_NAME}))?|{_NAME}[-_. ]?{_YEAR})", re.I
)
_INSIDE = re.compile(rf"(?<!\d)({_FULL})(?:\d{{6}})?(?!\d)", re.I)
_BELOW_YEAR = re.compile(rf"\d\d?|{_NAME}", re.I)


def dated_folder(name: str) -> str:
    """The day, month or year that is all of a folder's name, or ""."""
    match = _FOLDER.fullmatch(name)
    return re.sub(r"[_. ]", "-", match[1] or match[2]) if match else ""


def without_date(name: str) -> tuple[str, str]:
    """A name without the day, month or year at either end of it, and that date or ""."""
    gaps = [gap.span() for gap in re.finditer("[-_ ]+", name)]
    cuts = [(name[:a], name[b:]) for a, b in gaps] + [(name[b:], name[:a]) for a, b in gaps[::-1]]
    dated = ((rest, date) for rest, end in cuts if rest and (date := dated_folder(end)))
    return (name, "") if _FOLDER.fullmatch(name) else next(dated, (name, ""))


def may_be_date(name: str) -> bool:
    """As `210314` and `14.03.21` may, which may be numbers too."""
    return bool(re.fullmatch(r"\d\d(?:0[1-9]|1[0-2])\d\d|\d\d([-_.])[0-3]\d\1\d\d", name))


def is_month_or_day(name: str) -> bool:
    return bool(_BELOW_YEAR.fullmatch(name))


def full_date(text: str) -> str:
    """The last one in it, or ""."""
    return re.sub(r"[_. /]", "-", "".join(_INSIDE.findall(text)[-1:]))


def date_in(path: str) -> str:
    """The last full date anywhere in a path, or else its last dated folder, or ""."""
    folders = map(dated_folder, reversed(path.split("/")[:-1]))
    return full_date(path) or next(filter(None, folders), "")
