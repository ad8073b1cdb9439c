"""Uncompressed TFRecord shards that hold each image once, and are read by offset."""

import os
import shutil
import weakref
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np

from pairsight.data import images
from pairsight.data.store import tfrecord
from pairsight.errors import UserError
from pairsight.files import file_digest

SHARD_BYTES = 128 << 20
# Each system call hands the interpreter to the decoding threads, and then waits to get it back.
WRITE_BUFFER = 1 << 20
# A process may usually hold 1,024 files. Shards beyond these are opened for each read.
OPEN_SHARDS = 256


def shard_name(number: int) -> str:
    return f"images-{number:05d}.tfrecord"


class ShardWriter:
    """Appends images to numbered shards. An image's id is its position in `index`."""

    def __init__(self, folder: Path, shard_bytes: int = SHARD_BYTES) -> None:
        self.folder, self.shard_bytes = folder, shard_bytes
        self.index: list[tuple[int, int, int]] = []
        self._counts: list[int] = []
        self._stream: BinaryIO | None = None
        self._written = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._stream:
            self._stream.close()

    def add(self, reference: str, content: bytes) -> None:
        if self._stream is None or self._written >= self.shard_bytes:
            self.__exit__()
            self._stream = (self.folder / shard_name(len(self._counts))).open("wb", WRITE_BUFFER)
            self._counts.append(0)
            self._written = 0
        payload = tfrecord.encode_example(
            {
                "image/encoded": content,
                "image/format": images.image_format(content).encode(),
                "image/filename": reference.encode("utf-8", "backslashreplace"),
                "image/id": len(self.index),
            }
        )
        offset = self._written + tfrecord.HEADER_BYTES
        self.index.append((len(self._counts) - 1, offset, len(payload)))
        self._written += self._stream.write(tfrecord.frame(payload))
        self._counts[-1] += 1

    def describe(self) -> list[dict[str, Any]]:
        """The manifest's entry for each shard, once the writer is closed."""
        paths = [self.folder / shard_name(number) for number in range(len(self._counts))]
        return [
            {"name": p.name, "images": count, "bytes": p.stat().st_size, "sha256": file_digest(p)}
            for p, count in zip(paths, self._counts, strict=True)
        ]


def _close(handles: dict[int, int]) -> None:
    for handle in handles.values():
        os.close(handle)


class ShardReader:
    """Random access to images by id, from any thread. `index` is (shard, offset, length) rows."""

    def __init__(self, folder: Path, index: np.ndarray) -> None:
        self.folder, self.index = folder, index
        self._handles: dict[int, int] = {}
        weakref.finalize(self, _close, self._handles)

    def __reduce__(self) -> tuple[type, tuple[Path, np.ndarray]]:
        """A copy opens the files for itself."""
        return ShardReader, (self.folder, self.index)

    def _read(self, shard: int, offset: int, length: int) -> bytes:
        """On a network file system each `open` is a round trip, so shards stay open."""
        if shard in self._handles:
            return os.pread(self._handles[shard], length, offset)
        handle = os.open(self.folder / shard_name(shard), os.O_RDONLY)
        kept = shard < OPEN_SHARDS and self._handles.setdefault(shard, handle) == handle
        try:
            return os.pread(handle, length, offset)
        finally:
            if not kept:
                os.close(handle)

    def content(self, image: int) -> bytes:
        shard, offset, length = self.index[image].tolist()
        try:
            record = self._read(shard, offset, length + tfrecord.FOOTER_BYTES)
        except OSError as error:
            raise self._damaged(shard, str(error.strerror)) from None
        if tfrecord.checksum(record[:length]) != record[length:]:
            raise self._damaged(shard, f"the record at byte {offset} is damaged")
        return bytes(tfrecord.decode_example(record[:length])["image/encoded"][0])

    def load(self, image: int) -> np.ndarray:
        return images.decode(self.content(image))

    def copy_to(self, folder: Path) -> "ShardReader":
        for shard in np.unique(self.index[:, 0]):
            shutil.copyfile(self.folder / shard_name(shard), folder / shard_name(shard))
        return ShardReader(folder, self.index)

    def _damaged(self, shard: int, cause: str) -> UserError:
        path = self.folder / shard_name(shard)
        return UserError(
            f"{path}: {cause}. Run `dvc checkout`, or delete {self.folder.parent} to rebuild it."
        )
