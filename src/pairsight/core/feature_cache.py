"""Images' features, kept between jobs and commands. docs/speed.md has the format and the limits.

A pack never changes, and appears whole or not at all. So writers need no lock, even on a network
file system, and whatever is missing or damaged is only encoded again.
"""

import logging
import os
import shutil
import threading
import time
import uuid
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from tokenize import TokenError

import numpy as np

from pairsight import formats
from pairsight.core.runner import Arrays
from pairsight.errors import UserError
from pairsight.files import atomic_file, cache_folder, value_digest

ENTRY = np.dtype([("content", "<i8"), ("checksum", "<u4")])
PACK_BYTES, PACK_SECONDS = 32 << 20, 10
MOST_ROW_BYTES = 1 << 20
SMALL_PACK, MOST_SMALL_PACKS = PACK_BYTES // 16, 24
LEAST_GB, MOST_GB, DISK_SHARE = 1, 200, 0.1

_DAMAGED = (OSError, ValueError, EOFError, SyntaxError, TypeError, TokenError)

log = logging.getLogger(__name__)


def _files() -> list[tuple[float, int, Path]]:
    """The least recently used first, each with its size."""
    found = []
    for file in cache_folder("features").glob("*/*"):
        with suppress(OSError):
            found.append(((status := file.stat()).st_mtime, status.st_size, file))
    return sorted(found)


def most_bytes(used: int = 0) -> float:
    if text := os.environ.get("PAIRSIGHT_CACHE_GB"):
        with suppress(ValueError):
            if float(text) >= 0:
                return float(text) * 1e9
        raise UserError(f"PAIRSIGHT_CACHE_GB is '{text}'. Give a number of gigabytes, such as 20.")
    folder = cache_folder("features").absolute()
    free = shutil.disk_usage(next(p for p in (folder, *folder.parents) if p.exists())).free
    return float(np.clip(DISK_SHARE * (free + used), LEAST_GB * 1e9, MOST_GB * 1e9))


def _prune() -> None:
    files = _files()
    used = sum(size for _, size, _ in files)
    excess = used - most_bytes(used)
    for _, size, file in files:
        if excess <= 0:
            return
        with suppress(OSError):
            file.unlink()
            file.parent.rmdir()
        excess -= size


@lru_cache
def _type_checksum(row_type: np.dtype) -> int:
    return zlib.crc32(str(row_type.descr).encode())


def _checksum(content: int, row_type: np.dtype, row: bytes) -> int:
    """It covers whose the row is, and its names and shapes."""
    return zlib.crc32(row, zlib.crc32(b"%d" % content, _type_checksum(row_type)))


@dataclass(frozen=True)
class _Pack:
    """Two arrays as NumPy saves them: the entries, and a structured row for each."""

    file: Path
    entries: np.ndarray
    row_type: np.dtype
    start: int

    @classmethod
    def read(cls, file: Path) -> "_Pack | None":
        with suppress(*_DAMAGED), file.open("rb") as stream:
            entries = np.lib.format.read_array(stream, allow_pickle=False)
            np.lib.format.read_magic(stream)
            row_type = np.lib.format.read_array_header_1_0(stream)[2]
            if entries.dtype == ENTRY and row_type.names and not row_type.hasobject:
                return cls(file, entries, row_type, stream.tell())
        return None

    def row(self, number: int) -> np.ndarray | None:
        with suppress(OSError), self.file.open("rb", 0) as stream:
            stream.seek(self.start + number * self.row_type.itemsize)
            row, (content, checksum) = stream.read(self.row_type.itemsize), self.entries[number]
            if _checksum(content, self.row_type, row) == checksum:
                return np.frombuffer(row, self.row_type)
        return None

    def rows(self) -> Iterator[tuple[int, np.ndarray]]:
        found = ((int(content), self.row(n)) for n, content in enumerate(self.entries["content"]))
        return ((content, row) for content, row in found if row is not None)


