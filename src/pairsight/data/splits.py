"""Seeded splits for datasets that name no validation or test list."""

import hashlib
from collections.abc import Mapping

import numpy as np

from pairsight.data.settings import DatasetSettings


def mark(*parts: object) -> str:
    """A digest that stands for a name or a picture in a record of splits."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def path_mark(path: str) -> str:
    """For a record that is made from shards, and serves only until they are made anew."""
    return f"path {mark(path)}"


def missing_fractions(dataset: DatasetSettings, present: Mapping[str, object]) -> dict[str, float]:
    """The held-out splits that must be taken from `train`, with their shares."""
    wanted = {"test": dataset.test_fraction, "val": dataset.val_fraction}
    return {split: share for split, share in wanted.items() if split not in present}


def assign(
    count: int, fractions: Mapping[str, float], rng: np.random.Generator, least: int = 0
) -> np.ndarray:
    """A split name for each of `count` units, with at least `least` in each held-out split."""
    names = np.full(count, "train", dtype=object)
    order, start = rng.permutation(count), 0
    for split, share in fractions.items():
        size = max(least, round(share * count))
        names[order[start : start + size]] = split
        start += size
    return names
