"""The cells of a list as one table."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from pairsight.data.clips import has_clip_suffix
from pairsight.data.images import has_image_suffix
from pairsight.data.lists.paths import composed
from pairsight.data.references import source_file
from pairsight.errors import UserError
from pairsight.files import unguarded

HEAD_ROWS = 500
MAX_ABSENT_CELLS = 100_000_000
NOTHING = ("NA", "N/A", "n/a", "NaN", "nan", "None", "NULL", "null", "-")

_PADDING = " \t\r\n\xa0\u3000\u200b\ufeff\x1a"
_SPREADSHEET_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!"}
_KEPT_AS_TEXT = re.compile(r'="([^"]*)"')
_WHOLE_NUMBER = re.compile(r"(-?\d+(\.0)?)?")
# No-break spaces and full-width digits.
_LOOK_ALIKES = {0xA0: " ", 0x202F: " "} | {0xFF10 + digit: str(digit) for digit in range(10)}


def clean(cell: str) -> str:
    """A cell without padding, and without the marks that keep a spreadsheet from changing it."""
    text = cell.strip(_PADDING)
    if "'" in text and (bare := unguarded(text)) != text:
        return bare.strip(_PADDING)
    if text.startswith("=") and (kept := _KEPT_AS_TEXT.fullmatch(text)):
        return kept[1]
    return "" if text in _SPREADSHEET_ERRORS else text


def _names_a_picture(cell: str) -> bool:
    return has_image_suffix(file := source_file(cell)) or has_clip_suffix(file)


def plain(words: list[str]) -> list[str]:
    """One spelling for what looks the same, so that an identity does not fall in two."""
    words = [word if word.isascii() else composed(word).translate(_LOOK_ALIKES) for word in words]
    # One gap in a column of whole numbers makes pandas write 7 as 7.0.
    if all(map(_WHOLE_NUMBER.fullmatch, words)):
        return [word.removesuffix(".0") for word in words]
    return words


def name_key(name: str) -> str:
    """`Image A`, `image_a` and `imageA` are one name."""
    return re.sub(r"[\W_]+", "", composed(name).casefold())


@dataclass
class Table:
    """The rows of a file that hold any text.

    A pair list repeats each path hundreds of times, so a cell is an index into `words`, and all
    work on text is done once per distinct word. Word 0 is the empty cell.
    """

    file: str
    words: np.ndarray
    cells: pd.DataFrame
    """Indexed by the line in the file, from 1. Past the end of a short row, cells are -1."""
    width: int
    """How many columns the list has. A bad row may have more cells."""
    names: list[str] | None = None
    """The header, once it is found."""
    roles: dict[str, int] = field(default_factory=dict)
    """Role to column, once they are given."""
    commented: list[tuple[int, str]] = field(default_factory=list)
    """The lines that were skipped as comments, though they name images, and their first cells."""
    numbered: int = 0
    """How many rows of data start like a comment, as `# 12` does."""
    melted: bool = False
    """Whether a line with several photos has become a row for each."""
    box_format: str | None = None
    box_units: str | None = None
    """With `box_format`, what a tool's format lays down."""

    @classmethod
    def of(cls, file: str, words: Iterable[str], cells: np.ndarray, lengths: pd.Series) -> "Table":
        """`cells` index `words`, row after row. `lengths` counts each row's cells, by its line."""
        numbers = {"": 0}
        cleaned = np.array([numbers.setdefault(clean(w), len(numbers)) for w in words], np.int32)
        if len(numbers) == 1:
            raise UserError(f"{file} is empty. Add rows, or check the path.")
        lengths = lengths[lengths > 0]
        width = int(lengths.max())
        if width * len(lengths) - len(cells) > MAX_ABSENT_CELLS:
            raise UserError(
                f"{file}, row {lengths.idxmax()}: {width:,} cells are far more than the other rows "
                "have. Remove the stray ones."
            )
        rows = np.full((len(lengths), width), -1, np.int32)
        rows[np.arange(width) < lengths.to_numpy()[:, None]] = cleaned[cells]
        frame = pd.DataFrame(rows, lengths.index, copy=False)[(rows > 0).any(axis=1)]
        return cls(file, np.array(list(numbers), dtype=object), frame, width)

    @classmethod
    def titled(cls, file: str, rows: pd.DataFrame) -> "Table":
        """From text under titles. A row's line is its index, and the header's is 0."""
        cells = np.vstack([rows.columns, rows.to_numpy(object)])
        codes, words = pd.factorize(cells.ravel())
        return cls.of(file, words, codes, pd.Series(cells.shape[1], [0, *rows.index]))

    def rows(self, chosen: slice | np.ndarray = slice(None)) -> Iterator[tuple[int, list[str]]]:
        """The line and the cells of each row, at its own length."""
        part = self.cells.iloc[chosen]
        for line, cells in zip(part.index.tolist(), part.to_numpy(), strict=True):
            yield line, self.words[cells[cells >= 0]].tolist()

    @cached_property
    def head(self) -> list[list[str]]:
        return [row for _, row in self.rows(slice(HEAD_ROWS))]

    @property
    def lengths(self) -> np.ndarray:
        return np.asarray((self.cells.to_numpy() >= 0).sum(axis=1))

    def codes(self, column: int) -> np.ndarray:
        """A column's cells; empty where a row is too short."""
        return np.asarray(self.cells[column].to_numpy().clip(0))

    def distinct(self, column: int) -> tuple[np.ndarray, list[str]]:
        """A column's words, after each row's place among them."""
        places, used = pd.factorize(self.codes(column))
        return places, self.words[used].tolist()

    def texts(self, column: int) -> np.ndarray:
        return np.asarray(self.words[self.codes(column)])

    def edited(
        self, columns: Mapping[int | str, np.ndarray], rows: np.ndarray | slice = slice(None)
    ) -> "Table":
        """These `rows`, with other text in the numbered `columns`, and the named ones added."""
        cells, words = self.cells.to_numpy()[rows], pd.Index(self.words, object)
        own, names = dict[int | str, np.ndarray](enumerate(cells[:, : self.width].T)), self.names
        for column, texts in columns.items():
            words = words.append(pd.Index(pd.unique(texts), object).difference(words, sort=False))
            own[column] = words.get_indexer(pd.Index(texts, object))
        joined = np.column_stack([*own.values(), cells[:, self.width :]]).astype(np.int32)
        table = replace(
            self,
            words=words.to_numpy(object),
            cells=pd.DataFrame(joined, self.cells.index[rows]),
            width=len(own),
            names=names and names + [column for column in columns if isinstance(column, str)],
        )
        table.image_columns = table.image_columns or self.image_columns
        return table

    @cached_property
    def samples(self) -> list[list[str]]:
        """For each column, its filled cells in rows taken evenly from the whole list."""
        rows = self.cells.to_numpy()[:: len(self.cells) // HEAD_ROWS + 1, : self.width]
        return [self.words[cells[cells > 0]].tolist() for cells in rows.T]

    @cached_property
    def image_columns(self) -> list[int]:
        """Beside photos, a column of clips says where those came from."""
        filled = [[cell for cell in cells if cell not in NOTHING] for cells in self.samples]

        def mostly(test: Callable[[str], bool]) -> list[int]:
            return [c for c, own in enumerate(filled) if sum(map(test, own)) * 2 > len(own)]

        return mostly(has_image_suffix) or mostly(_names_a_picture)

    def title(self, column: int) -> str:
        return (self.names[column] if self.names else "") or f"column {column + 1}"

    def is_row_number(self, column: int) -> bool:
        """Whether a column counts the rows, as a data frame's index does."""
        if self.names and re.fullmatch(r"|unnamed\d+", name_key(self.names[column])):
            cells = self.samples[column]
            if column == 0 and all(cell.isdecimal() for cell in cells):
                return True
        cells = self.words[self.codes(column)[:HEAD_ROWS]].tolist()
        return any(cells == [str(n + first) for n in range(len(cells))] for first in (0, 1))

    def extras(self) -> pd.DataFrame:
        """The text of the columns without a role, by line and title. An index is left out."""
        extras = {}
        for column in range(self.width):
            if column in self.roles.values() or (column == 0 and self.is_row_number(0)):
                continue
            places, words = self.distinct(column)
            if any(words) or (self.names and self.names[column]):
                title = self.title(column)
                title = f"{title} (column {column + 1})" if title in extras else title
                extras[title] = pd.array(plain(words), dtype="str").take(places)
        return pd.DataFrame(extras, self.cells.index)
