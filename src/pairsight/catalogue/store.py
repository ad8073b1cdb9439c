"""A catalogue's folder and its database. A change is on the disk before it is acknowledged."""

import json
import os
import re
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from pairsight import formats
from pairsight.errors import UserError
from pairsight.files import Json, atomic_file, file_digest, file_stamp

FILE = formats.CATALOGUE
UPLOADED = re.compile(r"photos/[0-9a-f]{16}/.+")
"""The paths of the page's own copies."""
PATIENCE = 120
"""The seconds to wait for another writer."""

Values = Sequence[Any]


class Stale(UserError):
    """Someone has changed what a decision was about, since it was shown."""


class Store:
    """Threads may share it. `revision` counts all changes, and `layout` those to crops."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder, self._own = Path(folder).expanduser().absolute(), threading.local()
        self.file = self.folder / FILE
        if not self.file.is_file():
            raise UserError(f"{folder} is not a catalogue. `pairsight catalogue add` makes one.")
        try:
            formats.check_database("catalogue", self.connection, self.file)
        except sqlite3.DatabaseError as error:
            raise UserError(
                f"{self.file} cannot be read ({error}). Restore it from a copy."
            ) from None

    @classmethod
    def create(cls, folder: str | os.PathLike[str]) -> "Store":
        """Or open the one that is there."""
        path = Path(folder).expanduser()
        if not (path / FILE).exists():
            if path.is_file() or any(path.glob("[!.]*")):
                raise UserError(
                    f"{folder} holds other files. Give the catalogue a folder of its own."
                )
            schema = Path(__file__).with_name("schema.sql").read_text(encoding="utf-8")
            marks = formats.database_marks("catalogue")
            with FileLock(path / ".creating.lock"):
                if not (path / FILE).exists():
                    with (
                        atomic_file(path / FILE) as partial,
                        closing(sqlite3.connect(partial)) as new,
                    ):
                        new.executescript(f"PRAGMA journal_mode = OFF; {marks} {schema}")
        return cls(path)

    @property
    def connection(self) -> sqlite3.Connection:
        if not hasattr(self._own, "connection"):
            own = sqlite3.connect(self.file, timeout=PATIENCE, isolation_level=None)
            own.row_factory, self._own.connection = sqlite3.Row, own
            own.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")
        connection: sqlite3.Connection = self._own.connection
        return connection

    def run(self, query: str, values: Values = ()) -> sqlite3.Cursor:
        return self.connection.execute(query, values)

    def rows(self, query: str, values: Values = ()) -> list[Json]:
        return [dict(row) for row in self.run(query, values)]

    def column(self, query: str, values: Values = ()) -> list[Any]:
        return [row[0] for row in self.run(query, values)]

    def value(self, query: str, values: Values = ()) -> Any:
        """The first, or None."""
        return next(iter(self.column(query, values)), None)

    def row(self, table: str, number: int) -> Json:
        found = self.rows(f"SELECT * FROM {table} WHERE id = ?", [min(abs(number), 1 << 62)])
        if not found or number < 0:
            kind = table.removesuffix("es" if table == "boxes" else "s")
            raise UserError(f"This catalogue has no {kind} {number}. Check the number.")
        return found[0]

    def insert(self, table: str, values: Json) -> int:
        marks = ", ".join("?" * len(values))
        query = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({marks})"
        return int(self.run(query, [*values.values()]).lastrowid or 0)

    def update(self, table: str, number: int, values: Json) -> None:
        settings = ", ".join(f"{name} = ?" for name in values)
        self.run(f"UPDATE {table} SET {settings} WHERE id = ?", [*values.values(), number])

    def setting(self, key: str, usual: Any = None) -> Any:
        text = self.value("SELECT value FROM settings WHERE key = ?", [key])
        return usual if text is None else json.loads(text)

    def set(self, key: str, value: Any) -> None:
        self.run("INSERT OR REPLACE INTO settings VALUES (?, ?)", [key, json.dumps(value)])

    @contextmanager
    def _transaction(self, kind: str) -> Iterator[None]:
        if self.connection.in_transaction:
            yield
            return
        try:
            self.run(f"BEGIN {kind}")
            with self.connection:
                yield
        except sqlite3.OperationalError as error:
            raise UserError(
                f"{self.file}: {error}. Nothing was changed. Check free space and permissions."
            ) from error

    @contextmanager
    def reading(self) -> Iterator[None]:
        """All queries of the block see one state."""
        with self._transaction("DEFERRED"):
            yield

    @contextmanager
    def writing(self) -> Iterator[int]:
        """All of the block, or nothing. Yields the new `revision`."""
        with self._transaction("IMMEDIATE"):
            self.set("revision", revision := self.setting("revision", 0) + 1)
            yield revision

    def lock(self, work: str) -> FileLock:
        """For long work, which must not hold the database."""
        return FileLock(self.folder / f".{work}.lock", is_singleton=True)

    def path(self, stored: bytes | str) -> str:
        return os.path.join(self.folder, os.fsdecode(stored))

    def has_file(self, photo: Json) -> bool:
        """Whether it still lies at its `path`. Next month's card may have reused the name."""
        with suppress(OSError):
            path = self.path(photo["path"])
            return photo["stamp"] == file_stamp(os.stat(path)) or photo["digest"] == file_digest(
                path
            )
        return False

    def stored_path(self, path: str) -> bytes:
        whole = Path(os.path.abspath(path))
        return os.fsencode(
            whole.relative_to(self.folder) if whole.is_relative_to(self.folder) else whole
        )


def among(numbers: Iterable[int]) -> str:
    """For `IN`."""
    return f"({', '.join(str(int(number)) for number in numbers)})"
