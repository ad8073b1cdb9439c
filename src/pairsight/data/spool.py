"""Boxes and frames that have been cut out, in one temporary file that ends with the process.

Reaching a clip's frame means decoding all those before it, and a command reads an image often.
"""

import os
import tempfile
import threading
from contextlib import suppress
from functools import cache
from typing import IO

from pairsight.files import file_stamp

_places: dict[tuple[str, str], tuple[int, int]] = {}
_lock = threading.Lock()


@cache
def _stream() -> IO[bytes]:
    return tempfile.TemporaryFile()


def _key(file: str, reference: str) -> tuple[str, str]:
    with suppress(OSError, ValueError):
        return file_stamp(os.stat(file)), reference
    return "", reference


def has(file: str, reference: str) -> bool:
    return bool(_places) and _key(file, reference) in _places


def put(file: str, reference: str, content: bytes) -> None:
    with _lock:
        start = _stream().seek(0, os.SEEK_END)
        _places[_key(file, reference)] = start, _stream().write(content)


def get(file: str, reference: str) -> bytes | None:
    with _lock:
        if not (place := _places and _places.get(_key(file, reference))):
            return None
        _stream().seek(place[0])
        return _stream().read(place[1])


def clear() -> None:
    """For a process that goes on."""
    with _lock:
        _places.clear()
        _stream().truncate(0)
