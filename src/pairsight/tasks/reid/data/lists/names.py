"""What the names of files and folders say about identities, cameras and splits."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from pairsight.data.images import source_file
from pairsight.data.lists.parts import split_named
from pairsight.tasks.reid.data.lists.dates import dated_folder, is_month_or_day
from pairsight.tasks.reid.data.lists.sides import FLANKS, side_named

NOBODY = ("", "")
# Identity 0 is an ordinary person, unless the file is named as in Market-1501 or MARS.
DISTRACTOR = r"(?:^|/)0000(?:_c\d+s\d|C\dT\d)[^/]*$"

_JUNK = re.compile(r"0*-0*1|junk", re.IGNORECASE)
_CAMERA_FOLDER = re.compile(r"cam(?:era)?(?:[-_ ]?0*(\d+)|[-_ ]([a-z]))|cam((?-i:[A-Za-d]))", re.I)


@dataclass(frozen=True)
class Pattern:
    form: str
    example: str
    regex: str
    """Of a file's name. Its groups are the identity and the camera."""

    def read(self, names: Iterable[str]) -> list[tuple[str, str]]:
        matches = map(re.compile(self.regex, re.IGNORECASE).match, names)
        return [(match[1], match[2]) if match else NOBODY for match in matches]


MARKET = Pattern("market1501 names", "0002_c1s1_000451_03.jpg", r"(-1|\d+)_c0*(\d+)")
MSMT17 = Pattern(
    "msmt17 names", "0000_000_01_0303morning_0015_0.jpg", r"(\d{4})_\d{3}_0?(\d+)_\d{4}[a-z]+_\d"
)
CUHK01 = Pattern("cuhk01 names", "0001003.png", r"(\d{4})00([1-4])\.\w+\Z")
MARS = Pattern("mars names", "0001C1T0001F001.jpg", r"(00-1|\d+)C(\d+)T\d+F\d")
PATTERNS = (MARKET, MARS, MSMT17, CUHK01)
# No other name looks like these, so they give a camera to an identity that is listed.
DISTINCTIVE = (replace(MARKET, regex=MARKET.regex + r"(?:s\d|_)"), MARS, MSMT17)
# VIPeR and PRID: in a camera's folder, a name starts with the identity.
IN_CAMERA_FOLDER = Pattern(
    "camera folders", "cam_a/001_45.bmp", r"(?:person_?(?=\d+\.)|(?=\d{1,4}_\d+\.))(\d+)()"
)
# PRID and CUHK02 have several sets of camera folders, each with its own numbering.
IN_CAMERA_SET = re.compile(r"/cam[^/]*/person_?(\d+)\.\w+$|(?:^|/)P\d/cam\d/(\d{3})_\d{5}\.\w+$")
VIEW = re.compile(
    r"c\d{1,3}|view[-_ ]?\w|front(?:al)?|profile|back|side|left|right|(?-i:[A-C])", re.I
)


class Place(NamedTuple):
    identity: str
    camera: str
    split: str
    date: str
    side: str


def is_junk(identity: str) -> bool:
    return bool(_JUNK.fullmatch(identity))


def file_names(images: Iterable[str]) -> list[str]:
    return [source_file(image).rpartition("/")[2] for image in images]


def folders_below_shared(images: Iterable[str]) -> list[str]:
    """Each image's folder, without the beginning that all of them share."""
    codes, folders = pd.factorize(pd.Index([image.rpartition("/")[0] for image in images], object))
    parts = [folder.split("/") for folder in folders]
    shared = len(os.path.commonprefix(parts))  # noqa: RUF071 (of lists of names)
    return list(np.array(["/".join(names[shared:]) for names in parts], dtype=object)[codes])


def _place(folder: str, with_splits: bool, with_dates: bool, with_sides: bool) -> Place:
    rest, camera, split, date, side = list[str](), "", "", list[str](), ""
    parts = folder.split("/")
    for index, part in enumerate(parts):
        # As in 2024/05/17. The number in 2024/17 is an individual, unless another is named.
        below = 0 < len(date) < 3 and parts[index - 1] == date[-1] and len(date[0]) == 4
        if not camera and (match := _CAMERA_FOLDER.fullmatch(part)):
            camera = match[1] or match[2] or match[3]
        elif with_splits and not split and split_named(part):
            split = split_named(part)
        elif with_dates and dated_folder(part):
            date = [dated_folder(part)]
        elif below and is_month_or_day(part) and (rest or index < len(parts) - 1):
            date.append(part)
        elif with_sides and not side and side_named(part) in FLANKS:
            side = side_named(part)
        else:
            rest.append(part)
    return Place("/".join(rest), camera, split, "-".join(date), side)


def places(folders: Sequence[str]) -> list[Place]:
    """A folder is a split, a date or a side only if most images have one: `train` may be a toy.

    There must be several splits, and dates and sides must leave several individuals.
    """
    counts = Counter(folders)
    found = {folder: _place(folder, True, True, True) for folder in counts}

    def usual(part: str) -> bool:
        return 2 * sum(counts[f] for f in counts if getattr(found[f], part)) >= len(folders)

    splits = usual("split") and len({place.split for place in found.values()} - {""}) > 1
    named = usual("identity") and len({place.identity for place in found.values()}) > 1
    dates, sides = usual("date") and named, usual("side") and named
    found = {folder: _place(folder, splits, dates, sides) for folder in counts}
    return [found[folder] for folder in folders]


def fitting(
    names: Sequence[str], patterns: Iterable[Pattern]
) -> tuple[Pattern, list[tuple[str, str]]] | None:
    """The first pattern that most names follow, with each name's identity and camera."""
    for pattern in patterns:
        found = pattern.read(names)
        if found.count(NOBODY) * 2 < len(found):
            if pattern is CUHK01:
                found = [(who, {"1": "1", "2": "1", "": ""}.get(shot, "2")) for who, shot in found]
            return pattern, found
    return None
