"""An ingested dataset: `manifest.json` beside a `shards/` folder."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pairsight import formats
from pairsight.data.store.shards import ShardReader
from pairsight.files import to_json


@dataclass
class Arranged:
    """A task's splits, with images as ids."""

    arrays: dict[str, np.ndarray]
    """Whatever the task's sampler and evaluation need."""
    images: dict[str, np.ndarray]
    """Split name to the images that it uses."""
    counts: dict[str, dict[str, int]]
    """Split name to figures for the summary."""
    meta: dict[str, Any] = field(default_factory=dict)
    """JSON facts, such as class names, that travel with the model."""
    notes: list[str] = field(default_factory=list)
    """How the splits were made."""
    warnings: list[str] = field(default_factory=list)
    held_out: list[str] = field(default_factory=list)
    """The splits that were taken from `train`."""
    facts: dict[str, np.ndarray] = field(default_factory=dict)
    """Arrays that follow from the images and their labels, and so enter no fingerprint."""
    placed: dict[str, str] = field(default_factory=dict)
    """For the next split's `Lists.placed`."""
    remembered: bool = False
    """Whether the splits would differ without `Lists.placed`."""


class Dataset:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest = formats.read("shards", folder / "manifest.json")
        self.meta: dict[str, Any] = self.manifest["meta"]
        with np.load(folder / "shards" / "index.npz") as stored:
            self.images = ShardReader(folder / "shards", stored["index"])
            self.sizes: np.ndarray = stored["sizes"]
            """Each original's height and width. `max_side` may have shrunk the stored image."""
        with np.load(folder / "shards" / "lists.npz") as stored:
            self.arrays: dict[str, np.ndarray] = dict(stored)

    @cached_property
    def names(self) -> np.ndarray:
        """Each image's path as the lists gave it, by id."""
        text = (self.folder / "shards" / "names.json").read_text(encoding="utf-8")
        return np.array(json.loads(text), dtype=object)

    @cached_property
    def facts(self) -> dict[str, np.ndarray]:
        """By image id, `contents` and `signatures`; `crossing` copies; and the task's own."""
        with np.load(self.folder / "shards" / "facts.npz") as stored:
            return dict(stored)

    def fingerprint(self) -> str:
        """Of all that a trainer can read of it, but for the images' names."""
        digest = hashlib.sha256(to_json(dict(sorted(self.meta.items())), None).encode())
        for name, array in sorted(self.arrays.items()):
            digest.update(f"{name} {array.dtype.str} {array.shape}".encode() + array.tobytes())
        for image in range(len(self.sizes)):
            content = self.images.content(image)
            digest.update(len(content).to_bytes(8) + content)
        return digest.hexdigest()[:16]
