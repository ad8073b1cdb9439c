"""A table with a column per attribute, read as each row's attribute names."""

import numpy as np
import pandas as pd

from pairsight.data.lists import Lists, Table, name_key
from pairsight.data.lists.yesno import NO, UNKNOWN, YES, yes_no
from pairsight.errors import UserError, some, suggest
from pairsight.tasks.attributes.settings import AttributesDataset


def _titles(file: str, extras: pd.DataFrame, names: list[str]) -> dict[str, str]:
    """The column of each name. Case, spaces and punctuation count only where they must."""
    by_key = {name_key(title): title for title in extras}
    titles = {n: n if n in extras else by_key.get(name_key(n), "") for n in names}
    for name in (name for name, title in titles.items() if not title):
        raise UserError(
            f"{file} has no attribute column '{name}'. Each list needs the columns of train, "
            f"`attribute_columns` and `categorical_columns`. {suggest(name, extras.columns)}"
        )
    return titles


def _flag_columns(file: str, extras: pd.DataFrame, yes: str | None, lists: Lists) -> list[str]:
    flags: list[str] = []
    others: list[str] = []
    for title, cells in extras.items():
        values = yes_no(cells[cells != ""], yes)
        (flags if 2 * (values != UNKNOWN).sum() > len(values) else others).append(str(title))
    if others:
        lists.cautions.append(
            f"{file}: {len(others)} columns do not hold yes or no and are left out "
            f"({some(others)}). To use one, see `columns`, `categorical_columns` and `yes_value`."
        )
    return flags


def read_columns(
    table: Table,
    frame: pd.DataFrame,
    flags: list[str] | None,
    dataset: AttributesDataset,
    lists: Lists,
) -> tuple[pd.DataFrame, list[str]]:
    """The frame with its `attributes`, and the yes-or-no columns: `flags`, or those found."""
    extras = table.extras().loc[frame["row"]]
    categorical = _titles(table.file, extras, dataset.categorical_columns)
    if flags is None:
        others = extras.drop(columns=list(categorical.values()))
        flags = _flag_columns(table.file, others, dataset.yes_value, lists)
    if not flags and not categorical:
        raise UserError(
            f"{table.file}: cannot find the attributes. Give a column `attributes` that lists "
            "them, or a column of yes and no for each; or set `columns`, `categorical_columns` or "
            "`yes_value`. For classes alone, use `task: classify`."
        )
    found: list[list[str]] = [[] for _ in range(len(frame))]
    causes: dict[int, str] = {}
    for name, title in _titles(table.file, extras, flags).items():
        cells = extras[title]
        # A code of the user's own is known by its yes, which a rare attribute's column may lack.
        with_yes = pd.concat([cells, pd.Series([dataset.yes_value or ""])])
        values, empty = yes_no(with_yes, dataset.yes_value)[:-1], (cells == "").to_numpy()
        # Beside cells that say no, an empty one more likely means "not labelled".
        doubtful = (values == UNKNOWN) & (~empty | (values == NO).any())
        for row in np.flatnonzero(doubtful).tolist():
            causes.setdefault(
                row,
                f"{title} is '{cells.iloc[row]}', neither yes nor no: correct it, or set "
                "`yes_value`, `attribute_columns` or `categorical_columns`",
            )
        for row in np.flatnonzero(values == YES).tolist():
            found[row].append(name)
    for name, title in categorical.items():
        for tags, value in zip(found, extras[title], strict=True):
            tags += [f"{name}={value}"] if value else []
    frame = frame.assign(attributes=pd.Series(list(map(tuple, found)), dtype=object))
    bad = sorted(causes)
    return lists.reject(frame, frame.index.isin(bad), [causes[row] for row in bad]), flags
