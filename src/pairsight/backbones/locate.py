"""Finds the weights that a path stands for."""

import glob
import re
from pathlib import Path

from pairsight.errors import UserError

MODEL_FILES = ("weights.safetensors", "model/weights.safetensors")
SINGLE_FILES = (".safetensors", ".h5", ".hdf5", ".tar.gz", ".tgz", ".tar")
_BUNDLE_PART = re.compile(r"\.(index|data-\d{5}-of-\d{5})$")


def locate(path: Path) -> Path:
    """One file, or the prefix of a V2 checkpoint."""
    if path.is_dir():
        return _in_folder(path)
    prefix = path.with_name(_BUNDLE_PART.sub("", path.name))
    if _index(prefix).is_file():
        return prefix
    if path.is_file():
        return path
    raise UserError(
        f"{path}: no such weights. Set `weights` to imagenet, none, or the path of an archive, "
        "a checkpoint or a model folder."
    )


def files_of(located: Path) -> list[Path]:
    if not _index(located).is_file():
        return [located]
    shards = sorted(located.parent.glob(f"{glob.escape(located.name)}.data-*-of-*"))
    if not shards:
        raise UserError(
            f"{_index(located)} has no {located.name}.data-* file beside it. "
            "Copy the whole checkpoint."
        )
    return [_index(located), *shards]


def _index(prefix: Path) -> Path:
    return prefix.with_name(f"{prefix.name}.index")


def _in_folder(folder: Path) -> Path:
    for name in MODEL_FILES:
        if (folder / name).is_file():
            return folder / name
    entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    files = [entry for entry in entries if entry.is_file()]
    checkpoints = {file.with_suffix(""): file for file in files if file.suffix == ".index"}
    checkpoints |= {file: file for file in files if re.search(r"\.ckpt(-\d+)?$", file.name)}
    if checkpoints:
        # The step comes first, because copying a folder changes its files' times.
        return max(checkpoints, key=lambda key: (_step(key), checkpoints[key].stat().st_mtime))
    singles = [file for file in files if file.name.endswith(SINGLE_FILES)]
    if len(singles) == 1:
        return singles[0]
    if singles:
        names = ", ".join(file.name for file in singles)
        raise UserError(f"{folder} holds several weight files: {names}. Name one in `weights`.")
    if len(entries) == 1 and entries[0].is_dir():
        return _in_folder(entries[0])
    raise UserError(
        f"{folder} holds no checkpoint and no weights.safetensors. Check the path, or train or "
        "`dvc pull` the model that it should hold."
    )


def _step(checkpoint: Path) -> int:
    found = re.search(r"-(\d+)$", checkpoint.name)
    return int(found[1]) if found else -1
