"""Sheets that part a path over two cells, or hold several photos in a row, become plain lists."""

import os
import re
from collections.abc import Collection, Mapping
from itertools import permutations

import numpy as np
import pandas as pd

from pairsight.data.images import SUFFIXES, has_image_suffix
from pairsight.data.lists.boxes import has_boxes
from pairsight.data.lists.columns import IMAGE
from pairsight.data.lists.paths import resolve_paths
from pairsight.data.lists.table import NOTHING, Table, name_key
from pairsight.errors import UserError, some

JUDGED_ROWS, MOST_PAIRED = 12, 12

_FOLDER = re.compile(r"folder|dir(?:ectory|name|path)?$|path|^root|ordner|dossier|carpeta")
_PHOTO = re.compile(r"image|img|[pf]h?oto|pic|media|asset|frame|left|right|front|back")
_DERIVED = re.compile(
    r"mask|thumb|seg|depth|crop|orig|source|raw|preview|match|parent|templ|label|annot|map"
)
_NEXT_PHOTO = re.compile(f"({'|'.join(map(re.escape, SUFFIXES))})\\s*[;,|\n]\\s*", re.IGNORECASE)


def _joined(table: Table, columns: tuple[int, ...], rows: np.ndarray | slice) -> list[str]:
    """The last of `columns` has the file's name."""
    cells = zip(*(table.words[table.codes(column)[rows]] for column in columns), strict=True)
    return ["/".join(filter(None, row)) if row[-1] else "" for row in cells]


def _folder_columns(table: Table, image: int, bases: Collection[str]) -> tuple[int, ...]:
    """Those that lead to the files. If these are found without, only a title can say so."""
    rows = np.flatnonzero(table.codes(image))
    rows = rows[:: len(rows) // JUDGED_ROWS + 1]

    def found(folders: tuple[int, ...]) -> int:
        paths = _joined(table, (*folders, image), rows)
        exist = [list(map(os.path.isfile, resolve_paths(paths, base))) for base in bases]
        return int(np.any(exist, axis=0).sum())

    others = [c for c in range(table.width) if c not in table.image_columns and table.samples[c]]
    titled = [column for column in others if _FOLDER.search(name_key(table.title(column)))]
    least = max(plain := found(()), len(rows) // 2 + 1)
    others = titled if plain == least else list(dict.fromkeys(titled + others))
    for options in (permutations(others, 1), permutations(others[:MOST_PAIRED], 2)):
        if (best := max(options, key=found, default=())) and found(best) >= least:
            return best
    return ()


def with_folders(table: Table, bases: Collection[str], given: Mapping[str, object]) -> Table:
    """With whole paths in the columns of images. A column that is only their folder is emptied."""
    changed, named = dict[int | str, np.ndarray](), {name_key(str(v)) for v in given.values()}
    for image in table.image_columns:
        if folders := _folder_columns(table, image, bases):
            changed[image] = np.array(_joined(table, (*folders, image), slice(None)), object)
        alone = sum(map(bool, table.samples)) == len(folders) + 1  # It may be the labels.
        for column in () if alone else folders:
            key = name_key(table.title(column))
            if _FOLDER.search(key) and not {key, str(column + 1)} & named:
                changed[column] = np.full(len(table.cells), "", object)
    return table.edited(changed) if changed else table


def _repeats(table: Table, one: int, other: int) -> bool:
    """Whether two columns name the same files, as a path and its last part do."""
    a, b = ([f"/{t}".replace("\\", "/") for t in table.texts(c)[:200]] for c in (one, other))
    return 2 * sum(x.endswith(y) or y.endswith(x) for x, y in zip(a, b, strict=True)) > len(a)


def _photo_columns(table: Table, cautions: list[str]) -> list[int]:
    keys = {column: name_key(table.title(column)) for column in table.image_columns}
    photos = [c for c, key in keys.items() if _PHOTO.search(key) and not _DERIVED.search(key)]
    if len({re.sub(r"\d+|[a-d]$", "", key) for key in keys.values()}) == 1:
        photos = list(keys)
    plain = [column for column, key in keys.items() if key in IMAGE.name_keys()]
    if not (photos := sorted({*photos, *plain[:1]})):
        return []
    others = [column for column in keys if not _repeats(table, column, photos[0])]
    if unread := [table.title(column) for column in others if column not in photos]:
        cautions.append(
            f"{table.file}: the images in {some(unread)} are not used. If they are more photos, "
            "call the columns image_1, image_2 and so on."
        )
    return [photos[0], *(column for column in others if column in photos)]


def _photos_in(cell: str) -> list[str]:
    names = _NEXT_PHOTO.sub("\\1\0", cell).rstrip("\0").split("\0")
    return names if len(names) > 1 and all(map(has_image_suffix, names)) else [cell]


def one_photo_a_row(table: Table, given: Mapping[str, object], cautions: list[str]) -> Table:
    """Photos under titles such as `left` and `right` also get a column `side`."""
    columns = table.image_columns
    if len(columns) > 1:
        columns = _photo_columns(table, cautions) if table.names and "image" not in given else []
    if not columns or (len(columns) == 1 and not _NEXT_PHOTO.search("\0".join(table.words))):
        return table
    cells = pd.DataFrame({column: table.texts(column) for column in columns}, dtype=object)
    cells = cells.mask(cells.isin(NOTHING), "")
    photos = cells.stack().map(_photos_in).explode()
    rows, origins = (photos.index.get_level_values(level).to_numpy() for level in (0, 1))
    # A line without any photo stays, and is reported.
    kept = (photos != "").to_numpy() | ((origins == columns[0]) & (cells == "").all(axis=1)[rows])
    if kept.sum() == len(cells) and len(columns) == 1:
        return table
    if has_boxes(table, given):
        raise UserError(
            f"{table.file} has several photos to a row, and boxes. Give each photo its own row, or "
            "set `columns: {box: null}` for whole images."
        )
    rows, origins = rows[kept], origins[kept]
    changed: dict[int | str, np.ndarray] = dict.fromkeys(columns, np.full(len(rows), "", object))
    changed[columns[0]] = photos.to_numpy(object)[kept]
    sides = {c: "".join(re.findall("left|right", name_key(table.title(c)))[:1]) for c in columns}
    if {"left", "right"} <= {*sides.values()} and "side" not in map(name_key, table.names or ()):
        changed["side"] = np.array([sides[origin] for origin in origins], object)
    table = table.edited(changed, rows)
    table.melted = True
    return table
