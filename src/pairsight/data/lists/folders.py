"""A folder per label."""

import os
from pathlib import Path

import pandas as pd

from pairsight.data.clips import FIND, has_clip_suffix
from pairsight.data.images import FORMAT_NAMES, RAW_SUFFIXES, is_clutter, walk_images
from pairsight.data.lists.collection import Lists
from pairsight.data.lists.paths import composed
from pairsight.errors import Problem, UserError, reading, some


def subfolders(folder: str | Path) -> dict[str, str]:
    """Lower-case name to path, for each visible folder directly inside `folder`."""
    with reading(folder), os.scandir(folder) as listing:
        found = [entry for entry in listing if entry.is_dir() and not is_clutter(entry.name)]
    return dict(sorted((entry.name.lower(), os.path.normpath(entry.path)) for entry in found))


def pictures_under(folder: str, lists: Lists, takes_clips: bool) -> list[str]:
    """`lists` is told of the clips that are left out, and of RAW files that have no JPEG."""
    found, listed = walk_images(folder, others=True)
    lists.watched.extend(listed)
    raws = [path for path in found if path.lower().endswith(RAW_SUFFIXES)]
    clips = [] if takes_clips else [*filter(has_clip_suffix, found)]
    left_out = {*raws, *clips}
    images = [path for path in found if path not in left_out]
    stems = {Path(path).stem for path in images} if raws else ()
    kinds = (
        ("clips", clips, FIND),
        ("RAW files", [raw for raw in raws if Path(raw).stem not in stems], "Export them as JPEG."),
    )
    causes = [
        f"{folder}: {len(paths):,} {kind} are left out ({some(paths)}). {remedy}"
        for kind, paths, remedy in kinds
        if paths
    ]
    if not images:
        absent = f"{folder} holds no {FORMAT_NAMES} images. Check the path, or run `dvc pull`."
        raise UserError(" ".join(causes) or absent)
    lists.cautions += causes
    return images


def folder_images(folder: str | Path, lists: Lists) -> pd.DataFrame:
    """`file`, `row`, `image` and `label`: the image's folder below `folder`, or "" at the top."""
    images = pictures_under(top := os.path.normpath(folder), lists, lists.takes_clips)
    start = 0 if top == "." else len(os.path.join(top, ""))
    labels = [composed(image[start:].rpartition("/")[0]) for image in images]
    labels = [" ".join(label.splitlines()) for label in labels]
    return pd.DataFrame({"file": top, "row": 0, "image": images, "label": labels})


def keep_labelled(
    frame: pd.DataFrame, labelled: pd.Series, cause: str, lists: Lists
) -> pd.DataFrame:
    """The labelled images of a folder. Each of the others becomes a problem."""
    lists.problems.extend(Problem(image, 0, cause) for image in frame["image"][~labelled])
    return frame[labelled].reset_index(drop=True)


def read_label_folders(folder: str | Path, lists: Lists) -> pd.DataFrame:
    """`file`, `row`, `image` and `label`. Adds to the problems and watched folders of `lists`."""
    frame = folder_images(folder, lists)
    labelled = frame["label"] != ""
    if not labelled.any():
        raise UserError(
            f"{folder} holds images but no labels. Make a folder per class, or give a list."
        )
    cause = "the image has no class: move it into the folder of its class"
    return keep_labelled(frame, labelled, cause, lists)
