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
FACTS = ("names", "backbone", "source")
JOINED = "::"
"""Ends the prefix of a further backbone's arrays and facts."""

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Prepared:
    arrays: Arrays
    names: str
    """`backbone` if names are relative to a backbone, or `network` for a whole model's."""
    backbone: str
    source: str

    def write(self, path: Path, *joined: "Prepared") -> None:
        """The weights of further backbones may share the file."""
        metadata, arrays = {"format_version": str(FORMAT_VERSION)}, Arrays()
        for file in self, *joined:
            prefix = "" if file is self else f"{file.backbone}{JOINED}"
            metadata |= {prefix + fact: getattr(file, fact) for fact in FACTS}
            # safetensors writes a transposed view's memory as it lies.
            arrays |= {prefix + name: np.asarray(a, order="C") for name, a in file.arrays.items()}
        with atomic_file(path) as partial:
            save_file(arrays, partial, metadata)

    @classmethod
    def read(cls, path: Path, backbone: str | None = None) -> "Prepared":
        """The first backbone's, unless the file holds `backbone` beside it."""
        arrays, metadata = read_safetensors(path)
        version = metadata.get("format_version", "")
        if not (version.isdecimal() and metadata.keys() >= {*FACTS}):
            raise UserError(f"{path} is not a file of prepared weights. Delete it and run again.")
        if int(version) > FORMAT_VERSION:
            raise UserError(
                f"{path} has format version {version}, but this Pairsight reads up to "
                f"{FORMAT_VERSION}. Upgrade Pairsight."
            )
        prefix = f"{backbone}{JOINED}" if f"{backbone}{JOINED}names" in metadata else ""
        own = {n.removeprefix(prefix): a for n, a in arrays.items() if n.startswith(prefix)}
        own = {name: array for name, array in own.items() if JOINED not in name}
        return cls(own, *(metadata[prefix + fact] for fact in FACTS))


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
