"""Lists that name their images without a suffix."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from pairsight.data.images import has_image_suffix
from pairsight.data.lists.paths import resolve_paths
from pairsight.data.lists.table import Table, name_key
from pairsight.data.lists.yesno import is_yes_no

JUDGED_CELLS = 20


class Stems:
    """The image files that a path means if it is not a file itself. Folders are listed once."""

    def __init__(self) -> None:
        self._folders: dict[str, dict[str, list[str]]] = {}

    def files(self, path: str) -> list[str]:
        if not path or has_image_suffix(path) or os.path.isfile(path):
            return []
        folder, stem = os.path.split(path)
        if folder not in self._folders:
            found = self._folders[folder] = defaultdict(list)
            for name in sorted(os.listdir(folder or ".")) if os.path.isdir(folder or ".") else ():
                if has_image_suffix(name):
                    found[name.rpartition(".")[0]].append(os.path.join(folder, name))
        return self._folders[folder].get(stem, [])

    @property
    def listed(self) -> Iterable[Path]:
        return map(Path, self._folders)


def columns_of_stems(
    table: Table, bases: Collection[str], image_names: Collection[str], other_names: Collection[str]
) -> list[int]:
    """The columns whose cells are image files once a suffix is added."""
    stems = Stems()

    def on_disk(cells: list[str]) -> bool:
        cells = cells[:: len(cells) // JUDGED_CELLS + 1]
        found = (stems.files(path) for base in bases for path in resolve_paths(cells, base))
        return 2 * sum(map(bool, found)) > len(cells) and not all(map(is_yes_no, cells))

    keys = [name_key(table.title(column)) for column in range(table.width)]
    columns = [c for c, key in enumerate(keys) if key not in other_names]
    columns = [column for column in columns if on_disk(table.samples[column])]
    if named := [column for column in columns if keys[column] in image_names]:
        return named
    # Beside files called 1.jpg and 2.jpg, any column of small numbers seems to name images.
    numeric = [c for c in columns if all(cell.isdecimal() for cell in table.samples[c])]
    return [] if numeric and len(columns) > 1 else columns
