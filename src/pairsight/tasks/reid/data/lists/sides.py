"""The side of an individual that a photo shows."""

import re

from pairsight.data.lists import name_key

NAMES = ("side", "viewpoint", "flank", "view", "aspect", "orientation", "annotation_viewpoint")
FLANKS = {"left", "right"}
_FLANK = re.compile(r"(?:(l)(?:eft|hs)?|r(?:ight|hs)?)(?:side|flank|view|profile)?")


def without_side(name: str) -> tuple[str, str]:
    """`Asha_L` is `Asha` and `left`."""
    match = re.fullmatch(r"(.+?)[-_ ]+(l|r|left|right|lhs|rhs)", name, re.IGNORECASE)
    return (match[1], side_named(match[2])) if match else (name, "")


def side_named(text: str) -> str:
    """`L`, `Left` and `left flank` are all `left`."""
    match = _FLANK.fullmatch(key := name_key(text))
    return key if not match else "left" if match[1] else "right"
