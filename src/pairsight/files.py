"""Atomic writes, and the JSON and CSV forms that Pairsight stores."""

import glob
import hashlib
import json
import os
import re
import shutil
import socket
import time
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import platformdirs
import psutil

if TYPE_CHECKING:
    import pandas as pd

Json = dict[str, Any]
"""A JSON object."""

MOST_JSON_BYTES, MOST_JSON_LEVELS = 64_000_000, 100
ABANDONED_SECONDS = 24 * 3600
_RUNS = r"""['" ]*[-=+@]"""
_FORMULA = re.compile(rf"^(?={_RUNS}|'*[\t\r])|(?<=[;\t\r\n])(?={_RUNS})")
_GUARD = re.compile(rf"^'(?={_RUNS}|'*[\t\r])|(?<=[;\t\r\n])'(?={_RUNS})")
_ROW_END = "\r\uffff\n"
_HOST = f"{zlib.crc32(socket.gethostname().encode()):08x}"


def _being_written(partial: Path) -> bool:
    """A writer on another machine cannot be asked, so its file must have lain still for long."""
    if writer := re.match(rf"\.partial-{_HOST}\.(\d+)\.", partial.name):
        return psutil.pid_exists(int(writer[1]))
    with suppress(OSError):
        written = max(path.lstat().st_mtime for path in (partial, *partial.rglob("*")))
        return time.time() - written < ABANDONED_SECONDS
    return True


def remove_partials(found: Iterable[Path]) -> None:
    """Remove what killed writers left."""
    for partial in [path for path in found if not _being_written(path)]:
        shutil.rmtree(partial, ignore_errors=True)
        with suppress(OSError):
            partial.unlink()


def _sibling(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    remove_partials(path.parent.glob(f".partial-{_HOST}.*-{glob.escape(path.name)}"))
    return path.with_name(f".partial-{_HOST}.{os.getpid()}.{uuid.uuid4().hex[:6]}-{path.name}")


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a path to write to. It replaces `path` only if the block succeeds."""
    partial = _sibling(path)
    try:
        yield partial
        with partial.open("rb") as stream:
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder to fill. It replaces `path` only if the block succeeds."""
    partial, previous = _sibling(path), _sibling(path)
    partial.mkdir()
    try:
        yield partial
        if path.exists():
            path.rename(previous)
        partial.rename(path)
        shutil.rmtree(previous, ignore_errors=True)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_file(path) as partial:
        partial.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode("utf-8", "backslashreplace"))


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else os.fspath(value)


def to_json(value: Any, indent: int | None = 2) -> str:
    """Strict JSON; NumPy values and paths become plain ones."""
    return json.dumps(value, indent=indent, default=_plain, allow_nan=False)


def from_json(content: bytes) -> Any:
    """Raises ValueError for what is nested deeper than anything that Pairsight writes."""
    with suppress(RecursionError):
        level = [value := json.loads(content)]
        for _ in range(MOST_JSON_LEVELS):
            inner = (v.values() if isinstance(v, dict) else v for v in level)
            if not (level := [v for own in inner for v in _containers(own)]):
                return value
    raise ValueError("it is nested too deeply")


def _containers(values: object) -> Iterator[Any]:
    if isinstance(values, Iterable) and not isinstance(values, str):
        yield from (value for value in values if isinstance(value, dict | list))


def read_json(path: Path) -> Any:
    """Raises ValueError for a file that is too large, too."""
    with path.open("rb") as stream:
        if len(content := stream.read(MOST_JSON_BYTES + 1)) > MOST_JSON_BYTES:
            raise ValueError("it is too large")
    return from_json(content)


def write_json(path: Path, value: Any, indent: int | None = 2) -> None:
    write_text(path, to_json(value, indent) + "\n")


def guarded(text: str) -> str:
    """With an apostrophe wherever a spreadsheet might start a cell, and then run a formula."""
    return _FORMULA.sub("'", text)


def unguarded(text: str) -> str:
    return _GUARD.sub("", text)


def csv_text(table: "pd.DataFrame", separator: str = ",") -> str:
    def guard(cell: Any) -> Any:
        return guarded(cell) if isinstance(cell, str) else cell

    safe = table.copy()
    for column in safe.select_dtypes(exclude=["number", "bool"]):
        safe[column] = safe[column].map(guard)
    # Python quotes a cell for those line ends alone that end its rows.
    text = safe.rename(columns=guard).to_csv(sep=separator, index=False, lineterminator=_ROW_END)
    return str(text.replace(_ROW_END, "\n"))


def write_csv(path: Path, table: "pd.DataFrame") -> None:
    write_text(path, csv_text(table))


def cache_folder(name: str) -> Path:
    root = os.environ.get("PAIRSIGHT_CACHE") or platformdirs.user_cache_dir("pairsight")
    return Path(root).expanduser() / name


def file_digest(path: str | Path) -> str:
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def file_stamp(status: os.stat_result) -> str:
    """The change time catches a copy that keeps its mtime, and the inode a folder's new name."""
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_ino}"


def value_digest(value: Any) -> str:
    """A short digest of any JSON value, whatever the order of its keys."""
    text = json.dumps(value, sort_keys=True, default=_plain)
    return hashlib.sha256(text.encode()).hexdigest()[:16]
