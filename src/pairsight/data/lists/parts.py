"""The splits that a list's column or a folder's name gives."""

import re
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from pairsight.data.lists.collection import Lists
from pairsight.data.lists.columns import Role, given_column
from pairsight.data.lists.table import Table, name_key
from pairsight.data.lists.yesno import YES, is_yes_no, yes_no
from pairsight.errors import UserError, some

SPLIT = Role("split", ("evaluation_status", "eval_status", "partition"), "split", required=False)
BOTH = "query and gallery"
SPLITS = ("train", "val", "test", "query", "gallery")

_WORDS = {
    **dict.fromkeys(("train", "training", "trainval"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "dev", "eval"), "val"),
    **dict.fromkeys(("test", "testing", "holdout"), "test"),
    **dict.fromkeys(("query", "queries", "probe", "probes", "testquery", "testprobe"), "query"),
    **dict.fromkeys(("gallery", "database", "reference", "testgallery"), "gallery"),
}
_FILLER = "set|split|data|dataset|images?|imgs?|photos|crops|bbox|boundingbox|mask|v\\d"
_SPLIT_NAME = re.compile(f"(?:{_FILLER})*({'|'.join(_WORDS)})(?:{_FILLER})*\\d*")
_FLAG_NAME = re.compile("(?:is)?(train|training|val|validation|test|query|probe|gallery)(?:image)?")
_LIKELY_TITLES = ("set", "subset")
_REMEDY = "train, val, test, query or gallery"


def split_named(text: str) -> str:
    """The split that a cell or a folder such as `Train` or `image_query` names, or ""."""
    match = _SPLIT_NAME.fullmatch(name_key(text))
    return _WORDS[match[1]] if match else ""


def split_columns(
    table: Table, given: Mapping[str, object], free: Collection[int], full: bool
) -> dict[str, int]:
    """The column of split names as `split`, and each column of flags as `is_query` and so on.

    A `full` list has no column to spare, so one that holds some `train` is rather its classes.
    """
    if given.get("split", "") is None:
        return {}
    keys = {column: name_key(table.title(column)) for column in free}
    flags = [c for c in free if table.samples[c] and all(map(is_yes_no, table.samples[c]))]
    # Among other flags, `train` is a thing in the picture.
    among = not all(_FLAG_NAME.fullmatch(keys[column]) for column in flags)
    found = {
        f"is_{_WORDS[flag[1]]}": column
        for column in flags
        if (flag := _FLAG_NAME.fullmatch(keys[column])) and not (among and flag[0] == "train")
    }
    if "split" in given:
        column = given_column(table, "split", given["split"])
        return found if column in found.values() else found | {"split": column}

    def holds_splits(column: int) -> bool:
        cells = pd.Series(table.samples[column], dtype=object).value_counts()
        splits = cells.groupby(split_named).sum()
        named = splits.drop("", errors="ignore")
        if column in titled:
            return len(named) > 0
        least = 2 if table.names or full else 1
        return len(named) >= least and bool(named.sum() / cells.sum() >= (1 if full else 0.6))

    def is_likely(column: int) -> bool:
        cells = set(table.samples[column])
        return any(map(split_named, cells)) or cells in ({"0", "1", "2"}, {"1", "2", "3"})

    titled = [c for c in free if keys[c] in SPLIT.name_keys() and table.samples[c]]
    titled = titled or [c for c in free if keys[c] in _LIKELY_TITLES and is_likely(c)]
    columns = [c for c in titled or free if table.samples[c] and holds_splits(c)]
    if titled and not columns:
        raise UserError(
            f"{table.file}: the column '{table.title(titled[0])}' holds "
            f"{some(table.distinct(titled[0])[1])}, which name no split. Write {_REMEDY}, or set "
            "`columns: {split: null}` to ignore the column."
        )
    if any((_names(table, c) != _names(table, columns[0])).any() for c in columns[1:]):
        raise UserError(
            f"{table.file}: {some([table.title(c) for c in columns])} give different splits. "
            f"Choose one, as in `columns: {{split: {columns[0] + 1}}}`."
        )
    return found | ({"split": columns[0]} if columns else {})


def _names(table: Table, column: int) -> np.ndarray:
    places, words = table.distinct(column)
    return np.array([split_named(word) for word in words], dtype=object)[places]


