"""Reads a re-identification dataset's lists, folders and records. No image is decoded."""

import os
import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from pairsight.data import legacy
from pairsight.data.lists import Lists, add_rows, placeholders
from pairsight.data.lists.tools import is_listed_folder
from pairsight.errors import UserError, some
from pairsight.tasks.reid.data.lists import cuhk03, folders, layouts, names, pairs, tabular
from pairsight.tasks.reid.data.settings import ReidDataset


def read_lists(dataset: ReidDataset) -> Lists:
    """A frame per split, of pairs or of identities.

    Pairs have `file`, `row`, `image_a`, `image_b` and `label` (1 is the same identity).
    Identities have `file`, `row`, `image`, `identity`, `camera` ("" if unknown), and `encounter`,
    `date` and `side` if they are listed. `meta` has `layout`, `junk` and `unlabelled` (how many
    images were left out) and `distractors` (identities that stand for many people); for CUHK03
    also `protocol` and `split`.
    """
    lists = Lists(meta={"junk": 0, "distractors": []}, takes_clips=bool(dataset.finds()))
    given = {split: os.path.expanduser(path) for split, path in dataset.sources().items()}
    train = given.pop("train")
    sources: dict[str, list[str]] = {"train": [train]}
    if cuhk03.is_layout(train):
        sources = {}
        lists.meta["layout"] = "cuhk03"
        lists.frames = cuhk03.read(train, dataset, lists)
    elif layout := layouts.find(train):
        lists.meta["layout"], sources = layout
        home = os.path.dirname(sources["train"][0]) or "."
        lists.watched += [Path(train), Path(home)]
        dataset = dataset.model_copy(update={"root": dataset.root or layouts.listed_roots(home)})
    sources |= {split: [path] for split, path in given.items()}

    seen: dict[bytes, str] = {}
    for split, paths in sources.items():
        form, frame = _read_source(paths, split, dataset, lists, seen)
        lists.meta.setdefault("layout", form)
        if "identity" in frame:
            frame = _without_junk(frame, lists)
            frame = _without_placeholders(frame, dataset.unknown_identity, lists)
            off = [role for role, column in dataset.columns.items() if column is None]
            if "encounter" not in (*frame, *off) and len(frame):
                frame = folders.add_visits(frame, lists)
            frame = frame.drop(columns=list({"encounter", "side"} & {*off}), errors="ignore")
        elif split in ("query", "gallery"):
            raise UserError(
                f"{paths[0]} lists pairs, but `{split}` needs each image's identity. "
                "Give a list of `image,identity,camera` or a folder, or use the pairs as `test`."
            )
        else:
            pairs.check_direction(frame, paths[0], dataset)
        add_rows(lists, split, frame, sources, ranks="identity" in frame)
    _number_msmt17_apart(lists)
    lists.watched = list(dict.fromkeys(lists.watched))
    return lists


def _read_source(
    paths: list[str], split: str, dataset: ReidDataset, lists: Lists, seen: dict[bytes, str]
) -> tuple[str, pd.DataFrame]:
    """The name of a source's form, and its rows. Only records come as several paths."""
    if records := [file for path in paths for file in legacy.record_files(path)]:
        if records != paths:  # A folder or a glob, which a new shard changes.
            lists.watched += [Path(file).parent for file in records]
        return "tfrecords", pairs.read_records(records, dataset, lists, seen)
    path = paths[0]
    if not os.path.isdir(path) or is_listed_folder(path):
        return tabular.read(path, split, dataset, lists)
    if cuhk03.is_layout(path) or layouts.find(path):
        raise UserError(
            f"{path} holds a whole data set, which only `train` takes. Give one of its folders."
        )
    return folders.read(path, dataset.levels, lists)


def _those(frame: pd.DataFrame, test: Callable[[str], object]) -> pd.Series:
    return frame["identity"].isin([name for name in frame["identity"].unique() if test(name)])


def _without_junk(frame: pd.DataFrame, lists: Lists) -> pd.DataFrame:
    junk = _those(frame, names.is_junk)
    lists.meta["junk"] += int(junk.sum())
    zero = frame[frame["identity"].isin(["0", "0000"])]
    crowd = zero["identity"][zero["image"].str.contains(names.DISTRACTOR)]
    lists.meta["distractors"] = sorted({*lists.meta["distractors"], *crowd})
    return frame[~junk].reset_index(drop=True)


def _without_placeholders(
    frame: pd.DataFrame, given: list[str] | None, lists: Lists
) -> pd.DataFrame:
    chosen = {name.casefold() for name in given or ()}

    listed = {*frame["identity"].unique()}

    def is_placeholder(name: str) -> bool:
        if given is None or not name:
            parts = re.split(r"\s*[;,&]\s*| (?:and|or) ", name)
            several = len(parts) > 1 and listed.issuperset(parts)  # As in `Asha; Bora`.
            return not name or several or placeholders.is_placeholder(name)
        return bool({name.casefold(), name.casefold().rpartition("/")[2]} & chosen)

    unknown = _those(frame, is_placeholder)
    if len(frame) and unknown.all():
        raise folders.NoIdentities(
            f"{frame['file'].iloc[0]}: every identity is empty or a placeholder, such as "
            f"'{frame['identity'].iloc[0]}'. Check `columns` and `unknown_identity`."
        )
    if unknown.any():
        lists.meta["unlabelled"] = lists.meta.get("unlabelled", 0) + int(unknown.sum())
        lists.cautions.append(
            f"{frame['file'].iloc[0]}: {unknown.sum():,} images are left out, because their "
            f'identity ({some(sorted(set(frame["identity"][unknown])))}) means "not identified". '
            "`unknown_identity` names other placeholders, and `false` keeps all."
        )
    return frame[~unknown].reset_index(drop=True)


def _number_msmt17_apart(lists: Lists) -> None:
    """MSMT17 numbers the people of its test from 0 again, in a folder of their own."""
    frames = {split: f for split, f in lists.frames.items() if "identity" in f and len(f)}
    homes = {
        split: set(frame["image"].str.rsplit("/", n=2).str[0])
        for split, frame in frames.items()
        if names.fitting(names.file_names(frame["image"][:20]), [names.MSMT17])
    }
    for split in homes.keys() - {"train", "val"}:
        if "train" in homes and not homes[split] & homes["train"]:
            lists.frames[split] = frames[split].assign(identity="test/" + frames[split]["identity"])
