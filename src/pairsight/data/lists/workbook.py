"""Lists saved as xlsx."""

import io
import re
import warnings
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd

from pairsight.data.images import has_image_suffix
from pairsight.data.lists.table import HEAD_ROWS, Table, clean
from pairsight.errors import UserError, suggest

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_workbook(file: str, content: bytes, sheet: str | None) -> Table:
    import openpyxl  # Slow to import, and most lists are text.

    try:
        with warnings.catch_warnings(action="ignore"):  # About styles, which do not matter here.
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            sheets = {each.title: each for each in book.worksheets}
            rows = dict(_rows(sheets[_choose(file, sheets, sheet)]))
    except (UserError, MemoryError):
        raise
    except Exception:  # openpyxl passes on the errors of its zip and XML parsers.
        raise UserError(
            f"{file} is an archive, or a workbook that is damaged, encrypted or not xlsx. "
            "Unpack it, or save it as xlsx or CSV."
        ) from None
    cells, words = pd.factorize(np.fromiter(chain.from_iterable(rows.values()), object))
    return Table.of(file, words, cells, pd.Series(map(len, rows.values()), list(rows), int))


def _choose(file: str, sheets: dict[str, Any], given: str | None) -> str:
    if given is not None:
        if given not in sheets:
            raise UserError(f"{file} has no `sheet` named '{given}'. {suggest(given, sheets)}")
        return given
    heads = {
        name: [clean(cell) for _, row in islice(_rows(sheet), HEAD_ROWS) for cell in row]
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


def _rows(sheet: Any) -> Iterator[tuple[int, list[str]]]:
    sheet.reset_dimensions()  # Some writers state a wrong size, which would cut the sheet short.
    width = 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells = [_text(cell) for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        # A sheet stores nothing for empty cells at the end of a row; a CSV export has them.
        width = max(width, len(cells))
        yield number, cells and cells + [""] * (width - len(cells))


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is int and re.fullmatch("00+", cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))  # The 007 that the user sees.
    return "" if value is None else str(value)
