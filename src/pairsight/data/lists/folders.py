"""A folder per label."""

import os
from pathlib import Path

import pandas as pd

from pairsight.data.clips import FIND, has_clip_suffix
from pairsight.data.images import FORMAT_NAMES, is_clutter, walk_images
from pairsight.data.lists.collection import Lists
from pairsight.data.lists.paths import composed
from pairsight.errors import Problem, UserError, reading, some


def subfolders(folder: str | Path) -> dict[str, str]:
    """Lower-case name to path, for each visible folder directly inside `folder`."""
    with reading(folder), os.scandir(folder) as listing:
        found = [entry for entry in listing if entry.is_dir() and not is_clutter(entry.name)]
    return dict(sorted((entry.name.lower(), os.path.normpath(entry.path)) for entry in found))


def folder_images(folder: str | Path, lists: Lists) -> pd.DataFrame:
    """`file`, `row`, `image` and `label`: the image's folder below `folder`, or "" at the top."""
    top = os.path.normpath(folder)
    images, listed = walk_images(top, with_clips=True)
    if not lists.takes_clips and (clips := [*filter(has_clip_suffix, images)]):
        images = [image for image in images if not has_clip_suffix(image)]
        cause = f"{top}: {len(clips):,} clips are left out ({some(clips)}). {FIND}"
        if not images:
            raise UserError(cause)
        lists.cautions.append(cause)
    lists.watched.extend(listed)
    if not images:
        raise UserError(f"{top} holds no {FORMAT_NAMES} images. Check the path, or run `dvc pull`.")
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
