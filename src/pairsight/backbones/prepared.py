"""The one file format that a warm start reads, whatever the weights came from."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from pairsight import formats
from pairsight.errors import UserError
from pairsight.files import Json, atomic_file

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
    conventions: Json = field(default_factory=dict)
    """Keys of `WeightSettings`, for weights that are not run in their backbone's usual way."""

    def write(self, path: Path, *joined: "Prepared") -> None:
        """The weights of further backbones may share the file."""
        metadata, arrays = {k: str(v) for k, v in formats.stamp("weights").items()}, Arrays()
        for file in self, *joined:
            prefix = "" if file is self else f"{file.backbone}{JOINED}"
            metadata |= {prefix + fact: getattr(file, fact) for fact in FACTS}
            if file.conventions:
                metadata[f"{prefix}conventions"] = json.dumps(file.conventions)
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
        metadata = formats.migrated("weights", metadata, path)
        prefix = _prefix(metadata, backbone)
        own = {n.removeprefix(prefix): a for n, a in arrays.items() if n.startswith(prefix)}
        own = {name: array for name, array in own.items() if JOINED not in name}
        names, backbone, source = (metadata[prefix + fact] for fact in FACTS)
        return cls(own, names, backbone, source, _conventions(metadata, backbone))


def _prefix(metadata: dict[str, str], backbone: str | None) -> str:
    return f"{backbone}{JOINED}" if f"{backbone}{JOINED}names" in metadata else ""


def _conventions(metadata: dict[str, str], backbone: str) -> Json:
    return dict(json.loads(metadata.get(f"{_prefix(metadata, backbone)}conventions", "{}")))


def read_conventions(path: Path, backbone: str) -> Json:
    return _conventions(read_safetensors(path, arrays=False)[1], backbone)


def read_safetensors(path: Path, arrays: bool = True) -> tuple[Arrays, dict[str, str]]:
    try:
        with safe_open(path, "numpy") as file:
            names = file.keys() if arrays else []
            return {name: file.get_tensor(name) for name in names}, file.metadata() or {}
    except (OSError, SafetensorError, TypeError) as error:
        raise UserError(f"Cannot read {path}: {error}. Restore or rebuild it.") from None


def in_scope(name: str, scope: str) -> bool:
    """Scopes match whole parts of a name: `Cell_1` does not cover `Cell_10`."""
    return not scope or name == scope or name.startswith(f"{scope}/")


def scopes_of(name: str) -> list[str]:
    parts = name.split("/")
    return ["/".join(parts[:end]) for end in range(1, len(parts) + 1)]
