"""Reading batches ahead, and joining their outputs, on disk if they are large."""

import os
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from pairsight.core.runner import Arrays
from pairsight.errors import UserError

MEMORY_BYTES = 512 << 20

Item = TypeVar("Item")


def _on_disk(rows: int, example: np.ndarray) -> np.ndarray:
    size = rows * example[0].nbytes
    with tempfile.TemporaryFile() as file:
        # Claiming the space now turns a full disk into an error, and not a crash on a later write.
        try:
            if sys.platform == "linux":
                os.posix_fallocate(file.fileno(), 0, size)
        except OSError as error:
            raise UserError(
                f"Cannot keep the features of {rows:,} images in {tempfile.gettempdir()}: "
                f"{error.strerror}. Set TMPDIR to a folder with more room."
            ) from None
        return np.memmap(file, example.dtype, "w+", shape=(rows, *example.shape[1:]))


def joined(batches: Iterable[Arrays], count: int) -> Arrays:
    """`count` rows in all. A large matcher's maps of a large gallery go to temporary files."""
    whole: Arrays = {}
    start = 0
    for batch in batches:
        large = count * sum(rows[0].nbytes for rows in batch.values()) > MEMORY_BYTES
        for name, rows in batch.items():
            if not start:
                shape = (count, *rows.shape[1:])
                whole[name] = _on_disk(count, rows) if large else np.empty(shape, rows.dtype)
            whole[name][start : start + len(rows)] = rows
        start += len(rows)
    return whole


def read_ahead(
    read: Callable[[Any], Item], sources: Sequence[Any] | np.ndarray, size: int, threads: int
) -> Iterator[list[Item]]:
    """Batches of what `read` gives, which other threads prepare while one is being used."""
    with ThreadPoolExecutor(threads) as pool:
        waiting = deque[Iterator[Item]]()
        for start in range(0, len(sources), size):
            waiting.append(pool.map(read, sources[start : start + size]))
            if len(waiting) > 1 + threads // size:
                yield list(waiting.popleft())
        yield from map(list, waiting)
