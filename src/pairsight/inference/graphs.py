"""`graphs.npz`: a network's functions as ONNX, without weights. docs/inference.md has the format.

It is derived from the model, so a missing, stale or damaged one costs only the time to make it.
"""

import json
import zipfile
import zlib
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

import numpy as np

from pairsight import formats
from pairsight.core.model_folder import ModelFolder
from pairsight.files import atomic_file, cache_folder, from_json, value_digest
from pairsight.inference.onnx_runner import Graph


@dataclass(frozen=True)
class Graphs:
    functions: dict[str, Graph]
    traits: frozenset[str]


def own_file(stored: ModelFolder) -> Path:
    return stored.path / "graphs.npz"


def cached_file(stored: ModelFolder) -> Path:
    """For a model that came without graphs. Its folder is never written to."""
    makers = [own.version for name in ("pairsight", "tf2onnx") for own in distributions(name=name)]
    return cache_folder("graphs") / f"{value_digest([stored.key, makers])}.npz"


def write_graphs(file: Path, stored: ModelFolder, graphs: Graphs) -> None:
    functions = graphs.functions.items()
    header = {
        **formats.stamp("graphs"),
        "model": stored.key,
        "traits": sorted(graphs.traits),
        "functions": {n: {"arguments": g.arguments, "weights": g.weights} for n, g in functions},
    }
    parts = {"header": json.dumps(header).encode()} | {f"{n}.onnx": g.content for n, g in functions}
    with atomic_file(file) as partial, partial.open("wb") as stream:
        arrays = {name: np.frombuffer(content, np.uint8) for name, content in parts.items()}
        np.savez_compressed(stream, allow_pickle=False, **arrays)


def read_graphs(file: Path, stored: ModelFolder) -> Graphs | None:
    """None unless the file is whole, and of this very model."""
    try:
        with np.load(file, allow_pickle=False) as parts:
            header = from_json(parts["header"].tobytes())
            if not header.items() >= (formats.stamp("graphs") | {"model": stored.key}).items():
                return None
            functions = {
                name: Graph(parts[f"{name}.onnx"].tobytes(), f["arguments"], tuple(f["weights"]))
                for name, f in header["functions"].items()
            }
            return Graphs(functions, frozenset(header["traits"]))
    except (OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile, zlib.error):
        return None
