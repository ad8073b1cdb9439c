"""One TFRecord example per pair."""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import tensorflow as tf

FEATURES = {
    "image/encoded_a": tf.io.FixedLenFeature((), tf.string),
    "image/encoded_b": tf.io.FixedLenFeature((), tf.string),
    "image/label": tf.io.FixedLenFeature((), tf.int64),
}


def _read(name: str) -> bytes:
    with open(name, "rb", buffering=0) as stream:
        return stream.read()


def write_records(rows: Iterable[Sequence[Any]], path: Path, *, remember: bool = True) -> None:
    """`rows` are (file a, file b, label). No image is checked; `remember` reads each only once."""
    content = cache(_read) if remember else _read
    with tf.io.TFRecordWriter(str(path)) as writer:
        for a, b, label in rows:
            example = tf.train.Example()
            features = example.features.feature
            features["image/encoded_a"].bytes_list.value.append(content(a))
            features["image/encoded_b"].bytes_list.value.append(content(b))
            features["image/format"].bytes_list.value.append(b"jpeg")
            features["image/label"].int64_list.value.append(int(label))
            writer.write(example.SerializeToString())


def read_records(
    path: Path,
    size: tuple[int, int],
    batch: int,
    *,
    seed: int | None = None,
    flip: bool = False,
    shift: float = 0,
) -> Any:
    """Batches of (a, b, labels): once in order or, with a seed, shuffled and for ever."""

    def image(content: Any) -> Any:
        pixels = tf.io.decode_image(content, channels=3, expand_animations=False)
        pixels = tf.image.resize(tf.image.random_flip_left_right(pixels) if flip else pixels, size)
        if pad := round(shift * size[0]):
            padded = tf.pad(pixels, [(pad, pad), (pad, pad), (0, 0)], "SYMMETRIC")
            pixels = tf.image.random_crop(padded, (*size, 3))
        return pixels

    def pair(record: Any) -> Any:
        found = tf.io.parse_single_example(record, FEATURES)
        label = tf.cast(found["image/label"], tf.float32)
        return image(found["image/encoded_a"]), image(found["image/encoded_b"]), label

    records = tf.data.TFRecordDataset(str(path))
    if seed is not None:
        records = records.shuffle(10_000, seed).repeat()
    batches = records.map(pair, tf.data.AUTOTUNE).batch(batch, drop_remainder=seed is not None)
    return batches.prefetch(2)