def row_splits(table: Table) -> tuple[np.ndarray, np.ndarray] | None:
    """Each row's split, and why a row has none. None for a list that gives no splits."""
    flags = {
        split: yes_no(pd.Series(table.words[table.codes(table.roles[f"is_{split}"])])) == YES
        for split in SPLITS
        if f"is_{split}" in table.roles
    }
    if "split" in table.roles:
        splits = _names(table, table.roles["split"])
    elif flags:
        splits = np.full(len(table.cells), "test" if "train" in flags else "train", dtype=object)
        for split in ("train", "val", "test"):
            splits[flags.get(split, False)] = split
    else:
        return None
    query, gallery = (flags.get(side, np.zeros(len(splits), bool)) for side in SPLITS[3:])
    if "split" in table.roles and (query | gallery).any():
        # Of two held-out splits with flags, the test is the one to rank.
        ranked = "test" if (splits[query | gallery] == "test").any() else "val"
        open_to_flags = np.isin(splits, [ranked, "query", "gallery"])
        if "gallery" not in flags:
            gallery = open_to_flags & ~query
        query, gallery = query & open_to_flags, gallery & open_to_flags
    splits[query], splits[gallery], splits[query & gallery] = "query", "gallery", BOTH
    causes = np.full(len(splits), "", dtype=object)
    if (bad := splits == "").any():
        cells = table.words[table.codes(table.roles["split"])[bad]]
        causes[bad] = [f"the split '{cell[:40]}' is unclear: write {_REMEDY}" for cell in cells]
    return splits, causes


def _by_split(frame: pd.DataFrame, ranks: bool) -> dict[str, pd.DataFrame]:
    names = frame["split"].astype(object)
    if not ranks:
        names = names.replace(["query", "gallery", BOTH], "test")
    elif (names == "query").any() and not names.isin(["gallery", BOTH]).any():
        names = names.replace("test", "gallery")
    chosen = {s: (names == s) | ((names == BOTH) & (s in SPLITS[3:])) for s in SPLITS}
    rows = frame.drop(columns="split")
    return {s: rows[mask].reset_index(drop=True) for s, mask in chosen.items() if mask.any()}


def add_rows(
    lists: Lists, key: str, frame: pd.DataFrame, given: Collection[str], ranks: bool = False
) -> None:
    """Put the rows that the config gives as `key` into their splits.

    A split that is `given` in the config comes from its own source alone. For a task that `ranks`
    nothing, a query or a gallery is part of the test.
    """
    if "split" not in frame or frame.empty:
        lists.frames[key] = frame.drop(columns="split", errors="ignore")
        return
    source, parts = frame["file"].iloc[0], _by_split(frame, ranks)
    if len(parts) == 1:
        ((said, lists.frames[key]),) = parts.items()
        if key == "train" != said:
            lists.cautions.append(
                f"{source} is given as `train`, but all its usable rows say {said}."
            )
        return
    if key == "train" and parts.keys() == {"query", "gallery"}:
        parts = {"train": parts["gallery"]} | parts
        lists.notes.append(f"{source} has no train rows, so its gallery trains too.")
    wanted = {"train": SPLITS, "test": SPLITS[2:]}.get(key, (key,))
    # A test that the config names is not overruled by a query and a gallery from `train`.
    taken = {*given, *(SPLITS[3:] if key == "train" and "test" in given else ())} - {key}
    used = {split: rows for split, rows in parts.items() if split in wanted and split not in taken}
    if key not in used and not (key == "test" and used):
        raise UserError(
            f"{source} is given as `{key}`, but its rows are of {' and '.join(parts)}. Give it "
            "under another key, or set `columns: {split: null}` to ignore its splits."
        )
    if ("query" in used) != ("gallery" in used) and key not in SPLITS[3:]:
        raise UserError(
            f"{source} has {'no gallery' if 'query' in used else 'no query'} rows, and ranking "
            "needs a query and a gallery. Add them, or call the held-out rows `test`."
        )
    lists.frames |= used
    if key == "train":
        lists.divided = list(used)
    counts = ", ".join(f"{len(rows):,} {split}" for split, rows in used.items())
    lists.notes.append(f"{source} gives its own splits. Its rows: {counts}.")
    if left := [f"{len(rows):,} {split}" for split, rows in parts.items() if split not in used]:
        lists.cautions.append(
            f"{source} is given as `{key}`, so its other rows are left out: {', '.join(left)}. If "
            "its splits no longer hold, set `columns: {split: null}`."
        )
