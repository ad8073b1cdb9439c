"""Images' embeddings, kept between commands. docs/inference.md gives the file's format."""

import json
import os
import time
import zipfile
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np

from pairsight import formats
from pairsight.core.model import Model
from pairsight.core.photos import Photos
from pairsight.core.settings import RunSettings
from pairsight.data import images
from pairsight.data.pictures import PICTURE, picture_of
from pairsight.data.references import source_file
from pairsight.errors import UserError
from pairsight.files import (
    Json,
    atomic_file,
    cache_folder,
    file_digest,
    file_stamp,
    from_json,
    value_digest,
)
from pairsight.progress import progress
from pairsight.signals import exit_on_signals
from pairsight.tasks.reid.encoding import HAS_CELLS, RESCORES
from pairsight.tasks.reid.retrieval.cell_index import records

INDEXES_TO_REUSE = 8
"""How many of the latest indexes in the cache are asked for images that are new to this one."""
SAVE_EVERY = 10.0
"""Seconds, or more if saving is slow. No signal that can be caught costs any work at all."""
MOST_CHANGES = 3

_UNREADABLE = (OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile)

ByDigest = dict[str, np.ndarray]


@dataclass(frozen=True)
class Entry:
    path: str
    stamp: str
    """Changes when the file may have, so that an untouched file is not read again."""
    digest: str

    def holds(self) -> bool:
        """Whether what has just been read of the file has this digest."""
        with suppress(OSError):
            return file_stamp(os.stat(source_file(self.path))) == self.stamp
        return False


def _stored(file: Path, model_key: str, side: int | None) -> tuple[Json, ByDigest, ByDigest]:
    """The header, the embeddings if they are this model's, and any pictures at this `side`."""
    with np.load(file, allow_pickle=False) as stored:
        header = formats.migrated("index", from_json(stored["header"].tobytes()), file)
        digests = [digest for _, digest in header["images"].values()]
        vectors = stored["embeddings"] if (own := header["model"] == model_key) else ()
        pictures = stored.get("pictures", ()) if header.get("side") == side else ()
        by_digest = dict(zip(digests, vectors, strict=own))
        return header, by_digest, dict(zip(digests, pictures, strict=False))


