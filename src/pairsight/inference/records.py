"""Predictions as a table."""

import json
import os
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pairsight.errors import UserError
from pairsight.files import atomic_file, csv_text, write_text

if TYPE_CHECKING:
    import pandas as pd

Record = dict[str, Any]

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
MOST_ROWS, MOST_COLUMNS = 1_048_575, 16_384
"""Of a workbook."""


def _cells(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    if key == "embedding":
        yield from ((f"{key}_{index}", part) for index, part in enumerate(value))
    elif isinstance(value, list | tuple | dict):
        yield key, json.dumps(value, ensure_ascii=False)
    else:
        yield key, int(value) if isinstance(value, bool) else value


def as_table(records: list[Record]) -> "pd.DataFrame":
    """A row per record. An embedding is spread over columns; what varies in length is JSON."""
    import pandas as pd

    return pd.DataFrame(
        [dict(cell for item in record.items() for cell in _cells(*item)) for record in records]
    )


def _write_workbook(path: Path, table: "pd.DataFrame") -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    if len(table) > MOST_ROWS or len(table.columns) > MOST_COLUMNS:
        raise UserError(f"{path}: the table is too large for a workbook. Give a name in .csv.")
    sheet = (book := Workbook(write_only=True)).create_sheet()

    def cell(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        text = value.encode(errors="backslashreplace").decode()
        made = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", text))
        made.data_type = "s"  # Never a formula.
        return made

    for row in (table.columns, *table.astype(object).where(table.notna(), None).to_numpy()):
        sheet.append(list(map(cell, row)))
    with atomic_file(path) as partial:
        book.save(partial)


def write_sheet(path: Path, table: "pd.DataFrame") -> None:
    """In the form that the name promises."""
    if (suffix := path.suffix.lower()) == ".xlsx":
        _write_workbook(path, table)
    else:
        write_text(path, csv_text(table, "\t" if suffix == ".tsv" else ","))


def write_table(
    path: Path, table: "pd.DataFrame", paths: Sequence[str] = ("image", "other")
) -> None:
    """As a list, whose `paths` start at its own folder."""

    @cache
    def from_list(folder: str) -> str:
        plain = os.path.relpath(folder or ".", path.parent)
        # After a symbolic link, `..` does not undo the step before it.
        if os.path.realpath(path.parent / plain) != os.path.realpath(folder):
            plain = os.path.relpath(os.path.realpath(folder), os.path.realpath(path.parent))
        return folder if os.path.isabs(folder) and plain.startswith("..") else plain

    def cell(reference: str) -> str:
        folder, name = os.path.split(reference)
        text = os.path.join(from_list(folder), name).removeprefix("./")
        # A list's reader takes a leading # for a comment, and drops leading spaces.
        return text if text[0].isalnum() or text.startswith(("/", "../")) else f"./{text}"

    columns = [column for column in paths if column in table]
    write_sheet(path, table.assign(**{c: table[c].map(cell, na_action="ignore") for c in columns}))
