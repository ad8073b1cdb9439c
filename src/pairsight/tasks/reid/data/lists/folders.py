"""Identities, cameras and splits from paths: those under a folder, or those of a list."""

from collections import Counter
from collections.abc import Sequence

import pandas as pd

from pairsight.data.lists import Lists
from pairsight.data.lists.folders import folder_images, keep_labelled
from pairsight.errors import UserError, some
from pairsight.tasks.reid.data.lists import names as naming
from pairsight.tasks.reid.data.lists.dates import date_in
from pairsight.tasks.reid.data.lists.levels import Levels
from pairsight.tasks.reid.data.lists.names import (
    BEFORE_NUMBER,
    IN_CAMERA_FOLDER,
    MARKET,
    NOBODY,
    PATTERNS,
    SOCCERNET,
)


class NoIdentities(UserError):
    """A folder or a list names nobody."""


def read(folder: str, levels: str | None, lists: Lists) -> tuple[str, pd.DataFrame]:
    """The form's name, and the identity frame of one folder."""
    frame = folder_images(folder, lists)
    folders = frame.pop("label").tolist()
    form, frame, causes = identify(folder, frame, folders, levels)
    for cause in causes[causes != ""].unique():
        frame = keep_labelled(frame, causes != cause, cause, lists)
        causes = causes[causes != cause].reset_index(drop=True)
    if form == "folders" and len(frame) and not levels and (views := _views(frame["identity"])):
        lists.cautions.append(
            f"{folder}: folders such as {some(views)} are read as identities. If they are cameras "
            "or views, give a list, or make a folder for each individual."
        )
    return form, frame


def _refined(home: str, image: str, named: tuple[str, str]) -> str:
    """A folder's identity, without the tracklets below it, or with the person named inside it."""
    parts = home.split("/")
    if named[0] and named[0] in parts:
        return "/".join(parts[: parts.index(named[0]) + 1])
    person = naming.IN_CAMERA_SET.search(image)
    return f"{home}/{person[1] or person[2]}" if person and home else home


def _views(identities: pd.Series) -> list[str]:
    names = sorted(identities.unique())
    return names if len(names) > 1 and all(map(naming.VIEW.fullmatch, names)) else []


def _no_identities(source: str, names: list[str], folders: Sequence[str]) -> UserError:
    example, starts = names[0], Counter(who for who, _ in BEFORE_NUMBER.read(names))
    advice = "Make a folder per identity, or give a list of `image,identity`."
    if 2 < len(starts) <= len(names) / 2:
        start = next(filter(None, starts))
        advice += f" If a name's start, such as {start}, is the individual, set `levels: name`."
    elif len(set(folders)) > 1:
        levels = Levels(folders).likeliest()
        advice += f" If the folder {folders[-1]} names an individual, set `levels: {levels}`."
    return NoIdentities(f"{source}: names such as {example} give no identity. {advice}")


def identify(
    source: str, frame: pd.DataFrame, folders: Sequence[str], given: str | None
) -> tuple[str, pd.DataFrame, pd.Series]:
    """The form's name; `frame` with what its paths say; and why a row is of no use."""
    names, levels = naming.file_names(frame["image"]), Levels(folders, given)
    places = levels.places
    homes = [place.identity for place in places]
    named = naming.fitting(names, [MARKET, *naming.DISTINCTIVE])
    found = named[1] if named else MARKET.read(names)
    in_cameras = 2 * sum(bool(place.camera) for place in places) > len(places)

    # One folder around everything, as unpacking an archive leaves it, is no identity.
    wrapped = len(set(homes)) == 1 and (
        len(set(found) - {NOBODY}) > 1 or (in_cameras and naming.fitting(names, [IN_CAMERA_FOLDER]))
    )
    patterns = [*PATTERNS, *[IN_CAMERA_FOLDER] * in_cameras]
    if given and given.endswith("name"):
        homes, patterns = [], [BEFORE_NUMBER]
    elif not given and (wrapped or naming.fitting(names, [SOCCERNET])):
        homes = []
    if sum(map(bool, homes)) * 2 >= len(names):
        form, cause = "folders", "the image has no identity: move it into its identity's folder"
        if not given and homes == (homes := list(map(_refined, homes, frame["image"], found))):
            levels.check(source)
    elif named := naming.fitting(names, patterns):
        (pattern, found), homes = named, [identity for identity, _ in named[1]]
        form = pattern.form
        cause = f"the name gives no identity: rename it like {pattern.example}, or remove the file"
    else:
        raise _no_identities(source, names, folders)
    cameras = [place.camera or camera for place, (_, camera) in zip(places, found, strict=True)]
    frame = frame.assign(identity=homes, camera=cameras)
    for column, values in {
        "encounter": [p.encounter for p in places],
        "side": [p.side for p in places],
    }.items():
        if any(values) and column not in frame:
            frame[column] = values
    causes = pd.Series("", frame.index).mask(frame["identity"] == "", cause)
    if "split" not in frame and any(place.split for place in places):
        frame["split"] = [place.split for place in places]
        causes[frame["split"] == ""] = "the image has no split: move it into the folder of one"
    return form, frame, causes


def add_cameras(frame: pd.DataFrame, lists: Lists) -> pd.DataFrame:
    """For a list without cameras, those that its files' names or their folders give."""
    images = frame["image"].tolist()
    places = Levels([image.rpartition("/")[0] for image in images]).places
    cameras = [place.camera for place in places]
    if cameras.count("") * 2 > len(cameras) or len(set(cameras)) < 2:
        named = naming.fitting(naming.file_names(images), naming.DISTINCTIVE)
        if not named:
            return frame
        cameras = [camera for _, camera in named[1]]
    example = next(row for row, camera in enumerate(cameras) if camera)
    lists.notes.append(
        f"{frame['file'].iloc[0]}: cameras are read from the paths "
        f"({images[example]} is from camera {cameras[example]})."
    )
    return frame.assign(camera=cameras)


def add_visits(frame: pd.DataFrame, lists: Lists) -> pd.DataFrame:
    """For rows without encounters, the dates in their paths if most have one, and they differ."""
    paths = zip(
        *(read(frame["image"]) for read in (naming.folders_below_shared, naming.file_names)),
        strict=True,
    )
    dates = pd.Series([date_in("/".join(parts)) for parts in paths], frame.index)
    # An individual may be called 2018.
    if 2 * (dates == "").sum() > len(dates) or dates.groupby(frame["identity"]).nunique().max() < 2:
        return frame
    example = (dates != "").idxmax()
    lists.notes.append(
        f"{frame['file'].iloc[0]}: encounters are read from the paths "
        f"({frame['image'][example]} is from {dates[example]})."
    )
    return frame.assign(encounter=dates)


def add_splits(frame: pd.DataFrame, lists: Lists) -> pd.DataFrame:
    """For a list whose images all lie in the folders of splits, those splits if they are meant.

    Many lists pool the folders of a data set that was split for classification.
    """
    folders = naming.folders_below_shared(frame["image"])
    splits = pd.Series([place.split for place in Levels(folders).places], frame.index)
    if "" in (found := set(splits)) or "train" not in found:
        return frame
    trained, tested = (set(frame["identity"][splits == split]) for split in ("train", "test"))
    if "query" in found or (tested and not tested & trained):
        return frame.assign(split=splits)
    lists.notes.append(
        f"{frame['file'].iloc[0]}: the folders {', '.join(sorted(found))} are pooled, since they "
        "hold no test of unseen identities. To keep them apart, add a column `split`."
    )
    return frame
