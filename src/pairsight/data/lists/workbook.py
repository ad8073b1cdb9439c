"""Lists saved as xlsx."""

import io
import re
import warnings
import zipfile
from bisect import bisect
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd

from pairsight.data.images import has_image_suffix
from pairsight.data.lists.table import HEAD_ROWS, Table, clean
from pairsight.errors import UserError, some, suggest

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
MAX_UNPACKED_BYTES = 500_000_000
MAX_EXPANSION = 100
"""Of a workbook over 20 MB unpacked. Real ones expand about ten times."""
MAX_EMPTY_CELLS = 20_000_000
STRAY_GAP = 1000
"""A cell beyond this many empty columns or rows is a note, unless it names an image."""


def _check_size(file: str, content: bytes) -> None:
    """zipfile unpacks no more of a part than the size that it declares."""
    parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
    size = sum(part.file_size for part in parts if not has_image_suffix(part.filename))
    if size > min(MAX_UNPACKED_BYTES, max(20_000_000, MAX_EXPANSION * len(content))):
        raise UserError(
            f"{file} expands to {size / 1e6:,.0f} MB. The limit is {MAX_UNPACKED_BYTES / 1e6:.0f} "
            f"MB, and {MAX_EXPANSION} times the file's size. Save the list as CSV."
        )


def _has_formulas(content: bytes) -> bool:
    archive = zipfile.ZipFile(io.BytesIO(content))
    sheets = (archive.read(name) for name in archive.namelist() if "worksheets/" in name)
    return any(re.search(rb"<(?:\w+:)?f[ >/]", sheet) for sheet in sheets)


def _check_formulas(file: str, values: Any, written: Any) -> None:
    """A program that writes a formula leaves its value to the next spreadsheet that opens it."""
    written.reset_dimensions()
    for row, formulas in zip(values.iter_rows(), written.iter_rows(), strict=True):
        for cell, formula in zip(row, formulas, strict=True):
            if formula.data_type == "f" and cell.value is None and cell.data_type == "n":
                raise UserError(
                    f"{file}, row {formula.row}: {formula.coordinate} is a formula without a "
                    "stored value. Open the workbook in a spreadsheet, and save it again."
                )


def _fill_merged(rows: dict[int, list[str]], xml: bytes) -> None:
    """A cell that is merged down a column is stored in its first row, and holds for them all."""
    from openpyxl.utils import range_boundaries

    numbers = list(rows)
    for cells in re.findall(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"', xml):
        left, top, _, bottom = range_boundaries(cells.decode())
        text = "".join(rows.get(top, [])[left - 1 : left])
        # Without a title above it, it is a note beside the list.
        above = (rows[number][left - 1 : left] for number in numbers[:HEAD_ROWS] if number < top)
        if not text or (top > numbers[0] and not any(map(any, above))):
            continue
        for place in range(bisect(numbers, top), bisect(numbers, bottom)):
            if (row := rows[numbers[place]])[left - 1]:
                break
            row[left - 1] = text


def read_workbook(file: str, content: bytes, sheet: str | None, cautions: list[str]) -> Table:
    import openpyxl  # Slow to import, and most lists are text.
    from openpyxl.reader.excel import ExcelReader

    strays: list[str] = []
    try:
        _check_size(file, content)
        with warnings.catch_warnings(action="ignore"):  # About styles, which do not matter here.
            (reader := ExcelReader(io.BytesIO(content), read_only=True, data_only=True)).read()
            sheets = {each.title: each for each in reader.wb.worksheets}
            rows = dict(_rows(file, sheets[chosen := _choose(file, sheets, sheet)], strays))
            parts = {each.name: link.target for each, link in reader.parser.find_sheets()}
            _fill_merged(rows, reader.archive.read(parts[chosen]))
            if _has_formulas(content):
                written = openpyxl.load_workbook(io.BytesIO(content), read_only=True)
                _check_formulas(file, sheets[chosen], written[chosen])
    except (UserError, MemoryError):
        raise
    except Exception:  # openpyxl passes on the errors of its zip and XML parsers.
        raise UserError(
            f"{file} is an archive, or a workbook that is damaged, encrypted or not xlsx. "
            "Unpack it, or save it as xlsx or CSV."
        ) from None
    if strays:
        cautions.append(f"{file}: cells far from the list are left out ({some(strays)}).")
    cells, words = pd.factorize(np.fromiter(chain.from_iterable(rows.values()), object))
    return Table.of(file, words, cells, pd.Series(map(len, rows.values()), list(rows), int))


def _choose(file: str, sheets: dict[str, Any], given: str | None) -> str:
    if given is not None:
        if given not in sheets:
            raise UserError(f"{file} has no `sheet` named '{given}'. {suggest(given, sheets)}")
        return given
    if len(sheets) == 1:
        return next(iter(sheets))
    heads = {
        name: [clean(cell) for _, row in islice(_rows(file, sheet, []), HEAD_ROWS) for cell in row]
        for name, sheet in sheets.items()
    }
    filled = [name for name, cells in heads.items() if any(cells)]
    found = [name for name in filled if any(map(has_image_suffix, heads[name]))] or filled
    found = [name for name in found if sheets[name].sheet_state == "visible"] or found
    if len(found) > 1:
        raise UserError(
            f"{file} has several lists: {', '.join(found)}. Set `sheet` to one of them."
        )
    return found[0] if found else next(iter(sheets))


def _rows(file: str, sheet: Any, strays: list[str]) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold anything. The places of stray cells join `strays`."""
    sheet.reset_dimensions()  # Some writers state a wrong size, which would cut the sheet short.
    width = empty = last = 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        if not row:
            continue
        cells: list[str] = []
        filled = [cell for cell in row if cell.value not in (None, "")]
        pictured = any(has_image_suffix(str(cell.value)) for cell in filled)
        for cell in filled:
            gap = cell.column - 1 - len(cells)
            if cell.column - max(width, len(cells)) > STRAY_GAP or (
                last and number - last > STRAY_GAP and not pictured
            ):
                strays.append(cell.coordinate)
            else:
                cells += [*[""] * gap, _text(cell)]
        # A sheet stores nothing for empty cells at the end of a row; a CSV export has them.
        width = max(width, len(cells))
        empty += max(len(row), width) - len(filled)
        if empty > MAX_EMPTY_CELLS:
            raise UserError(
                f"{file}, row {number}: more than the limit of {MAX_EMPTY_CELLS:,} empty cells lie "
                "among the rows. Delete the columns right of the list, or copy it to a new sheet."
            )
        if cells:
            last = number
            yield number, cells + [""] * (width - len(cells))


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is int and re.fullmatch("00+", cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))  # The 007 that the user sees.
    return "" if value is None else str(value)
