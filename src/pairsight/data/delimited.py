"""Text lists: their separator, quotes and line numbers."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING

from pairsight.data.charsets import find_encoding
from pairsight.data.grid import HEAD_ROWS, MAX_ROW_CHARACTERS, Block, Grid, as_blocks, clean
from pairsight.data.images import SUFFIXES, has_image_suffix
from pairsight.data.paths import image_base, resolve_paths
from pairsight.data.settings import DatasetSettings
from pairsight.errors import UserError

if TYPE_CHECKING:
    from _csv import Reader

SEPARATORS = (",", "\t", ";", "|", " ")
_NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_BLOCK_CHARACTERS = 1 << 17
_NONE = "\x1f"
_END = "\ufffe"  # Unicode keeps this code point out of text.
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t ]*\r?\n?', re.IGNORECASE)
_SUFFIX = "|".join(map(re.escape, SUFFIXES))


def read_delimited(file: str, content: bytes, dataset: DatasetSettings, columns: int) -> Grid:
    """`columns` is the fewest that the list can have."""
    base = image_base(file, dataset)
    encoding, guessed = find_encoding(
        file, content, dataset.encoding, lambda cell: os.path.isfile(resolve_paths([cell], base)[0])
    )
    stream = io.TextIOWrapper(io.BytesIO(content), encoding, newline="")
    head = list(islice(_lines(file, [], stream, 1), HEAD_ROWS))
    hint = _EXCEL_HINT.fullmatch(head[0]) if head else None
    if hint:
        head[0] = "\n"
    if dataset.separator:
        separator = _given_separator(file, dataset.separator)
    else:
        separator = hint[1] if hint else _find_separator(head, columns)
    grid = Grid.from_blocks(file, _blocks(file, head, stream, separator))
    if guessed:
        grid.warnings.append(
            f"{file} is not UTF-8 and is read as {encoding}. If names look wrong, set `encoding`."
        )
    return grid


def _blocks(
    file: str, lines: list[str], stream: io.TextIOWrapper, separator: str
) -> Iterator[Block]:
    """`lines` and then `stream`. Up to the first quote, a split does what the csv module would."""
    first = 1
    while lines and separator != " ":
        # A row's last cell keeps the line end, which `clean` takes off.
        text = separator.join(lines)
        if '"' in text or max(map(len, lines)) > csv.field_size_limit():
            break
        lengths = [line.count(separator) + 1 for line in lines]
        yield Block(text.split(separator), lengths, range(first, first + len(lines)))
        first, lines = first + len(lines), stream.readlines(_BLOCK_CHARACTERS)
    yield from as_blocks(_rows(file, _lines(file, lines, stream, first), separator, first))


def _lines(file: str, read: list[str], stream: io.TextIOWrapper, first: int) -> Iterator[str]:
    rest = iter(partial(stream.readline, MAX_ROW_CHARACTERS + 1), "")
    for number, line in enumerate(chain(read, rest), first):
        if len(line) > MAX_ROW_CHARACTERS:
            raise UserError(
                f"{file}, row {number}: longer than the limit of {MAX_ROW_CHARACTERS:,} "
                "characters. Check that this is a list, with one row on each line."
            )
        yield line


def _given_separator(file: str, given: str) -> str:
    separator = _NAMED.get(given.lower(), given.strip(" ") or " ")
    if len(separator) != 1 or separator in '"\r\n':
        raise UserError(
            f"{file} cannot be read with `separator: {given}`. "
            "Give one character, `tab` or `space`."
        )
    return separator


def _reader(lines: Iterable[str], separator: str) -> "Reader":
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _find_separator(head: list[str], columns: int) -> str:
    """The one that frees the most image names, and then gives the most rows of one length."""
    lines = [line for line in head if line.strip()]

    def merit(separator: str) -> tuple[int, bool, int]:
        try:
            rows = list(_reader(lines, separator))
        except csv.Error:
            return -1, False, 0
        lengths = Counter(len(row) for row in rows if len(row) > 1)
        regular = max(lengths.values(), default=0)
        if not regular or (columns < 2 and regular * 2 <= len(rows)):
            return -1, False, 0
        images = sum(has_image_suffix(clean(cell)) for row in rows if len(row) > 1 for cell in row)
        return images, separator != " " and regular * 2 > len(rows), regular

    best = max(SEPARATORS, key=merit)
    if merit(best)[0] < 0:
        return _NONE
    if best == " " and columns < 2:
        # A bare list of paths may have spaces in them.
        whole = sum(has_image_suffix(clean(line).strip('"')) for line in lines)
        return best if merit(best)[0] > whole else _NONE
    return best


def _rows(
    file: str, lines: Iterable[str], separator: str, first: int
) -> Iterator[tuple[int, list[str]]]:
    # The csv module forgives an open quote and takes the rows after it as one cell. A last line
    # that fails to come back as a row of its own, or image names inside a cell, give that away.
    swallowed = re.compile(rf"{_END}|[\r\n].*(?:{_SUFFIX}){re.escape(separator)}", re.IGNORECASE)
    reader = _reader(chain(lines, [_END]), separator)
    line = first
    try:
        for row in reader:
            if first + reader.line_num > line + 1 and any(map(swallowed.search, row)):
                raise UserError(
                    f'{file}, row {line}: a quote (") opens a cell and does not close it. '
                    "Close it or remove it."
                )
            if row != [_END]:
                yield line, row
            line = first + reader.line_num
    except csv.Error:
        raise UserError(
            f"{file}, row {line}: a cell is longer than the limit of "
            f'{csv.field_size_limit():,} characters. Look for a quote (") that is not closed.'
        ) from None
