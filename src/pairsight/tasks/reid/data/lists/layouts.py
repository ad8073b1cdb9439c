"""Folders that hold all the splits of a data set."""

import os

from pairsight.data import legacy
from pairsight.data.lists.folders import subfolders
from pairsight.data.lists.parts import split_named
from pairsight.errors import UserError

_MARKET = {"bounding_box_train": "train", "query": "query", "bounding_box_test": "gallery"}
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
    "query": "query",
    "gallery": "gallery",
}


_LISTED = ("train", "val", "query", "gallery")


def listed_roots(folder: str) -> dict[str, str]:
    """MSMT17 has a `list_<split>.txt` for each split, whose paths start in these folders."""
    if not all(os.path.isfile(os.path.join(folder, f"list_{split}.txt")) for split in _LISTED):
        return {}
    roots = {split_named(name): path for name, path in subfolders(folder).items()}
    return (
        {split: roots[split] for split in ("train", "test")}
        if {"train", "test"} <= {*roots}
        else {}
    )


def find(folder: str) -> tuple[str, dict[str, list[str]]] | None:
    """The layout's name and each split's sources, or None for the source of a single split."""
    if not os.path.isdir(folder):
        return None
    if listed_roots(folder):
        return "msmt17", {split: [os.path.join(folder, f"list_{split}.txt")] for split in _LISTED}
    inside = subfolders(folder)
    # Unpacking an archive leaves one folder around everything.
    if len(inside) == 1 and not legacy.record_files(folder):
        (only,) = inside.values()
        if not os.path.islink(only) and (found := find(only)) and found[0] != "tfrecords":
            return found
    if "bounding_box_train" in inside:
        return "market1501", _splits(folder, inside, _MARKET)
    # Beside folders called just `train` and `val`, one such as `test_images` may have no labels.
    for names in (_SPLITS, {name: split for name in inside if (split := split_named(name))}):
        splits = {names[name] for name in inside if name in names}
        if "train" in splits and len(splits) > 1 and splits & {"query", "gallery"} != {"gallery"}:
            return "split folders", _splits(folder, inside, names)
    if "train" in splits and len(splits) > 1:
        return "split folders", _splits(folder, inside, _SPLITS | names)
    # The original scripts keep `train-*` and `validate-*` in one folder.
    shards: dict[str, list[str]] = {}
    for file in legacy.record_files(folder):
        prefix = os.path.basename(file).replace("_", "-").replace(".", "-").split("-")[0]
        shards.setdefault(_SPLITS.get(prefix.lower(), "train"), []).append(file)
    return ("tfrecords", shards) if "train" in shards and len(shards) > 1 else None


def _splits(folder: str, inside: dict[str, str], names: dict[str, str]) -> dict[str, list[str]]:
    found = {split: [inside[name]] for name, split in names.items() if name in inside}
    for name, split in names.items():
        if name in inside and name not in _SPLITS and found[split] != [inside[name]]:
            raise UserError(
                f"{inside[name]} and {found[split][0]} both look like the {split} split. "
                "Name the folder of each split in the config."
            )
    if "query" in found and "gallery" not in found and "test" in found:
        found["gallery"] = found.pop("test")
    if ("query" in found) != ("gallery" in found):
        missing = next(
            n for n, s in (names | _SPLITS).items() if s in _LISTED[2:] and s not in found
        )
        raise UserError(
            f"{folder} has no folder {missing}, and ranking needs a query and a gallery. "
            f"Restore it, or set `train: {found['train'][0]}` and name the other splits."
        )
    return found
