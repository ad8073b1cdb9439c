"""Atomic, checksummed checkpoints. One folder belongs to one training key."""

import json
import logging
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from pairsight import formats
from pairsight.errors import UserError
from pairsight.files import to_json, write_bytes

RECIPE = "recipe.json"
"""Beside the checkpoints: the keys that were chosen for the run."""
Arrays = Mapping[str, np.ndarray]

log = logging.getLogger(__name__)


class DamagedCheckpoint(UserError):
    pass


def _checksum(arrays: Arrays, state: str) -> str:
    crc = zlib.crc32(state.encode())
    for name in sorted(arrays):
        crc = zlib.crc32(arrays[name].tobytes(), zlib.crc32(name.encode(), crc))
    return str(crc)


def _write(path: Path, arrays: Arrays, state: Mapping[str, Any]) -> None:
    text = to_json(state, indent=None)
    metadata = {
        "format_version": str(formats.stamp("checkpoint")["format_version"]),
        "state": text,
        "crc": _checksum(arrays, text),
    }
    try:
        write_bytes(path, safetensors.numpy.save(dict(arrays), metadata))
    except OSError as error:
        raise UserError(
            f"Cannot save {path}: {error.strerror}. Earlier checkpoints are intact: free some "
            "space or mend the disk, and run the same command to carry on from the newest."
        ) from None


def _read(path: Path) -> tuple[Arrays, dict[str, Any]]:
    try:
        with safetensors.safe_open(path, "np") as stored:
            metadata = stored.metadata()
            arrays = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
        metadata = formats.migrated("checkpoint", metadata, path)
        if _checksum(arrays, metadata["state"]) != metadata["crc"]:
            raise ValueError("wrong checksum")
    except (OSError, ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
        raise DamagedCheckpoint(f"{path} is damaged ({error})") from None
    return arrays, json.loads(metadata["state"])


def has_checkpoint(folder: Path) -> bool:
    return any(folder.glob("step-*.safetensors"))


class Checkpoints:
    """`step-N` files hold everything needed to carry on; `best-N` files hold weights alone."""

    def __init__(self, folder: Path, keep: int) -> None:
        self.folder, self.keep = folder, keep

    def _path(self, kind: str, step: int) -> Path:
        return self.folder / f"{kind}-{step:09d}.safetensors"

    def _steps(self, kind: str) -> list[int]:
        return sorted(int(path.stem[-9:]) for path in self.folder.glob(f"{kind}-*.safetensors"))

    def save(self, step: int, arrays: Arrays, state: Mapping[str, Any]) -> None:
        for abandoned in self.folder.glob(".partial-*"):
            abandoned.unlink()
        _write(self._path("step", step), arrays, state)
        # Later steps can only be damaged files that `newest` passed over.
        kept = [found for found in self._steps("step") if found <= step][-self.keep :]
        for found in set(self._steps("step")) - set(kept):
            self._path("step", found).unlink()
        # The oldest kept checkpoint may need the best weights as they stood at its step.
        for found in [best for best in self._steps("best") if best <= kept[0]][:-1]:
            self._path("best", found).unlink()

    def save_best(self, step: int, weights: Arrays) -> None:
        _write(self._path("best", step), weights, {})
        # Of the bests since the newest checkpoint, only this one can still be needed.
        newest = max(self._steps("step"), default=0)
        for found in self._steps("best"):
            if found > newest and found != step:
                self._path("best", found).unlink()

    def best(self, step: int) -> Arrays:
        return _read(self._path("best", step))[0]

    def load(self, step: int) -> tuple[Arrays, dict[str, Any]]:
        arrays, state = _read(self._path("step", step))
        if state["best_step"]:
            self.best(state["best_step"])
        return arrays, state

    def forget_bests_after(self, step: int) -> None:
        """A rerun need not reach them again, and they would pass for the best in `save`."""
        for found in self._steps("best"):
            if found > step:
                self._path("best", found).unlink()

    def newest(self) -> tuple[Arrays, dict[str, Any]] | None:
        for step in reversed(self._steps("step")):
            try:
                return self.load(step)
            except DamagedCheckpoint as error:
                log.warning("%s. Falling back to the checkpoint before it, if there is one.", error)
        return None
