"""Identities and cameras from the names of folders and files."""

import os
import re

import pandas as pd

from pairsight.data.lists import Lists
from pairsight.data.lists.folders import folder_images, keep_labelled
from pairsight.errors import UserError

_MARKET = re.compile(r"(-1|\d+)_c0*(\d+)", re.IGNORECASE)
_CUHK01 = re.compile(r"(\d{4})00([1-4])\.\w+\Z")
_CAMERA_FOLDER = re.compile(r"cam(?:era)?(?:[-_ ]?0*(\d+)|[-_ ]([a-z]))", re.IGNORECASE)

NOBODY = ("", "")


def read(folder: str, lists: Lists) -> tuple[str, pd.DataFrame]:
    """The form's name, and the identity frame of one folder."""
    frame = folder_images(folder, lists)
    names = [os.path.basename(image) for image in frame["image"]]
    places = {label: _from_folder(label) for label in frame["label"].unique()}
    found = [places[label] for label in frame["label"]]
    market = [_market(name) for name in names]
    in_folders = sum(bool(identity) for identity, _ in found)

    # One folder around everything, as unpacking an archive leaves it, is no identity.
    wrapped = len(places) == 1 and len(set(market) - {NOBODY}) > 1
    if in_folders * 2 >= len(names) and not wrapped:
        form, cause = "folders", "the image has no identity: move it into its identity's folder"
        found = [(who, cam or named[1]) for (who, cam), named in zip(found, market, strict=True)]
    else:
        form, example, found = _from_names(folder, names, market)
        cause = f"the name gives no identity: rename it like {example}, or remove the file"
    frame = frame.drop(columns="label")
    frame["identity"], frame["camera"] = zip(*found, strict=True)
    return form, keep_labelled(frame, frame["identity"] != "", cause, lists)


def _from_folder(label: str) -> tuple[str, str]:
    parts = label.split("/")
    for index, part in enumerate(parts):
        if len(parts) > 1 and (camera := _CAMERA_FOLDER.fullmatch(part)):
            return "/".join(parts[:index] + parts[index + 1 :]), camera[1] or camera[2]
    return label, ""


def _from_names(
    folder: str, names: list[str], market: list[tuple[str, str]]
) -> tuple[str, str, list[tuple[str, str]]]:
    for form, example, found in (
        ("market1501 names", "0002_c1s1_000451_03.jpg", market),
        ("cuhk01 names", "0001003.png", [_cuhk01(name) for name in names]),
    ):
        if found.count(NOBODY) * 2 < len(found):
            return form, example, found
    raise UserError(
        f"{folder}: names such as {names[market.index(NOBODY)]} give no identity. Make a folder "
        "per identity, name files like 0002_c1_x.jpg (identity 0002, camera 1), or give a list "
        "of `image,identity,camera`."
    )


def _market(name: str) -> tuple[str, str]:
    match = _MARKET.match(name)
    return (match[1], match[2]) if match else NOBODY


def _cuhk01(name: str) -> tuple[str, str]:
    match = _CUHK01.match(name)
    return (match[1], "1" if match[2] in "12" else "2") if match else NOBODY
