"""The steps from a list's path to the frame that a task reads."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from pairsight.data.lists import workbook
from pairsight.data.lists.collection import Lists
from pairsight.data.lists.columns import Role, assign
from pairsight.data.lists.delimited import read_delimited
from pairsight.data.lists.header import data_rows
from pairsight.data.lists.paths import image_base, resolve_paths
from pairsight.data.lists.table import Table, name_key, plain
from pairsight.data.lists.text import read_blocks, read_bytes
from pairsight.data.settings import DatasetSettings

_CONTROL = re.compile(r"[\0\r\n]")


def read_table(
    path: str, roles: Sequence[Role], dataset: DatasetSettings, lists: Lists
) -> pd.DataFrame:
    """The `role_frame` of a text or xlsx list. An unclear list is a UserError."""
    required = sum(role.required for role in roles)
    table = below_header(open_table(path, dataset, lists, required), roles, dataset, required)
    return role_frame(table, roles, dataset, lists)


def open_table(path: str, dataset: DatasetSettings, lists: Lists, fewest: int = 2) -> Table:
    """All the rows of a list that has at least `fewest` columns. `lists` watches the file."""
    file = os.path.normpath(path)
    content = read_bytes(file)
    lists.watched.append(Path(file))
    if content.startswith(workbook.SIGNATURES):
        return workbook.read_workbook(file, content, dataset.sheet)
    blocks = read_blocks(file, content, dataset.encoding, lists.code_pages)
    del content  # The blocks let go of it when they end, before the table is built.
    return read_delimited(file, blocks, dataset.separator, fewest)


def below_header(
    table: Table, roles: Sequence[Role], dataset: DatasetSettings, fewest: int = 2
) -> Table:
    """The rows of data, with the names of their columns. The header may name any of `roles`."""
    known = {key for role in roles for key in role.name_keys()}
    known |= {name_key(name) for name in dataset.columns.values() if isinstance(name, str)}
    return data_rows(table, {k for k in known if not k.isdecimal()}, min(2, fewest), dataset.header)


def role_frame(
    table: Table, roles: Sequence[Role], dataset: DatasetSettings, lists: Lists
) -> pd.DataFrame:
    """`file`, `row` and a column of text per role; "" throughout for one that is absent.

    Image cells are references, resolved against `root` or the list's folder.
    """
    table.roles = assign(table, roles, dataset.columns)
    base = image_base(table.file, dataset)
    frame = pd.DataFrame({"file": table.file, "row": table.cells.index})
    bad = (table.cells.to_numpy()[:, table.width :] > 0).any(axis=1)
    causes = np.full(len(frame), "", dtype=object)
    causes[bad] = (
        f"more cells than the list's {table.width} columns: "
        "put quotes around a cell that holds the separator"
    )
    for role in roles:
        if role.name not in table.roles:
            frame[role.name] = ""
            continue
        places, words = table.distinct(table.roles[role.name])
        faults = np.array([_fault(role, word) for word in words], dtype=object)
        found = (faults != "")[places] & ~bad
        causes[found], bad = faults[places[found]], bad | found
        text = pd.array(resolve_paths(words, base) if role.kind == "image" else plain(words), "str")
        if role.repeats:
            text = pd.Categorical.from_codes(*pd.factorize(text))
        frame[role.name] = text.take(places)
    return lists.reject(frame, bad, causes[bad])


def _fault(role: Role, word: str) -> str:
    if not word and role.required:
        return f"{role.name} is empty: fill it in, or remove the row"
    if _CONTROL.search(word):
        return f"{role.name} holds a line break or a NUL: remove it, and check the row's quotes"
    return ""
