"""Reads a re-identification dataset's lists, folders and records. No image is opened."""

import os
from pathlib import Path

import pandas as pd

from pairsight.data import legacy
from pairsight.data.lists import Lists
from pairsight.errors import UserError
from pairsight.tasks.reid.data.lists import cuhk03, folders, layouts, pairs, tabular
from pairsight.tasks.reid.data.settings import ReidDataset

JUNK = "-1"


def read_lists(dataset: ReidDataset) -> Lists:
    """A frame per split, of pairs or of identities.

    Pairs have `file`, `row`, `image_a`, `image_b` and `label` (1 is the same identity).
    Identities have `file`, `row`, `image`, `identity` and `camera` ("" if unknown). `meta` has
    `layout`, `junk` (how many images were left out) and `distractors` (identities that stand
    for many people); for CUHK03 also `protocol` and `split`.
    """
    lists = Lists(meta={"junk": 0, "distractors": []})
    given = {split: os.path.expanduser(path) for split, path in dataset.sources().items()}
    train = given.pop("train")
    sources: dict[str, list[str]] = {"train": [train]}
    if cuhk03.is_layout(train):
        sources = {}
        lists.meta["layout"] = "cuhk03"
        lists.frames = cuhk03.read(train, dataset, lists)
    elif layout := layouts.find(train):
        lists.meta["layout"], sources = layout
        lists.watched.append(Path(train))
    sources |= {split: [path] for split, path in given.items()}

    seen: dict[bytes, str] = {}
    for split, paths in sources.items():
        form, frame = _read_source(paths, dataset, lists, seen)
        lists.meta.setdefault("layout", form)
        if "identity" in frame:
            frame = _without_junk(frame, lists)
        elif split in ("query", "gallery"):
            raise UserError(
                f"{paths[0]} lists pairs, but `{split}` needs each image's identity. "
                "Give a list of `image,identity,camera` or a folder, or use the pairs as `test`."
            )
        else:
            pairs.check_direction(frame, paths[0], lists)
        lists.frames[split] = frame
    lists.watched = list(dict.fromkeys(lists.watched))
    return lists


def _read_source(
    paths: list[str], dataset: ReidDataset, lists: Lists, seen: dict[bytes, str]
) -> tuple[str, pd.DataFrame]:
    """The name of a source's form, and its rows. Only records come as several paths."""
    if records := [file for path in paths for file in legacy.record_files(path)]:
        if records != paths:  # A folder or a glob, which a new shard changes.
            lists.watched += [Path(file).parent for file in records]
        return "tfrecords", pairs.read_records(records, dataset, lists, seen)
    path = paths[0]
    if not os.path.isdir(path):
        return tabular.read(path, dataset, lists)
    if cuhk03.is_layout(path) or layouts.find(path):
        raise UserError(
            f"{path} holds a whole data set, which only `train` takes. Give one of its folders."
        )
    return folders.read(path, lists)


def _without_junk(frame: pd.DataFrame, lists: Lists) -> pd.DataFrame:
    junk = frame["identity"] == JUNK
    lists.meta["junk"] += int(junk.sum())
    # Identity 0 is an ordinary person, unless the file's name follows Market-1501's rule too.
    zero = frame[frame["identity"].isin(["0", "0000"])]
    crowd = zero["identity"][zero["image"].str.contains(r"(?:^|/)0000_c\d+s\d[^/]*$")]
    lists.meta["distractors"] = sorted({*lists.meta["distractors"], *crowd})
    return frame[~junk].reset_index(drop=True)
