"""The cells of a list, before any of them has a meaning."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, count, islice
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from pairsight.files import FORMULA_STARTS

MAX_ROW_CHARACTERS = 1_000_000
HEAD_ROWS = 500

_PADDING = " \t\r\n\xa0\u3000\u200b\ufeff\x1a"
_SPREADSHEET_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!"}
_KEPT_AS_TEXT = re.compile(r'="([^"]*)"')


def clean(cell: str) -> str:
    """A cell without padding, and without the marks that keep a spreadsheet from changing it."""
    text = cell.strip(_PADDING)
    if text.startswith("'") and text[1:].startswith(FORMULA_STARTS):
        return text[1:].strip(_PADDING)
    if text.startswith("=") and (kept := _KEPT_AS_TEXT.fullmatch(text)):
        return kept[1]
    return "" if text in _SPREADSHEET_ERRORS else text


class Block(NamedTuple):
    """Some rows, each of at least one cell. Whole blocks keep the work per row out of Python."""

    cells: Iterable[str]
    lengths: Iterable[int]
    lines: Iterable[int]


def as_blocks(rows: Iterable[tuple[int, Sequence[str]]]) -> Iterator[Block]:
    """From each row's line number and cells."""
    filled = filter(itemgetter(1), rows)
    while some := list(islice(filled, HEAD_ROWS)):
        lines, cells = zip(*some, strict=True)
        yield Block(chain.from_iterable(cells), map(len, cells), lines)


@dataclass
class Grid:
    """Rows of unequal length, none of them empty.

    A pair list repeats each path hundreds of times, so a cell is an index into `words`, and all
    work on text is done once per distinct word. Word 0 is the empty cell.
    """

    file: str
    words: np.ndarray
    cells: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray
    """Each row's number of cells, empty ones included."""
    lines: np.ndarray
    """Each row's line in the file, from 1."""
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def from_rows(cls, file: str, rows: Iterable[tuple[int, Sequence[str]]]) -> "Grid":
        return cls.from_blocks(file, as_blocks(rows))

    @classmethod
    def from_blocks(cls, file: str, blocks: Iterable[Block]) -> "Grid":
        raw: defaultdict[str, int] = defaultdict(count().__next__)
        number_of = raw.__getitem__
        cells, lengths, lines = array("i"), array("i"), array("i")
        for block in blocks:
            cells.extend(map(number_of, block.cells))
            lengths.extend(block.lengths)
            lines.extend(block.lines)
        words = {"": 0}
        cleaned = np.array([words.setdefault(clean(word), len(words)) for word in raw], np.int32)
        codes, sizes = cleaned[np.asarray(cells)], np.asarray(lengths)
        starts = np.cumsum(sizes) - sizes
        filled = np.maximum.reduceat(codes, starts) > 0
        return cls(
            file,
            np.array(list(words), dtype=object),
            codes,
            starts[filled],
            sizes[filled],
            np.asarray(lines, dtype=np.int64)[filled],
        )

    def __len__(self) -> int:
        return len(self.lines)

    def row(self, index: int) -> list[str]:
        start = self.starts[index]
        return list(self.words[self.cells[start : start + self.lengths[index]]])

    @cached_property
    def head(self) -> list[list[str]]:
        return [self.row(index) for index in range(min(len(self), HEAD_ROWS))]

    def codes(self, column: int, rows: np.ndarray) -> np.ndarray:
        """The word numbers in one column of the given rows; 0 where a row is too short."""
        found = self.cells.take(self.starts[rows] + column, mode="clip")
        return np.where(self.lengths[rows] > column, found, 0)

    def filled_from(self, column: int, rows: np.ndarray) -> np.ndarray:
        """How many cells of each row hold text, from `column` to the row's end."""
        before = np.concatenate([[0], np.cumsum(self.cells > 0, dtype=np.int32)])
        starts, lengths = self.starts[rows], self.lengths[rows]
        return np.asarray(before[starts + lengths] - before[starts + np.minimum(lengths, column)])
