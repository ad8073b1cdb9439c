"""Text lists, parsed by pandas.

`read_csv` wants rows of one known length and does not say on which line a row starts. Lists have
titles, remarks and bad rows, so pandas is given a cell on each line, and a mark after each row.
"""

import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, count

import numpy as np
import pandas as pd

from pairsight.data.images import SUFFIXES
from pairsight.data.lists.separator import find_separator, given_separator
from pairsight.data.lists.table import HEAD_ROWS, Table
from pairsight.data.lists.text import MAX_ROW_CHARACTERS, long_line
from pairsight.errors import UserError

MAX_CELL_CHARACTERS = 131_072

_CHUNK_CELLS = 1 << 19
_ROW_END = "\r"
_NUL = "\uffff"  # pandas would end a cell at a real one. Unicode keeps this and \ufffe out of text.
_FILE_END = '\ufffe"'  # It closes a quote that is still open.
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t ]*\r?\n?', re.IGNORECASE)
_SUFFIX = "|".join(map(re.escape, SUFFIXES))


class _Stream(io.TextIOBase):
    def __init__(self, texts: Iterator[str]) -> None:
        self.texts = texts

    def read(self, size: int | None = -1) -> str:
        return next(self.texts, "")


def read_delimited(file: str, blocks: Iterator[str], given: str | None, fewest: int) -> Table:
    """`blocks` hold the file's text. `given` is the `separator` setting."""
    head: list[str] = []
    while len(head) < HEAD_ROWS and (text := next(blocks, "")):
        head += io.StringIO(text, newline="")
    if hint := _EXCEL_HINT.fullmatch(head[0]) if head else None:
        head[0] = "\n"
    if given:
        separator = given_separator(file, given)
    else:
        separator = hint[1] if hint else find_separator(head[:HEAD_ROWS], fewest)
    words, cells = _parse(_marked(file, chain(head, blocks), separator), separator)
    return _table(file, words, cells, separator)


def _marked(file: str, blocks: Iterable[str], separator: str) -> Iterator[str]:
    row = 0
    for block in blocks:
        text = io.IncrementalNewlineDecoder(None, translate=True).decode(block, final=True)
        text = text.replace("\t", " ") if separator == " " else text
        text = text.replace("\0", _NUL) + "\n" * (text[-1] != "\n")
        marked = text.replace("\n", separator + _ROW_END + separator)
        row += (len(marked) - len(text)) // 2
        # A line this long is the last of its block.
        if len(text) - text.rfind("\n", 0, -1) - 1 > MAX_ROW_CHARACTERS:
            raise long_line(file, row)
        yield marked.replace(separator, "\n")
    yield _FILE_END


def _parse(texts: Iterator[str], separator: str) -> tuple[list[str], np.ndarray]:
    """The distinct cells, and the place of each cell among them."""
    numbers: defaultdict[str, int] = defaultdict(count().__next__)
    parts = []
    for chunk in pd.read_csv(
        _Stream(texts),
        sep="\0",
        lineterminator="\n",
        names=["cell"],
        dtype="category",  # A pair list repeats each path, which then becomes a string once.
        low_memory=False,
        na_filter=False,
        skipinitialspace=True,
        skip_blank_lines=separator == " ",  # A run of spaces is one separator.
        chunksize=_CHUNK_CELLS,
    ):
        cells = chunk["cell"].array
        places = np.fromiter(map(numbers.__getitem__, cells.categories.tolist()), np.int32)
        parts.append(places[cells.codes])
    return list(numbers), np.concatenate(parts)


def _table(file: str, words: list[str], cells: np.ndarray, separator: str) -> Table:
    is_end = np.array([word == _ROW_END for word in words])[cells]
    back = str.maketrans({"\n": separator, _ROW_END: "\n", _NUL: "\0"})
    words = [
        w if w.isprintable() else w.replace(f"\n{_ROW_END}\n", _ROW_END).translate(back)
        for w in words
    ]
    breaks = np.array([word.count("\n") for word in words], np.int32)
    ends = np.flatnonzero(is_end)
    lines = np.concatenate([[0], np.cumsum(breaks[cells], dtype=np.int32)[ends]]) + 1

    def refuse(found: list[bool], cause: str) -> None:
        if any(found):
            row = lines[np.searchsorted(ends, np.array(found)[cells].argmax())]
            raise UserError(f"{file}, row {row}: {cause}")

    # A stray quote takes the rows after it as one cell, up to the next quote or the file's end.
    swallowed = re.compile(rf"\ufffe|\n.*(?:{_SUFFIX}){re.escape(separator)}", re.IGNORECASE)
    refuse(
        ["\n" in word and bool(swallowed.search(word)) for word in words],
        'a quote (") opens a cell and does not close it. Close it or remove it.',
    )
    refuse(
        [len(word) > MAX_CELL_CHARACTERS for word in words],
        f"a cell is longer than the limit of {MAX_CELL_CHARACTERS:,} characters. "
        'Look for a quote (") that is not closed.',
    )
    words[cells[-1]] = ""  # The mark of the file's end.
    lengths = pd.Series(np.diff(ends, prepend=-1) - 1, lines[:-1])
    return Table.of(file, words, cells[~is_end][:-1], lengths)
