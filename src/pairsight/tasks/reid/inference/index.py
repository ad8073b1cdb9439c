"""A gallery's embeddings, kept between searches. docs/inference.md gives the file's format."""

import json
import os
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pairsight.core.model import Model
from pairsight.core.settings import RunSettings
from pairsight.data import images
from pairsight.errors import UserError
from pairsight.files import atomic_file, cache_folder, file_digest, value_digest

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Entry:
    path: str
    stamp: str
    """Changes when the file may have, so that an untouched file is not read again."""
    digest: str


class GalleryIndex:
    """Making one lists the gallery and needs no model; `update` then encodes what is new."""

    def __init__(self, gallery: Path, model_key: str, file: Path | None = None) -> None:
        if not gallery.is_dir():
            raise UserError(f"{gallery} is not a folder. Give the gallery as a folder of images.")
        self.gallery, self.model_key = gallery, model_key
        name = value_digest([os.path.realpath(gallery), model_key, FORMAT_VERSION])
        self.file, self._chosen = file or cache_folder("indexes") / f"{name}.npz", file is not None
        self.warnings: list[str] = []
        self.encoded = 0
        self._stored: dict[str, list[str]] = {}
        self._vectors: dict[str, np.ndarray] = {}
        """By content, so that a renamed, restored or repeated image is not encoded again."""
        if self.file.exists():
            self._read()
        self.entries = self._list()
        self._require_images()

    def _require_images(self) -> None:
        if not self.entries:
            raise UserError(
                f"{self.gallery} holds no readable {images.FORMAT_NAMES} image. Check the path."
            )

    def _read(self) -> None:
        try:
            with np.load(self.file, allow_pickle=False) as stored:
                header = json.loads(stored["header"].tobytes())
                if header["format_version"] > FORMAT_VERSION:
                    raise UserError(
                        f"{self.file} is from a newer Pairsight. Upgrade, or give another index."
                    )
                if header["model"] != self.model_key:
                    self.warnings.append(f"{self.file} is of another model, and is built anew.")
                    return
                digests = [digest for _, digest in header["images"].values()]
                self._vectors = dict(zip(digests, stored["embeddings"], strict=True))
                self._stored = header["images"]
        except (OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile):
            # A file that the user named may be something else of theirs.
            if self._chosen:
                raise UserError(
                    f"{self.file} is damaged or not a gallery index. Delete it, or give another."
                ) from None

    def _name(self, path: str) -> str:
        return os.path.relpath(path, self.gallery)

    def _list(self) -> list[Entry]:
        entries = []
        for path in images.walk_images(self.gallery)[0]:
            try:
                status = os.stat(path)
                stamp = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
                known, digest = self._stored.get(self._name(path), ("", ""))
                entries.append(Entry(path, stamp, digest if known == stamp else file_digest(path)))
            except OSError as error:
                self.warnings.append(f"Skipped {path}: {error.strerror}.")
        return entries

    def update(self, model: Model[RunSettings]) -> np.ndarray:
        """The embeddings of `entries`, from which unreadable images are dropped."""
        new = list({e.digest: e for e in self.entries if e.digest not in self._vectors}.values())
        causes: dict[str, str] = {}

        def load(entry: Entry) -> np.ndarray:
            try:
                return images.decode(images.read_source(entry.path))
            except images.ImageError as error:
                causes[entry.digest] = str(error)
                return np.zeros((1, 1, 3), np.uint8)

        try:
            rows = (row for batch in model.stream("embed", load, new) for row in batch["embedding"])
            for entry, row in zip(new, rows, strict=True):
                if entry.digest not in causes:
                    self._vectors[entry.digest] = row
                    self.encoded += 1
        finally:
            self._write()  # An interrupted search keeps the work that it has done.
        self.warnings += [
            f"Skipped {e.path}: {causes[e.digest]}." for e in self.entries if e.digest in causes
        ]
        self.entries = [entry for entry in self.entries if entry.digest in self._vectors]
        self._require_images()
        return np.stack([self._vectors[entry.digest] for entry in self.entries])

    def _write(self) -> None:
        done = [entry for entry in self.entries if entry.digest in self._vectors]
        listing = {self._name(entry.path): [entry.stamp, entry.digest] for entry in done}
        if not done or listing == self._stored:
            return
        header = {"format_version": FORMAT_VERSION, "model": self.model_key, "images": listing}
        try:
            with atomic_file(self.file) as partial, partial.open("wb") as stream:
                np.savez(
                    stream,
                    header=np.frombuffer(json.dumps(header).encode(), np.uint8),
                    embeddings=np.stack([self._vectors[entry.digest] for entry in done]),
                )
        except OSError as error:
            self.warnings.append(
                f"Cannot save the index {self.file}: {error.strerror}. The next search encodes "
                "the gallery again, unless `--index` or PAIRSIGHT_CACHE names a writable place."
            )
