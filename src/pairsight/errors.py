"""Mistakes that a user can mend."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches


class UserError(Exception):
    """Names the cause and the remedy. Commands print it without a traceback."""


@contextmanager
def reading(path: object) -> Iterator[None]:
    """Turn a file that cannot be read into a UserError."""
    try:
        yield
    except OSError as error:
        cause = f"{error.filename or path}: {error.strerror}"
        raise UserError(f"{cause}. Check the path, or run `dvc pull`.") from None


@dataclass(frozen=True, order=True)
class Problem:
    """One bad row of a list. `row` is the line in the file, from 1, or 0 in a folder."""

    file: str
    row: int
    cause: str

    def __str__(self) -> str:
        place = f"{self.file}, row {self.row}" if self.row else self.file
        return f"{place}: {self.cause}"


def listing(problems: Sequence[Problem], limit: int, rest: str = "") -> str:
    """A line for each of the first problems. `rest` says where the others are."""
    lines = [f"  {problem}" for problem in problems[:limit]]
    more = len(problems) - limit
    return "\n".join(lines + [f"  ... and {more:,} more{rest}"] * (more > 0))


def some(names: Sequence[str]) -> str:
    return ", ".join(f"'{name}'" for name in names[:3]) + ", ..." * (len(names) > 3)


def suggest(name: object, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else all of them."""
    choices = sorted(known)
    by_lower = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(str(name).lower(), by_lower, n=1)
    if nearest:
        return f"Did you mean '{by_lower[nearest[0]]}'?"
    return f"Choose from: {', '.join(choices)}." if choices else "None is defined."