def _write_pack(folder: Path, rows: Mapping[int, np.ndarray]) -> None:
    entries = np.array(
        [(content, _checksum(content, row.dtype, row.tobytes())) for content, row in rows.items()],
        ENTRY,
    )
    with atomic_file(folder / f"{uuid.uuid4().hex}.pack") as partial, partial.open("wb") as stream:
        np.save(stream, entries)
        np.save(stream, np.concatenate(list(rows.values())))


class Shelf:
    """The features of one encoder, by each image's content. Threads may share it."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._lock, self._since = folder, threading.RLock(), 0.0
        self._packs: dict[str, _Pack | None] = {}
        self._places: dict[int, tuple[_Pack, int]] = {}
        self._waiting: dict[int, np.ndarray] = {}
        self._used: set[Path] = set()

    def refresh(self) -> None:
        """Take note of what other processes have written and removed."""
        with self._lock:
            names, self._used = {file.name for file in self.folder.glob("[!.]*.pack")}, set()
            if self._packs.keys() - names:
                self._packs, self._places = {}, {}
            for name in names - self._packs.keys():
                self._packs[name] = pack = _Pack.read(self.folder / name)
                if pack:
                    contents = pack.entries["content"].tolist()
                    self._places |= {content: (pack, n) for n, content in enumerate(contents)}

    def get(self, content: int) -> Arrays | None:
        row = self._waiting.get(content)
        if row is None and (place := self._places.get(content)):
            pack, row = place[0], place[0].row(place[1])
            with suppress(OSError):
                if row is None:
                    pack.file.unlink()
                elif pack.file not in self._used:
                    self._used.add(pack.file)
                    os.utime(pack.file)
        return None if row is None else {name: row[name][0] for name in row.dtype.names or ()}

    def put(self, content: int, features: Arrays) -> None:
        row = np.empty(1, [(name, own.dtype, own.shape) for name, own in features.items()])
        if row.nbytes > MOST_ROW_BYTES:
            return
        for name, own in features.items():
            row[name][0] = own
        with self._lock:
            self._since = self._since if self._waiting else time.monotonic()
            self._waiting[content] = row
            full = len(self._waiting) * row.nbytes > PACK_BYTES
            if full or time.monotonic() > self._since + PACK_SECONDS:
                self.flush()

    def _gather_small_packs(self) -> None:
        """A program that encodes its images one by one would leave a file for each."""
        packs = filter(None, self._packs.values())
        small = [p for p in packs if len(p.entries) * p.row_type.itemsize < SMALL_PACK]
        if len(small) > MOST_SMALL_PACKS and (rows := {c: r for p in small for c, r in p.rows()}):
            _write_pack(self.folder, rows)
            for pack in small:
                pack.file.unlink(missing_ok=True)

    def flush(self) -> None:
        with self._lock:
            if not self._waiting:
                return
            try:
                if most_bytes():
                    _write_pack(self.folder, self._waiting)
                    self._gather_small_packs()
                    _prune()
            except OSError as error:
                _cannot_write(error.strerror)
            self.refresh()
            self._waiting = {}


@lru_cache
def _cannot_write(cause: str | None) -> None:
    log.warning(
        "Cannot keep features in %s: %s. Later work encodes the images again, unless "
        "PAIRSIGHT_CACHE names a writable place.",
        *(cache_folder("features"), cause),
    )


_shelf_at = lru_cache(64)(Shelf)


def shelf(key: object) -> Shelf:
    """`key` is a JSON value that holds all that decides the features, but for the image."""
    found = _shelf_at(cache_folder("features") / value_digest([formats.stamp("features"), key]))
    found.refresh()
    return found


def forget(contents: Collection[int]) -> None:
    """Erase these images' features, whatever encoded them."""
    for pack in filter(None, (_Pack.read(file) for _, _, file in _files())):
        if np.isin(pack.entries["content"], list(contents)).any():
            if rest := {content: row for content, row in pack.rows() if content not in contents}:
                _write_pack(pack.file.parent, rest)
            pack.file.unlink(missing_ok=True)
