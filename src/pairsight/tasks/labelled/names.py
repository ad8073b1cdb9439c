"""From the labels in a list to names, and from names to the order of a network's outputs."""

import os
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from pairsight.data.lists import Lists
from pairsight.data.lists.paths import composed
from pairsight.data.lists.table import clean
from pairsight.data.lists.text import read_blocks, read_bytes
from pairsight.errors import UserError

CLASS_COLUMNS = (
    *("class", "category", "class_name", "label_name", "category_name", "class_id", "class_index"),
    *("class_idx", "label_id", "category_id", "target"),
)
_INDEX = re.compile(r"[0-9]{1,18}")
_SCIENTIFIC = re.compile(r"[0-9](\.[0-9]+)?[eE]\+0[0-9]")
_NUMBERED = re.compile(r"(.+?)\s*[,;\t]\s*([0-9]{1,18})")


def is_index(label: str) -> bool:
    return bool(_INDEX.fullmatch(label))


def in_order(labels: Iterable[str]) -> list[str]:
    """The distinct labels: numbers by value, then words."""
    return sorted(set(labels), key=lambda s: (0, int(s), s) if is_index(s) else (1, 0, s))


@dataclass
class NameFile:
    file: str
    by_index: dict[int, str]

    @property
    def names(self) -> list[str]:
        return [name for _, name in sorted(self.by_index.items())]

    def lookup(self, labels: Collection[str]) -> dict[str, str]:
        """The name of each label that has one. A number is an index, unless all are names."""
        names = set(self.by_index.values())
        if names.issuperset(labels):
            return {label: label for label in labels}
        found = {s: self.by_index.get(int(s)) if is_index(s) else s for s in labels}
        return {label: name for label, name in found.items() if name and name in names}

    def lacks(self, noun: str, label: str) -> str:
        return (
            f"{self.file} has no {noun} '{label}' (its indices run from {min(self.by_index)} to "
            f"{max(self.by_index)}): correct the row or that file"
        )


def read_names(
    path: str | None, lists: Lists, encoding: str | None, first: int = 0
) -> NameFile | None:
    """One name on each line, numbered from `first`, or the original script's `name,index`."""
    if not path:
        return None
    file = os.path.normpath(os.path.expanduser(path))
    lists.watched.append(Path(file))
    text = "".join(read_blocks(file, read_bytes(file), encoding, lists.code_pages))
    lines = [composed(clean(line)) for line in text.rstrip().splitlines()] or [""]
    numbered = [match for line in lines if (match := _NUMBERED.fullmatch(line))]
    entries = list(enumerate(lines, first))
    if len(numbered) == len(lines):
        entries = [(int(match[2]), match[1]) for match in numbered]
    by_index: dict[int, str] = {}
    seen = set()
    for row, (index, name) in enumerate(entries, 1):
        if not name:
            raise UserError(f"{file}, row {row}: the name is empty. Give every index a name.")
        if name in seen or index in by_index:
            raise UserError(f"{file}, row {row}: '{name}' or its index is given twice. Change one.")
        by_index[index] = name
        seen.add(name)
    return NameFile(file, by_index)


def _whole(label: str) -> str:
    """NumPy's `savetxt` writes the index 12 as 1.2e+01."""
    whole = _SCIENTIFIC.fullmatch(label) and float(label).is_integer()
    return str(int(float(label))) if whole else label


def name_classes(frame: pd.DataFrame, names: NameFile | None, lists: Lists) -> pd.DataFrame:
    """The frame with names in its `label` column. A label without one is a bad row."""
    labels = frame["label"].map(_whole).astype("str")
    if names:
        found = names.lookup(labels.unique())
        bad = ~labels.isin(list(found))
        causes = [f"{names.lacks('class', s)}, or `label_offset`" for s in labels[bad]]
        return lists.reject(frame.assign(label=labels.map(found)), bad, causes)
    # In a list, a stray `NaN` or `-1` would otherwise become a class. Folders have no rows.
    words = labels.isin([label for label in labels.unique() if not is_index(label)])
    few = 4 * words.sum() <= len(words) and labels[words].nunique() < labels[~words].nunique()
    bad = words & few & (frame["row"] > 0)
    remedy = "correct it, or list all the classes in a `class_names` file"
    causes = [f"class '{s}' is no index, as the others are: {remedy}" for s in labels[bad]]
    return lists.reject(frame.assign(label=labels), bad, causes)