class GalleryIndex:
    """Making one needs no model; `update` then encodes what is new.

    `sources` are the folders, lists or files from which the `references` came. An index that is not
    `kept` has no file. `side` is that of `images.decoded`.
    """

    def __init__(
        self,
        sources: Sequence[str],
        references: Iterable[str],
        model_key: str,
        file: Path | None = None,
        kept: bool = True,
        side: int | None = None,
    ) -> None:
        self.model_key, self.side, self._chosen = model_key, side, file is not None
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
        self._saved = False
        self._vectors: ByDigest = {}
        """By content, so that a renamed, restored or repeated image is not encoded again."""
        self._pictures: ByDigest = {}
        if self.file and self.file.exists():
            self._read(self.file)
        self._entries = self._list(references)
        if not self._chosen:
            self._reuse_others()

    def _read(self, file: Path) -> None:
        try:
            header, self._vectors, self._pictures = _stored(file, self.model_key, self.side)
        except _UNREADABLE:
            # A file that the user named may be something else of theirs.
            if self._chosen:
                raise UserError(
                    f"{file} is damaged or not a gallery index. Delete it, or give another."
                ) from None
            return
        if header["model"] == self.model_key:
            self._stored = header["images"]
            self._saved = bool(self._pictures)
        else:
            self.warnings.append(f"{file} is of another model, and is built anew.")

    def _reuse_others(self) -> None:
        """A catalogue is often a grouped folder's images, or an earlier list under a new name."""
        with suppress(OSError):
            others = set(cache_folder("indexes").glob("[!.]*.npz")) - {self.file}
            wanted = {entry.digest for entry in self._new()}
            for file in sorted(others, key=os.path.getmtime, reverse=True)[:INDEXES_TO_REUSE]:
                with suppress(UserError, *_UNREADABLE):
                    if wanted:
                        self._take(wanted, *_stored(file, self.model_key, self.side)[1:])

    def _take(self, wanted: set[str], vectors: ByDigest, pictures: ByDigest) -> None:
        for own, other in (self._vectors, vectors), (self._pictures, pictures):
            own |= {key: other[key].copy() for key in wanted & other.keys()}
        wanted -= vectors.keys()

    def borrow(self, other: "GalleryIndex") -> None:
        """A query is often in the gallery too."""
        self._take({entry.digest for entry in self._new()}, other._vectors, other._pictures)

    def _name(self, path: str) -> str:
        return os.path.relpath(path, self._home)

    def _list(self, references: Iterable[str]) -> dict[str, Entry]:
        entries, digest_of = {}, cache(file_digest)
        for path in dict.fromkeys(references):
            file = source_file(path)
            try:
                stamp = file_stamp(os.stat(file))
                known, digest = self._stored.get(self._name(path), ("", ""))
                if known != stamp:
                    digest = digest_of(file) + path.removeprefix(file)
                entries[path] = Entry(path, stamp, digest)
            except FileNotFoundError:
                self.faults[path] = "no such file"
            except (OSError, ValueError) as error:
                self.faults[path] = str(getattr(error, "strerror", error)).lower()
        return entries

    def _new(self, known: ByDigest | None = None) -> list[Entry]:
        """One for each content that has no embedding, or nothing in `known`."""
        known, entries = self._vectors if known is None else known, self._entries.values()
        return list({e.digest: e for e in entries if e.digest not in known}.values())

    def _until_steady(self, work: Callable[[], list[Entry]]) -> None:
        """`work` returns the files that changed under it, of which it must have kept nothing."""
        for _ in range(MOST_CHANGES):
            if not (changed := [entry.path for entry in work()]):
                return
            for path in changed:
                del self._entries[path]
            self._entries |= self._list(changed)
        raise UserError(f"{changed[0]} keeps changing. Run the command again when it is at rest.")

    def _decode(self) -> list[Entry]:
        def inspect(entry: Entry) -> tuple[np.ndarray | str, bool]:
            try:
                content = images.read_source(entry.path)
                pixels, unusual, _ = images.decoded(content, self.side)
                if unusual:  # An index without pictures is of 0.1, which saw other pixels.
                    self._vectors.pop(entry.digest, None)
                return picture_of(entry.path, content, pixels), entry.holds()
            except images.ImageError as error:
                return str(error), entry.holds()

        new, causes, changed = self._new(self._pictures), {}, []
        images.spool_frames(entry.path for entry in new)
        with (
            ThreadPoolExecutor(min(16, os.cpu_count() or 1)) as pool,
            progress("Reading images", len(new), "image") as bar,
        ):
            for entry, (found, holds) in zip(new, pool.map(inspect, new), strict=True):
                if not holds:
                    changed.append(entry)
                elif isinstance(found, str):
                    causes[entry.digest] = found
                else:
                    self._pictures[entry.digest] = found
                bar.update()
        for entry in [entry for entry in self._entries.values() if entry.digest in causes]:
            self.faults[entry.path] = causes[self._entries.pop(entry.path).digest]
        return changed

    def check(self) -> None:
        """Decode what is new, so that `faults` is complete before any work of the model."""
        self._until_steady(self._decode)

    def _encode(self, model: Model[RunSettings]) -> list[Entry]:
        changed = self._decode()
        new, due = [e for e in self._new() if e not in changed], time.monotonic() + SAVE_EVERY

        images.spool_frames(entry.path for entry in new)

        def load(entry: Entry) -> np.ndarray:
            pixels = images.load(entry.path, self.side)
            changed.extend([] if entry.holds() else [entry])
            return pixels

        photos = Photos(load, lambda entry: int(self._pictures[entry.digest]["content"]))
        # Evaluation asks for `encode` too, and then finds these in the feature cache.
        matches = {RESCORES} == {RESCORES, HAS_CELLS} & (traits := model.runner.traits)
        batches = (
            records(batch, model.calibration) if HAS_CELLS in traits else batch["embedding"]
            for batch in (
                model.stream("embed" if matches else "encode", photos, new) if new else ()
            )
        )
        for entry, row in zip(new, chain.from_iterable(batches), strict=True):
            if entry not in changed:
                self._vectors[entry.digest] = row
                self.encoded += 1
            if (now := time.monotonic()) > due:
                self._write()
                due = now + max(SAVE_EVERY, 20 * (time.monotonic() - now))
        return changed

    def update(self, model: Model[RunSettings], references: Sequence[str]) -> np.ndarray:
        """The embeddings of `references`, none of which may be among the `faults`.

        Of a model with cells, these are its `records`.
        """
        with exit_on_signals():
            try:
                self._until_steady(lambda: self._encode(model))
            finally:
                self._write()
        if gone := [path for path in references if path not in self._entries]:
            raise UserError(f"{gone[0]}: {self.faults[gone[0]]}. It changed just now; run again.")
        return np.stack([self._vectors[self._entries[path].digest] for path in references])

    def pictures(self, references: Sequence[str]) -> np.ndarray:
        return np.array(
            [self._pictures[self._entries[path].digest] for path in references], PICTURE
        )

    def _write(self) -> None:
        done = {
            self._name(e.path): e
            for e in self._entries.values()
            if e.digest in self._vectors and e.digest in self._pictures
        }
        listing = {name: [entry.stamp, entry.digest] for name, entry in done.items()}
        if not (self.file and done) or (self._saved and listing == self._stored):
            return
        header = {**formats.stamp("index"), "model": self.model_key, "images": listing}
        header |= {"side": self.side} if self.side else {}
        try:
            with atomic_file(self.file) as partial, partial.open("wb") as stream:
                np.savez(
                    stream,
                    header=np.frombuffer(json.dumps(header).encode(), np.uint8),
                    embeddings=np.stack([self._vectors[entry.digest] for entry in done.values()]),
                    pictures=self.pictures([entry.path for entry in done.values()]),
                )
            self._stored, self._saved = listing, True
        except OSError as error:
            self.warnings.append(
                f"Cannot save the index {self.file}: {error.strerror}. The next call encodes "
                "the images again, unless `--index` or PAIRSIGHT_CACHE names a writable place."
            )
