"""Identities, cameras and splits from paths: those under a folder, or those of a list."""

from collections.abc import Sequence

import pandas as pd

from pairsight.data.lists import Lists
from pairsight.data.lists.folders import folder_images, keep_labelled
from pairsight.errors import UserError, some
from pairsight.tasks.reid.data.lists import names as naming
from pairsight.tasks.reid.data.lists.dates import date_in
from pairsight.tasks.reid.data.lists.names import IN_CAMERA_FOLDER, MARKET, NOBODY, PATTERNS


def read(folder: str, lists: Lists) -> tuple[str, pd.DataFrame]:
    """The form's name, and the identity frame of one folder."""
    frame = folder_images(folder, lists)
    form, frame, causes = identify(folder, frame.drop(columns="label"), frame["label"].tolist())
    for cause in causes[causes != ""].unique():
        frame = keep_labelled(frame, causes != cause, cause, lists)
        causes = causes[causes != cause].reset_index(drop=True)
    if form == "folders" and len(frame) and (views := _views(frame["identity"])):
        lists.cautions.append(
            f"{folder}: folders such as {some(views)} are read as identities, or as part of their "
            "names. If they are cameras or views, call them cam1, cam2 and so on, or give a list."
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
    """The names of a level of folders that all look like cameras or views."""
    levels = pd.Series(identities.unique(), dtype=object).str.split("/", expand=True)
    for _, level in levels.items():
        names = sorted(set(level.dropna()))
        # Identities called A, B and C are ordinary, unless they lie at one level among others.
        plain = levels.shape[1] == 1 and not all(name[1:].isdecimal() for name in names)
        if len(names) > 1 and not plain and all(map(naming.VIEW.fullmatch, names)):
            return names
    return []


def identify(
    source: str, frame: pd.DataFrame, folders: Sequence[str]
) -> tuple[str, pd.DataFrame, pd.Series]:
    """The form's name; `frame` with what its paths say; and why a row is of no use."""
    names, places = naming.file_names(frame["image"]), naming.places(folders)
    homes = [place.identity for place in places]
    named = naming.fitting(names, [MARKET, *naming.DISTINCTIVE])
    found = named[1] if named else MARKET.read(names)
    in_cameras = 2 * sum(bool(place.camera) for place in places) > len(places)

    # One folder around everything, as unpacking an archive leaves it, is no identity.
    wrapped = len(set(homes)) == 1 and (
        len(set(found) - {NOBODY}) > 1 or (in_cameras and naming.fitting(names, [IN_CAMERA_FOLDER]))
    )
    if sum(map(bool, homes)) * 2 >= len(names) and not wrapped:
        form, cause = "folders", "the image has no identity: move it into its identity's folder"
        homes = list(map(_refined, homes, frame["image"], found))
    elif named := naming.fitting(names, [*PATTERNS, *[IN_CAMERA_FOLDER] * in_cameras]):
        (pattern, found), homes = named, [identity for identity, _ in named[1]]
        form = pattern.form
        cause = f"the name gives no identity: rename it like {pattern.example}, or remove the file"
    else:
        raise UserError(
            f"{source}: names such as {names[found.index(NOBODY)]} give no identity. Make a folder "
            "per identity, name files like 0002_c1_x.jpg (identity 0002, camera 1), or give a list "
            "of `image,identity,camera`."
        )
    cameras = [place.camera or camera for place, (_, camera) in zip(places, found, strict=True)]
    frame = frame.assign(identity=homes, camera=cameras)
    for column, values in {
        "encounter": [p.date for p in places],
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
    cameras = [place.camera for place in naming.places([i.rpartition("/")[0] for i in images])]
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
    splits = pd.Series([place.split for place in naming.places(folders)], frame.index)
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
