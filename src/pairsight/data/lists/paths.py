"""From the image cells of a list to references that open from the working directory."""

import os
import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from pairsight.data.references import source_file
from pairsight.data.settings import DatasetSettings

_WINDOWS_ABSOLUTE = re.compile(r"[A-Za-z]:/|//")


def composed(text: str) -> str:
    """NFC, in which an accented letter has one spelling. macOS writes the other one."""
    return unicodedata.normalize("NFC", text)


def _is_plain(text: str) -> bool:
    return text.isascii() and "\n" not in text and "\\" not in text


def _as_listed(name: str) -> str:
    """A file's name once it has been written into a list, and read back."""
    return composed(re.sub(r"\r\n?", "\n", name).encode(errors="backslashreplace").decode())


def image_base(path: str | Path, dataset: DatasetSettings, *splits: str) -> str:
    """The folder in which a list's relative image paths start, for the first split with a root."""
    root = next(filter(None, map(dataset.root_of, splits or ["train"])), os.path.dirname(path))
    return os.path.normpath(os.path.expanduser(root))


def resolve_paths(cells: Iterable[str], base: str, moved: bool = False) -> list[str]:
    """A normalised path for each cell, relative if `base` is. An empty cell stays empty.

    If `moved`, any absolute path may be another computer's, and not only one of Windows.
    """
    inside = os.path.join(os.path.abspath(base), "")

    @cache
    def listing(folder: str) -> tuple[set[str], dict[str, str]]:
        try:
            names = sorted(os.listdir(folder or "."))
        except (OSError, ValueError):
            names = []
        return set(names), {_as_listed(name): name for name in names}

    def as_on_disk(path: str) -> str:
        if _is_plain(path):
            return path
        folder, name = os.path.split(path)
        folder = as_on_disk(folder)
        if not _is_plain(name) and name not in listing(folder)[0]:
            name = listing(folder)[1].get(composed(name), composed(name))
        return os.path.join(folder, name)

    @cache
    def locate(folder: str) -> str:
        joined = os.path.join(base, os.path.join(folder, "").removeprefix(inside))
        short = os.path.normpath(joined)
        # After a symbolic link, `..` does not undo the step before it.
        if ".." in folder and os.path.realpath(joined) != os.path.realpath(short):
            real = os.path.realpath(joined)
            short = real if os.path.isabs(short) else os.path.relpath(real)
        return "" if short == "." else os.path.join(short, "")

    def resolve(path: str) -> str:
        folder, slash, name = path.rpartition("/")
        return as_on_disk(locate(folder + slash) + name) if path else ""

    def slashed(cell: str) -> str:
        """A backslash parts folders, unless a file has one in its name."""
        literal = "\\" not in cell or os.path.isfile(source_file(resolve(cell)))
        return cell if literal else cell.replace("\\", "/")

    paths = list(map(slashed, cells))
    foreign = [
        path for path in paths if _WINDOWS_ABSOLUTE.match(path) or (moved and path[:1] == "/")
    ]
    if foreign and not os.path.exists(foreign[0]):
        # The list comes from another computer: drop the part of its paths that precedes `base`.
        shared = os.path.commonprefix(foreign)  # noqa: RUF071 (it is cut at slashes only)
        sample = foreign[:: len(foreign) // 8 + 1]
        for cut in (slash.end() for slash in re.finditer("/+", shared)):
            if any(os.path.isfile(resolve(path[cut:])) for path in sample):
                paths = [path.removeprefix(shared[:cut]) for path in paths]
                break
    return [resolve(path) for path in paths]
