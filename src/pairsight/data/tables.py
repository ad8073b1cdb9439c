"""The one reader of lists, for every task. docs/lists.md gives the forms that it accepts."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from pairsight.data import workbook
from pairsight.data.columns import IMAGE_NAMES, Role, assign
from pairsight.data.delimited import read_delimited
from pairsight.data.grid import Grid
from pairsight.data.headers import Body, find_body, name_key
from pairsight.data.lists import Lists
from pairsight.data.paths import composed, image_base, resolve_paths
from pairsight.data.settings import DatasetSettings
from pairsight.errors import Problem, UserError

__all__ = ["IMAGE_NAMES", "Role", "Table", "body_of", "read_grid", "read_table", "table_of"]

_WHOLE_NUMBER = re.compile(r"(-?\d+(\.0)?)?")
# No-break spaces and full-width digits.
_LOOK_ALIKES = {0xA0: " ", 0x202F: " "} | {0xFF10 + digit: str(digit) for digit in range(10)}
_CONTROL = re.compile(r"[\0\r\n]")


@dataclass
class Table:
    """The good rows of a list, as text."""

    file: str
    frame: pd.DataFrame
    """`file`, `row` and a column per role; "" throughout for an optional role that is absent.
    Image cells are references, resolved against `root` or the list's folder."""
    extras: pd.DataFrame
    """The same rows' other columns, by header name or as `column 5`. An index is left out."""
    columns: dict[str, str]
    """Role to the title of its column, for the roles that the list has."""
    has_header: bool
    problems: list[Problem] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def reject(self, bad: np.ndarray | pd.Series, causes: str | Sequence[str]) -> None:
        """Turn the rows of a mask into problems, with one cause for all or one for each."""
        mask = np.asarray(bad, dtype=bool)
        if not mask.any():
            return
        rows = self.frame["row"][mask].tolist()
        each = [causes] * len(rows) if isinstance(causes, str) else causes
        self.problems += [Problem(self.file, *pair) for pair in zip(rows, each, strict=True)]
        self.problems.sort(key=lambda problem: problem.row)
        self.frame = self.frame[~mask].reset_index(drop=True)
        self.extras = self.extras[~mask].reset_index(drop=True)

    def report_to(self, lists: Lists) -> None:
        """Pass on the problems and warnings, and the list as a file to watch."""
        lists.problems += self.problems
        lists.warnings += self.warnings
        lists.watched.append(Path(self.file))


def read_table(path: str | Path, roles: Sequence[Role], dataset: DatasetSettings) -> Table:
    """Read a text or xlsx list. A bad row is a problem; an unclear list is a UserError."""
    grid = read_grid(path, dataset, sum(role.required for role in roles))
    return table_of(body_of(grid, roles, dataset), roles, dataset)


def read_grid(path: str | Path, dataset: DatasetSettings, fewest_columns: int = 2) -> Grid:
    """The first step of `read_table`, for a task that looks at a list before it chooses roles."""
    file = os.path.normpath(path)
    try:
        content = Path(file).read_bytes()
    except OSError as error:
        raise UserError(f"{file}: {error.strerror}. Check the path, or run `dvc pull`.") from None
    if content.startswith(workbook.SIGNATURES):
        grid = workbook.read_workbook(file, content, dataset.sheet)
    else:
        grid = read_delimited(file, content, dataset, fewest_columns)
    if not len(grid):
        raise UserError(f"{file} is empty. Add rows, or check the path.")
    return grid


def body_of(
    grid: Grid, roles: Sequence[Role], dataset: DatasetSettings, fewest_columns: int | None = None
) -> Body:
    """The second step: find the header."""
    known = {key for role in roles for key in role.name_keys()}
    known |= {name_key(name) for name in dataset.columns.values() if isinstance(name, str)}
    fewest = fewest_columns or min(2, sum(role.required for role in roles))
    return find_body(grid, {key for key in known if not key.isdecimal()}, fewest, dataset.header)


def table_of(body: Body, roles: Sequence[Role], dataset: DatasetSettings) -> Table:
    """The last step: give the columns their roles."""
    grid = body.grid
    places = assign(body, roles, dataset.columns)
    base = image_base(grid.file, dataset)
    frame = pd.DataFrame({"file": grid.file, "row": grid.lines[body.rows]})
    causes = {
        int(index): f"more cells than the list's {body.width} columns: "
        "put quotes around a cell that holds the separator"
        for index in np.flatnonzero(grid.filled_from(body.width, body.rows))
    }
    for role in roles:
        if role.name not in places:
            frame[role.name] = ""
            continue
        codes, used = pd.factorize(body.codes(places[role.name]))
        words = list(grid.words[used])
        faults = [_fault(role, word) for word in words]
        for index in np.flatnonzero(np.array([bool(fault) for fault in faults])[codes]):
            causes.setdefault(int(index), faults[codes[index]])
        words = resolve_paths(words, base) if role.kind == "image" else _plain(words)
        frame[role.name] = (_categories if role.repeats else _column)(words, codes)

    titles = {name: body.title(column) for name, column in places.items()}
    extras = _extras(body, set(places.values()))
    table = Table(grid.file, frame, extras, titles, body.names is not None, [], list(grid.warnings))
    bad = np.zeros(len(frame), dtype=bool)
    bad[list(causes)] = True
    table.reject(bad, [causes[index] for index in sorted(causes)])
    return table


def _fault(role: Role, word: str) -> str:
    if not word and role.required:
        return f"{role.name} is empty: fill it in, or remove the row"
    if _CONTROL.search(word):
        return f"{role.name} holds a line break or a NUL: remove it, and check the row's quotes"
    return ""


def _plain(words: list[str]) -> list[str]:
    """One spelling for what looks the same, so that an identity does not fall in two."""
    words = [word if word.isascii() else composed(word).translate(_LOOK_ALIKES) for word in words]
    # One gap in a column of whole numbers makes pandas write 7 as 7.0.
    if all(map(_WHOLE_NUMBER.fullmatch, words)):
        return [word.removesuffix(".0") for word in words]
    return words


def _column(words: list[str], codes: np.ndarray) -> pd.Series:
    return pd.Series(pd.array(words, dtype="str").take(codes))


def _categories(words: list[str], codes: np.ndarray) -> pd.Series:
    numbers, distinct = pd.factorize(pd.array(words, dtype="str"))
    return pd.Series(pd.Categorical.from_codes(numbers[codes], distinct))


def _extras(body: Body, taken: set[int]) -> pd.DataFrame:
    extras: dict[str, pd.Series] = {}
    for column in range(body.width):
        if column in taken or (column == 0 and body.is_row_number(0)):
            continue
        codes, used = pd.factorize(body.codes(column))
        if used.any() or (body.names and body.names[column]):
            title = body.title(column)
            title = f"{title} (column {column + 1})" if title in extras else title
            extras[title] = _column(_plain(list(body.grid.words[used])), codes)
    return pd.DataFrame(extras, index=pd.RangeIndex(len(body.rows)))
