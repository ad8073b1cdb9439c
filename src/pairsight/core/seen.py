"""`seen.npz`: the pictures that a model has learnt from, on which its scores mean little."""

import json
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pairsight import formats
from pairsight.data.pictures import find
from pairsight.data.store.dataset import Dataset
from pairsight.errors import UserError
from pairsight.files import from_json

FILE = "seen.npz"


@dataclass(frozen=True)
class Seen:
    signatures: np.ndarray
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    """The task's own, about those pictures."""

    @classmethod
    def of(cls, data: Dataset, images: np.ndarray | None = None, **arrays: np.ndarray) -> "Seen":
        """By default the training split."""
        if images is None:
            images = np.unique(data.arrays.get("train_images", np.empty(0, int)))
        return cls(data.facts["signatures"][images], arrays)

    def rows(self, signatures: np.ndarray) -> np.ndarray:
        """Where each of these pictures is among those seen, or -1."""
        return find(signatures, self.signatures)

    def write(self, folder: Path) -> None:
        header = np.frombuffer(json.dumps(formats.stamp("seen")).encode(), np.uint8)
        parts = {"header": header, "signatures": self.signatures} | self.arrays
        np.savez(folder / FILE, allow_pickle=False, **parts)

    @classmethod
    def read(cls, folder: Path) -> "Seen | None":
        """None for a model that has no such record."""
        if not (file := folder / FILE).exists():
            return None
        try:
            with np.load(file, allow_pickle=False) as stored:
                arrays = dict(stored)
            formats.migrated("seen", from_json(arrays.pop("header").tobytes()), file)
            return cls(arrays.pop("signatures"), arrays)
        except (OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile):
            raise UserError(f"{file} is damaged. Copy the model again, or `dvc pull`.") from None
