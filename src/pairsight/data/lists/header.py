"""Where a list's header is, and which of its rows are data."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from pairsight.data.images import has_image_suffix
from pairsight.data.lists.paths import composed
from pairsight.data.lists.table import Table, name_key
from pairsight.data.lists.yesno import is_yes_no
from pairsight.errors import UserError

_NUMBER = re.compile(r"[-+]?\d+([.,]\d*)?")
_RULE = re.compile(r"[-=_*+: ]*|```\w*")
_TOTALS = {"total", "totals", "grandtotal", "sum", "summe", "gesamt"}


def data_rows(
    table: Table,
    known: Collection[str],
    fewest: int,
    header: bool | None,
    image_names: Collection[str],
) -> Table:
    """`known` holds the keys of the usual column names; a row needs `fewest` cells."""
    at, start = _find_header(table.head, known, fewest, header)
    kept = _is_kept(table, start, at)
    numbered = _are_numbered(table, kept, start)
    kept |= numbered
    data = replace(table, cells=table.cells[kept], numbered=int(numbered.sum()))
    if data.cells.empty:
        raise UserError(f"{table.file} has no rows of data. Add some, or check the path.")
    # Of two lengths that are equally common, the longer one loses no cell.
    lengths = np.bincount(data.lengths)
    width = len(lengths) - 1 - int(lengths[::-1].argmax())
    skipped = table.rows(np.flatnonzero(~kept))
    data.commented = [
        (n, row[0]) for n, row in skipped if len(row) == width and _is_commented_out(row)
    ]
    names = None if at is None else [composed(name) for name in table.head[at]]
    if names is None or _is_numbering(names):
        return replace(data, width=width)
    if width == len(names) - 1 and names[0] == "#":  # NumPy's `# a b label`.
        names = names[1:]
    if width == len(names) + 1 and names[-1]:
        unnamed = replace(data, width=width, names=["", *names])
        if unnamed.samples[-1] and unnamed.is_row_number(0):  # R leaves out the index's name.
            return unnamed
        if unnamed.image_columns == [0] and not set(map(name_key, names)) & set(image_names):
            return replace(unnamed, names=["image", *names])
    return replace(data, width=len(names), names=names)


def _find_header(
    head: list[list[str]], known: Collection[str], fewest: int, header: bool | None
) -> tuple[int | None, int]:
    """The header's index, if there is one, and the index of the first row of data."""
    filled = [[cell for cell in row if cell] for row in head]
    pictured = [any(map(has_image_suffix, row)) and not _is_remark(row) for row in filled]
    full = [len(row) >= fewest and not _is_remark(row) for row in filled]
    first = next((i for i in range(len(head)) if pictured[i] and full[i]), None)
    above = range(len(head) if first is None else first)

    if header is not False:
        matches = {i: len({name_key(cell) for cell in filled[i]} & set(known)) for i in above}
        if first is None:  # Any row may be data, and a class may well be called "person".
            matches = {i: n for i, n in matches.items() if n >= fewest or sum(full[:i]) == 0}
        named = [i for i, n in matches.items() if n >= fewest or (n and full[i])]
        if named:
            at = max(named, key=lambda i: (matches[i], i))
            return at, at + 1

    if first is None:
        first = next((i for i in range(len(head)) if full[i]), 0)
        below = [row for row in filled[first + 1 :] if row]
        odd = below and not _has_values(filled[first]) and all(map(_has_values, below[:5]))
        return (first, first + 1) if header or (header is None and odd) else (None, first)

    # Bad rows at the top stay in the data, where they are reported.
    width = Counter(len(row) for row in head[first:]).most_common(1)[0][0]
    start = first
    while (
        start and len(head[start - 1]) == width and _is_data(head[start - 1], head[first], header)
    ):
        start -= 1
    wide = [i for i in range(start) if full[i] and len(head[i]) >= len(filled[first])]
    if wide and header is not False:
        return wide[-1], wide[-1] + 1
    if start and header is not False and _names_flags(filled[start - 1], head[first]):
        return start - 1, start
    return (start, start + 1) if header else (None, start)


def _names_flags(above: list[str], row: list[str]) -> bool:
    """A header that names the yes-or-no columns, and not the image before them."""
    flags = [cell for cell in row[1:] if cell]
    named = len(above) == len(flags) > 1 and not _has_values(above) and not _is_remark(above)
    return named and all(map(is_yes_no, flags))


def _are_numbered(table: Table, kept: np.ndarray, start: int) -> np.ndarray:
    """Rows such as `# 12,a.jpg`. They may be comments only beside rows such as `13,b.jpg`."""
    found, firsts = np.zeros(len(kept), bool), table.texts(0)
    for row in np.flatnonzero(~kept[start:]) + start:
        if re.fullmatch(r"# +\d+[a-z]?", firsts[row]):
            found[row] = _is_commented_out(next(table.rows(slice(row, row + 1)))[1])
    return found & (found.any() and not any(first[:1].isdecimal() for first in firsts[kept]))


def _is_commented_out(row: list[str]) -> bool:
    return row[0].startswith("#") and any(map(has_image_suffix, row))


def _has_values(row: list[str]) -> bool:
    return any(_NUMBER.fullmatch(cell) or is_yes_no(cell) for cell in row)


def _is_data(row: list[str], example: list[str], header: bool | None) -> bool:
    filled = [cell for cell in row if cell]
    if header or _is_remark(filled):
        return False
    if header is False:
        return len(filled) > 1 or any(map(has_image_suffix, filled))
    # Above an image, `positive` is a column's name and no label.
    beside = zip_longest(row, example, fillvalue="")
    cells = [c for c, below in beside if not (has_image_suffix(below) and c.isalpha())]
    return any(map(has_image_suffix, filled)) or (_has_values(cells) and not _is_numbering(row))


def _is_numbering(row: list[str]) -> bool:
    """The header `0,1,2`, which pandas writes for columns without names."""
    filled = [cell for cell in row if cell]
    return len(filled) > 1 and filled == [str(n) for n in range(len(filled))]


def _is_remark(row: list[str]) -> bool:
    """A comment, a line of dashes or a code fence."""
    first = next((cell for cell in row if cell), "")
    if first.startswith("#") and (first[1:2] in ("", " ") or sum(map(bool, row)) == 1):
        return not (first[1:2].strip() and has_image_suffix(first))
    return all(_RULE.fullmatch(cell) for cell in row)


def _is_kept(table: Table, start: int, header: int | None) -> np.ndarray:
    """The rows from `start` on, less remarks, totals and the repeated headers of joined files."""
    names = None if header is None else table.head[header]
    suspect = np.array([word[:1] in "#-=_*+:`" for word in table.words], dtype=bool)
    firsts = table.codes(0)
    if header is not None:
        suspect[firsts[header]] = True
    keep = np.arange(len(firsts)) >= start
    doubtful = keep & suspect[firsts]
    keep[doubtful] = [row != names and not _is_remark(row) for _, row in table.rows(doubtful)]
    last = np.flatnonzero(keep)[1:][-1:]
    keep[last] = [not _is_total(row) for _, row in table.rows(last)]
    return keep


def _is_total(row: list[str]) -> bool:
    return name_key(row[0]) in _TOTALS and all(_NUMBER.fullmatch(cell) for cell in row[1:] if cell)
