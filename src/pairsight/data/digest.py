"""A digest of a dataset's content, cheap enough to take on every workflow call."""

import hashlib
import json
import os
import stat
from collections.abc import Callable, Iterable
from pathlib import Path

from pairsight.files import file_digest, file_stamp, write_json


def _stamp(path: str) -> str:
    """Changes whenever the file does."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return "absent"
    kind = "f" if stat.S_ISREG(status.st_mode) else "d"
    return kind + file_stamp(status)


def _content(path: str, stamp: str) -> str:
    try:
        return file_digest(path)[:16] if stamp.startswith("f") else ""
    except OSError:
        return "unreadable"


def content_digest(list_files: Callable[[], Iterable[str]], cache: Path) -> str:
    """Digest the names and bytes of the files that `list_files` gives.

    It must also give each list and folder that it consulted. While none of them changes, neither
    `list_files` nor any hashing is repeated.
    """
    try:
        known = json.loads(cache.read_text(encoding="utf-8"))
        paths, stamps, hashes = (known[key].split("\0") for key in ("paths", "stamps", "hashes"))
    except (OSError, ValueError, KeyError):
        paths = stamps = hashes = []
    if paths and list(map(_stamp, paths)) == stamps:
        return str(known["digest"])

    previous = dict(zip(zip(paths, stamps, strict=True), hashes, strict=True))
    paths = sorted({path.replace("\0", "") for path in list_files()})
    stamps = [_stamp(path) for path in paths]
    hashes = [previous.get(entry) or _content(*entry) for entry in zip(paths, stamps, strict=True)]
    listing = json.dumps([entry for entry in zip(paths, hashes, strict=True) if entry[1]])
    digest = hashlib.sha256(listing.encode()).hexdigest()[:16]
    columns = {"paths": paths, "stamps": stamps, "hashes": hashes}
    write_json(cache, {"digest": digest} | {k: "\0".join(v) for k, v in columns.items()}, None)
    return digest
