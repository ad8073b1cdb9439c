"""Folders that hold all the splits of a data set."""

import os

from pairsight.data import legacy
from pairsight.data.lists.folders import subfolders
from pairsight.errors import UserError

_MARKET = {"bounding_box_train": "train", "query": "query", "bounding_box_test": "gallery"}
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
    "query": "query",
    "gallery": "gallery",
}


def find(folder: str) -> tuple[str, dict[str, list[str]]] | None:
    """The layout's name and each split's sources, or None for the source of a single split."""
    if not os.path.isdir(folder):
        return None
    inside = subfolders(folder)
    if "bounding_box_train" in inside:
        return "market1501", _splits(folder, inside, _MARKET)
    splits = {_SPLITS[name] for name in inside if name in _SPLITS}
    if "train" in splits and len(splits) > 1:
        return "split folders", _splits(folder, inside, _SPLITS)
    # The original scripts keep `train-*` and `validate-*` in one folder.
    shards: dict[str, list[str]] = {}
    for file in legacy.record_files(folder):
        prefix = os.path.basename(file).replace("_", "-").replace(".", "-").split("-")[0]
        shards.setdefault(_SPLITS.get(prefix.lower(), "train"), []).append(file)
    return ("tfrecords", shards) if "train" in shards and len(shards) > 1 else None


def _splits(folder: str, inside: dict[str, str], names: dict[str, str]) -> dict[str, list[str]]:
    found = {split: [inside[name]] for name, split in names.items() if name in inside}
    if ("query" in found) != ("gallery" in found):
        missing = next(n for n, s in names.items() if s in ("query", "gallery") and s not in found)
        raise UserError(
            f"{folder} has no folder {missing}, and ranking needs a query and a gallery. "
            f"Restore it, or set `train: {found['train'][0]}` and name the other splits."
        )
    return found
