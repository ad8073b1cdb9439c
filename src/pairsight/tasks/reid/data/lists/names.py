"""What the names of files and folders say about identities, cameras and splits."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pairsight.data.references import source_file

NOBODY = ("", "")
# Identity 0 is an ordinary person, unless the file is named as in Market-1501 or MARS.
DISTRACTOR = r"(?:^|/)0000(?:_c\d+s\d|C\dT\d)[^/]*$"

_JUNK = re.compile(r"0*-0*1|junk", re.IGNORECASE)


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
SOCCERNET = Pattern(
    "SoccerNet names",
    "0-0-7-12-Player_team_left-9-001r000-96x40.png",
    r"\d+-\d+-(\d+)-\d+-[a-z_]+-\w+-\w+-\d+x\d+()\.",
)
BEFORE_NUMBER = Pattern("file names", "K12_003.jpg", r"(.+?)[-_ ]+\(?[^-_ ]+()\.\w+\Z")
PATTERNS = (MARKET, MARS, MSMT17, CUHK01, SOCCERNET)
# No other name looks like these, so they give a camera to an identity that is listed.
DISTINCTIVE = (replace(MARKET, regex=MARKET.regex + r"(?:s\d|_)"), MARS, MSMT17)
# VIPeR and PRID: in a camera's folder, a name starts with the identity.
IN_CAMERA_FOLDER = Pattern(
    "camera folders", "cam_a/001_45.bmp", r"(?:person_?(?=\d+\.)|(?=\d{1,4}_\d+\.))(\d+)()"
)
# PRID and CUHK02 have several sets of camera folders, each with its own numbering.
IN_CAMERA_SET = re.compile(r"/cam[^/]*/person_?(\d+)\.\w+$|(?:^|/)P\d/cam\d/(\d{3})_\d{5}\.\w+$")
VIEW = re.compile(r"c\d{1,3}|view[-_ ]?\w|front(?:al)?|profile|back|side", re.I)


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
