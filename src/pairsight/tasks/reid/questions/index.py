"""Images' embeddings, kept between commands. docs/inference.md gives the file's format."""

import json
import os
import zipfile
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from pairsight import formats
from pairsight.core.model import Model
from pairsight.core.settings import RunSettings
from pairsight.data import images
from pairsight.errors import UserError
from pairsight.files import Json, atomic_file, cache_folder, file_digest, value_digest
from pairsight.progress import progress

INDEXES_TO_REUSE = 8
"""How many of the latest indexes in the cache are asked for images that are new to this one."""

_UNREADABLE = (OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile)


@dataclass(frozen=True)
class Entry:
    path: str
    stamp: str
    """Changes when the file may have, so that an untouched file is not read again."""
    digest: str


def _stored(file: Path, model_key: str) -> tuple[Json, dict[str, np.ndarray]]:
    """The header and, if it is this model's, the embeddings by digest."""
    with np.load(file, allow_pickle=False) as stored:
        header = formats.migrated("index", json.loads(stored["header"].tobytes()), file)
        if header["model"] != model_key:
            return header, {}
        digests = [digest for _, digest in header["images"].values()]
        return header, dict(zip(digests, stored["embeddings"], strict=True))


class GalleryIndex:
    """Making one needs no model; `update` then encodes what is new.

    `sources` are the folders, lists or files from which the `references` came. An index that is not
    `kept` has no file.
    """

    def __init__(
        self,
        sources: Sequence[str],
        references: Iterable[str],
        model_key: str,
        file: Path | None = None,
        kept: bool = True,
    ) -> None:
        self.model_key, self._chosen = model_key, file is not None
        self._home = sources[0] if os.path.isdir(sources[0]) else os.sep
        name = value_digest(
            [*map(os.path.realpath, sources), model_key, *formats.stamp("index").values()]
        )
        self.file = file or (cache_folder("indexes") / f"{name}.npz" if kept else None)
        self.warnings: list[str] = []
        self.faults: dict[str, str] = {}
        """Why each unreadable image is so."""
        self.encoded = 0
        self._stored: dict[str, list[str]] = {}
        self._vectors: dict[str, np.ndarray] = {}
        """By content, so that a renamed, restored or repeated image is not encoded again."""
        if self.file and self.file.exists():
            self._read(self.file)
        self._entries = self._list(references)
        if self.file and not self._chosen:
            self._reuse_others(self.file)

    def _read(self, file: Path) -> None:
        try:
            header, self._vectors = _stored(file, self.model_key)
        except _UNREADABLE:
            # A file that the user named may be something else of theirs.
            if self._chosen:
                raise UserError(
                    f"{file} is damaged or not a gallery index. Delete it, or give another."
                ) from None
            return
        if header["model"] == self.model_key:
            self._stored = header["images"]
        else:
            self.warnings.append(f"{file} is of another model, and is built anew.")

    def _reuse_others(self, own: Path) -> None:
        """A catalogue is often a grouped folder's images, or an earlier list under a new name."""
        wanted = {entry.digest for entry in self._new()}
        with suppress(OSError):
            others = set(own.parent.glob("[!.]*.npz")) - {own}
            for file in sorted(others, key=os.path.getmtime, reverse=True)[:INDEXES_TO_REUSE]:
                with suppress(UserError, *_UNREADABLE):
                    vectors = _stored(file, self.model_key)[1] if wanted else {}
                    self._vectors |= {key: vectors[key].copy() for key in wanted & vectors.keys()}
                    wanted -= vectors.keys()

    def _name(self, path: str) -> str:
        return os.path.relpath(path, self._home)

    def _list(self, references: Iterable[str]) -> dict[str, Entry]:
        entries, digest_of = {}, cache(file_digest)
        for path in dict.fromkeys(references):
            file = images.source_file(path)
            try:
                status = os.stat(file)
                stamp = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
                known, digest = self._stored.get(self._name(path), ("", ""))
                if known != stamp:
                    digest = digest_of(file) + path.removeprefix(file)
                entries[path] = Entry(path, stamp, digest)
            except FileNotFoundError:
                self.faults[path] = "no such file"
            except (OSError, ValueError) as error:
                self.faults[path] = str(getattr(error, "strerror", error)).lower()
        return entries

    def _new(self) -> list[Entry]:
        entries = self._entries.values()
        return list({e.digest: e for e in entries if e.digest not in self._vectors}.values())

    def check(self) -> None:
        """Decode what is new, so that `faults` is complete before any work of the model."""

        def fault(entry: Entry) -> str:
            try:
                images.decode(images.read_source(entry.path))
            except images.ImageError as error:
                return str(error)
            return ""

        new, causes = self._new(), {}
        with (
            ThreadPoolExecutor(min(16, os.cpu_count() or 1)) as pool,
            progress("Reading images", len(new), "image") as bar,
        ):
            for entry, cause in zip(new, pool.map(fault, new), strict=True):
                causes[entry.digest] = cause
                bar.update()
        for entry in [entry for entry in self._entries.values() if causes.get(entry.digest)]:
            self.faults[entry.path] = causes[self._entries.pop(entry.path).digest]

    def update(self, model: Model[RunSettings], references: Iterable[str]) -> np.ndarray:
        """The embeddings of `references`, none of which may be among the `faults`."""
        new = self._new()
        try:
            batches = model.stream("embed", images.load, [entry.path for entry in new])
            rows = (row for batch in batches for row in batch["embedding"])
            for entry, row in zip(new, rows, strict=True):
                self._vectors[entry.digest] = row
                self.encoded += 1
        finally:
            self._write()  # An interrupted command keeps the work that it has done.
        return np.stack([self._vectors[self._entries[path].digest] for path in references])

    def _write(self) -> None:
        done = {self._name(e.path): e for e in self._entries.values() if e.digest in self._vectors}
        listing = {name: [entry.stamp, entry.digest] for name, entry in done.items()}
        if not (self.file and done) or listing == self._stored:
            return
        header = {**formats.stamp("index"), "model": self.model_key, "images": listing}
        try:
            with atomic_file(self.file) as partial, partial.open("wb") as stream:
                np.savez(
                    stream,
                    header=np.frombuffer(json.dumps(header).encode(), np.uint8),
                    embeddings=np.stack([self._vectors[entry.digest] for entry in done.values()]),
                )
        except OSError as error:
            self.warnings.append(
                f"Cannot save the index {self.file}: {error.strerror}. The next call encodes "
                "the images again, unless `--index` or PAIRSIGHT_CACHE names a writable place."
            )
