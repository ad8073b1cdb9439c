"""The TFRecords of the original scripts, which hold their images inside each record."""

import glob
import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import pandas as pd

from pairsight.data.images import ImageError, image_format, is_clutter
from pairsight.data.references import embedded_reference
from pairsight.data.store import tfrecord
from pairsight.errors import Problem, UserError, reading
from pairsight.files import atomic_file

IMAGE_A, IMAGE_B = "image/encoded_a", "image/encoded_b"
FORMAT, LABEL = "image/format", "image/label"
_SUFFIXES = (".tfrecord", ".tfrecords")


@dataclass(frozen=True)
class Record:
    """One `tf.train.Example`. `row` counts the records of its file from 1."""

    file: str
    row: int
    features: dict[str, list]
    offset: int
    payload: bytes

    def content(self, key: str) -> bytes:
        """The first value of a bytes feature; empty if there is none."""
        values = self.features.get(key)
        return values[0] if values and isinstance(values[0], bytes) else b""

    def reference(self, key: str) -> str:
        """What `images.read_source` opens to get `content(key)`."""
        content = self.content(key)
        return embedded_reference(
            self.file, self.offset + self.payload.index(content), len(content)
        )


def is_record_file(path: str | Path) -> bool:
    """By its first checksum, or by a suffix that promises one."""
    try:
        with open(path, "rb") as stream:
            header = stream.read(tfrecord.HEADER_BYTES)
    except (OSError, ValueError):
        return False
    return tfrecord.checksum(header[:8]) == header[8:] or str(path).endswith(_SUFFIXES)


def record_files(source: str | Path) -> list[str]:
    """The TFRecords that a file, a folder or a glob names; none if it is something else."""
    path = os.path.normpath(source)
    if os.path.isdir(path):
        # Records are named `train-00000-of-00008` or by a suffix, which spares opening the rest.
        names = [name for name in glob.glob("*", root_dir=path) if not is_clutter(name)]
        found = [os.path.join(path, n) for n in names if "." not in n or "record" in n.lower()]
    else:
        found = [path] if os.path.exists(path) else glob.glob(path)
    return sorted(os.path.normpath(file) for file in found if is_record_file(file))


def walk_records(files: Iterable[str]) -> Iterator[Record]:
    """Every record, in order. A damaged one is a UserError, as the rest cannot be trusted."""
    for file in files:
        row = 1
        try:
            with reading(file), open(file, "rb") as stream:
                if stream.read(3) == b"\x1f\x8b\x08":
                    raise UserError(f"{file} is compressed. Unpack it with gunzip.")
                stream.seek(0)
                for offset, payload in tfrecord.records(stream):
                    yield Record(file, row, tfrecord.decode_example(payload), offset, payload)
                    row += 1
        except ValueError as error:
            raise UserError(f"{file}, record {row}: {error}. Copy or write it again.") from None


def read_pair_records(
    files: Iterable[str], seen: dict[bytes, str]
) -> tuple[pd.DataFrame, list[Problem]]:
    """`file`, `row`, `image_a`, `image_b` and `label` as text, and the records that lack one.

    `seen` maps content digests to references, so that copies of an image, in this call and in
    others, share the reference of the first.
    """

    def first_copy(record: Record, key: str) -> str:
        digest = hashlib.sha256(record.content(key)).digest()
        if digest not in seen:
            seen[digest] = record.reference(key)
        return seen[digest]

    rows: list[tuple[str, int, str, str, str]] = []
    problems = []
    for record in walk_records(files):
        if not rows and IMAGE_A not in record.features and IMAGE_B not in record.features:
            raise UserError(
                f"{record.file} holds {', '.join(sorted(record.features)) or 'no features'}, but "
                f"pair records hold {IMAGE_A}, {IMAGE_B} and {LABEL}. Check the dataset's `task`."
            )
        missing = [key for key in (IMAGE_A, IMAGE_B) if not record.content(key)]
        if len(record.features.get(LABEL, ())) != 1:
            missing.append(LABEL)
        if missing:
            cause = f"the record lacks {' and '.join(missing)}: write it again"
            problems.append(Problem(record.file, record.row, cause))
            continue
        label = record.content(LABEL).decode(errors="replace") or str(record.features[LABEL][0])
        images = first_copy(record, IMAGE_A), first_copy(record, IMAGE_B)
        rows.append((record.file, record.row, *images, label))
    return pd.DataFrame(rows, columns=["file", "row", "image_a", "image_b", "label"]), problems


def write_pair_records(
    pairs: Iterable[tuple[bytes, bytes, int]],
    folder: str | Path,
    prefix: str,
    records_per_shard: int,
) -> list[Path]:
    """Write `PREFIX-00000.tfrecord` and so on, in place of any earlier shards of that prefix.

    No shard appears until all are written. `image/format` describes the first image of a pair.
    """
    if records_per_shard < 1:
        raise UserError(f"A shard cannot hold {records_per_shard} records. Give 1 or more.")
    framed = (_pair_record(number, *pair) for number, pair in enumerate(pairs, 1))
    shards: list[Path] = []
    with ExitStack() as pending:
        for first in framed:
            shards.append(Path(folder, f"{prefix}-{len(shards):05d}.tfrecord"))
            with pending.enter_context(atomic_file(shards[-1])).open("wb") as stream:
                stream.writelines(chain([first], islice(framed, records_per_shard - 1)))
    # The original scripts read `PREFIX-*`, which would pick up the tail of a longer export.
    found = Path(folder).glob(f"{glob.escape(prefix)}-{'[0-9]' * 5}.tfrecord")
    for stale in set(found) - set(shards):
        stale.unlink()
    return shards


def _pair_record(number: int, a: bytes, b: bytes, label: int) -> bytes:
    try:
        name = image_format(a)
        image_format(b)
    except ImageError as error:
        raise ImageError(f"Pair {number}: {error}. Replace the image, or drop the pair.") from None
    features: dict[str, bytes | int] = {IMAGE_A: a, IMAGE_B: b, FORMAT: name.encode()}
    return tfrecord.frame(tfrecord.encode_example(features | {LABEL: int(label)}))
