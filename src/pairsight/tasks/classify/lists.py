"""Reads `path,label` lists and folders of classes. No image is decoded."""

import os
from pathlib import Path

from pairsight.data.lists import BOX, IMAGE, SPLIT, Lists, Role, add_rows, read_table
from pairsight.data.lists.folders import read_label_folders, subfolders
from pairsight.tasks.classify.settings import ClassifyDataset
from pairsight.tasks.labelled.names import CLASS_COLUMNS, name_classes, read_names

ROLES = (
    IMAGE,
    Role("label", ("labels", *CLASS_COLUMNS), vague_names=("species", "breed", "type", "y")),
    SPLIT,
    BOX,
)
SPLIT_FOLDERS = {
    "train": ("train", "training"),
    "val": ("val", "valid", "validation"),
    "test": ("test", "testing"),
}


def _split_folders(folder: str) -> dict[str, str]:
    """The splits of a folder that holds a whole data set. `train` alone may be a class."""
    inside = subfolders(folder) if os.path.isdir(folder) else {}
    found = {s: inside[n] for s, names in SPLIT_FOLDERS.items() for n in names if n in inside}
    return found if "train" in found and (len(found) > 1 or len(inside) == 1) else {}


def read_lists(dataset: ClassifyDataset) -> Lists:
    """Frames have `file`, `row`, `image` and `label`. `meta` has `classes` if a file names them."""
    lists = Lists()
    names = read_names(dataset.class_names, lists, dataset.encoding, dataset.label_offset)
    if names:
        lists.meta["classes"] = names.names
    sources = {split: os.path.expanduser(path) for split, path in dataset.sources().items()}
    if layout := _split_folders(sources["train"]):
        lists.watched.append(Path(sources.pop("train")))
        sources = layout | sources
    for split, path in sources.items():
        if os.path.isdir(path):
            frame = read_label_folders(path, lists)
        else:
            frame = read_table(path, ROLES, dataset, lists, split)
        add_rows(lists, split, name_classes(frame, names, lists), sources)
    lists.watched = list(dict.fromkeys(lists.watched))
    return lists
