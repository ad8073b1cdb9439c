"""Identities, cameras and splits from paths: those under a folder, or those of a list."""

from collections.abc import Sequence

import pandas as pd

from pairsight.data.lists import Lists
from pairsight.data.lists.folders import folder_images, keep_labelled
from pairsight.errors import UserError
from pairsight.tasks.reid.data.lists import names as naming
from pairsight.tasks.reid.data.lists.names import IN_CAMERA_FOLDER, MARKET, NOBODY, PATTERNS

_DISTINCTIVE = [pattern for pattern in PATTERNS if pattern.distinctive]


def read(folder: str, lists: Lists) -> tuple[str, pd.DataFrame]:
    """The form's name, and the identity frame of one folder."""
    frame = folder_images(folder, lists)
    form, frame, causes = identify(folder, frame.drop(columns="label"), frame["label"].tolist())
    for cause in causes[causes != ""].unique():
        frame = keep_labelled(frame, causes != cause, cause, lists)
        causes = causes[causes != cause].reset_index(drop=True)
    return form, frame


def identify(
    source: str, frame: pd.DataFrame, folders: Sequence[str]
) -> tuple[str, pd.DataFrame, pd.Series]:
    """The form's name; `frame` with what its paths say; and why a row is of no use."""
    names, places = naming.file_names(frame["image"]), naming.places(folders)
    homes = [place.identity for place in places]
    named = naming.fitting(names, _DISTINCTIVE)
    found = named[1] if named else MARKET.read(names)
    in_cameras = 2 * sum(bool(place.camera) for place in places) > len(places)

    # One folder around everything, as unpacking an archive leaves it, is no identity.
    wrapped = len(set(homes)) == 1 and (
        len(set(found) - {NOBODY}) > 1 or (in_cameras and naming.fitting(names, [IN_CAMERA_FOLDER]))
    )
    if sum(map(bool, homes)) * 2 >= len(names) and not wrapped:
        form, cause = "folders", "the image has no identity: move it into its identity's folder"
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
        named = naming.fitting(naming.file_names(images), _DISTINCTIVE)
        if not named:
            return frame
        cameras = [camera for _, camera in named[1]]
    example = next(row for row, camera in enumerate(cameras) if camera)
    lists.notes.append(
        f"{frame['file'].iloc[0]}: cameras are read from the paths "
        f"({images[example]} is from camera {cameras[example]})."
    )
    return frame.assign(camera=cameras)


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
