"""The one file format that a warm start reads, whatever the weights came from."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from pairsight.errors import UserError
from pairsight.files import atomic_file

FORMAT_VERSION = 1
HEAD = "imagenet_head"
"""The scope of a checkpoint's classifier. No backbone has it."""

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Prepared:
    arrays: Arrays
    names: str
    """`backbone` if names are relative to a backbone, or `network` for a whole model's."""
    backbone: str
    source: str

    def write(self, path: Path) -> None:
        metadata = {
            "format_version": str(FORMAT_VERSION),
            "names": self.names,
            "backbone": self.backbone,
            "source": self.source,
        }
        # safetensors writes a transposed view's memory as it lies.
        arrays = {name: np.asarray(array, order="C") for name, array in self.arrays.items()}
        with atomic_file(path) as partial:
            save_file(arrays, partial, metadata)

    @classmethod
    def read(cls, path: Path) -> "Prepared":
        arrays, metadata = read_safetensors(path)
        version = metadata.get("format_version", "")
        if not (version.isdecimal() and metadata.keys() >= {"names", "backbone", "source"}):
            raise UserError(f"{path} is not a file of prepared weights. Delete it and run again.")
        if int(version) > FORMAT_VERSION:
            raise UserError(
                f"{path} has format version {version}, but this Pairsight reads up to "
                f"{FORMAT_VERSION}. Upgrade Pairsight."
            )
        return cls(arrays, metadata["names"], metadata["backbone"], metadata["source"])


def read_safetensors(path: Path) -> tuple[Arrays, dict[str, str]]:
    try:
        with safe_open(path, "numpy") as file:
            names = file.keys()
            return {name: file.get_tensor(name) for name in names}, file.metadata() or {}
    except (OSError, SafetensorError, TypeError) as error:
        raise UserError(f"Cannot read {path}: {error}. Restore or rebuild it.") from None


def in_scope(name: str, scope: str) -> bool:
    """Scopes match whole parts of a name: `Cell_1` does not cover `Cell_10`."""
    return not scope or name == scope or name.startswith(f"{scope}/")


def scopes_of(name: str) -> list[str]:
    parts = name.split("/")
    return ["/".join(parts[:end]) for end in range(1, len(parts) + 1)]
