"""The steps from a list's path to the frame that a task reads."""

import os
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from pairsight.data.clips import has_clip_suffix
from pairsight.data.images import has_image_suffix
from pairsight.data.lists import tools, workbook
from pairsight.data.lists.boxes import BOX, box_columns, like_boxes
from pairsight.data.lists.collection import Lists
from pairsight.data.lists.columns import Role, assign, unnamed_columns
from pairsight.data.lists.crops import crop_rows
from pairsight.data.lists.delimited import read_delimited
from pairsight.data.lists.header import data_rows
from pairsight.data.lists.parts import BOTH, SPLIT, SPLITS, row_splits, split_columns
from pairsight.data.lists.paths import image_base, resolve_paths
from pairsight.data.lists.regions import holds_json, without_json
from pairsight.data.lists.sheets import one_photo_a_row, with_folders
from pairsight.data.lists.suffixes import Stems, columns_of_stems
from pairsight.data.lists.table import Table, name_key, plain
from pairsight.data.lists.text import garbled, read_blocks, read_bytes
from pairsight.data.references import frame_reference, source_file
from pairsight.data.settings import DatasetSettings
from pairsight.errors import Problem, UserError

FRAME_NAMES = ("framenumber", "framenum", "frameindex", "frame")
_CONTROL = re.compile(r"[\0\r\n]")
OTHER_JSON = " of another kind than MegaDetector's, COCO or Camtrap DP"
_OTHER_FORMATS = {
    "XML": (rb"<\?xml|<(\w+)[^<>]*>\s*<", "pandas.read_xml"),
    "JSON": (rb'\{\s*"|\[\s*[\[{"]', "pandas.read_json"),
    "Parquet": (rb"PAR1\x15", "pandas.read_parquet"),
    "MATLAB": (rb"MATLAB \d\.\d MAT-file", "scipy.io.loadmat"),
}


def read_table(
    path: str, roles: Sequence[Role], dataset: DatasetSettings, lists: Lists, split: str = "train"
) -> pd.DataFrame:
    """The `role_frame` of a text or xlsx list. An unclear list is a UserError."""
    required = sum(role.required for role in roles)
    table = below_header(open_table(path, dataset, lists, required), roles, dataset, required)
    return role_frame(one_image_a_row(table, roles, dataset, lists), roles, dataset, lists, split)


def _refuse_other_formats(file: str, head: bytes) -> None:
    for name, (start, reader) in _OTHER_FORMATS.items():
        if re.match(rb"(?:\xef\xbb\xbf)?\s*(?:%b)" % start, head[:1024]):
            raise UserError(
                f"{file} is {name}{OTHER_JSON * (name == 'JSON')}, which is not read. "
                "Save its rows as a CSV file with a header, "
                f"for example with `{reader}` and `DataFrame.to_csv`."
            )


def _read_cells(file: str, dataset: DatasetSettings, lists: Lists, fewest: int) -> Table:
    lists.watched.append(Path(file))
    content = read_bytes(file, _refuse_other_formats, workbook.SIGNATURES)
    if content.startswith(workbook.SIGNATURES):
        return workbook.read_workbook(file, content, dataset.sheet, lists.cautions)
    blocks = read_blocks(file, content, dataset.encoding, lists.code_pages)
    del content  # The blocks let go of it when they end, before the table is built.
    return read_delimited(file, blocks, dataset.separator, fewest)


def open_table(path: str, dataset: DatasetSettings, lists: Lists, fewest: int = 2) -> Table:
    """All the rows of a list that has at least `fewest` columns. `lists` watches the file."""
    file, plain_keys = os.path.normpath(path), DatasetSettings(train=path)
    read = partial(_read_cells, dataset=plain_keys, lists=lists, fewest=2)
    if (found := tools.of_file(file, dataset, lists, read)) is None:
        table = _read_cells(file, dataset, lists, fewest)
        if (found := tools.of_table(table, dataset, lists)) is None:
            return table
    return tools.as_table(file, found, dataset, lists)


def below_header(
    table: Table, roles: Sequence[Role], dataset: DatasetSettings, fewest: int = 2
) -> Table:
    """The rows of data, with the names of their columns. The header may name any of `roles`."""
    known = {key for role in roles for key in role.name_keys()}
    known |= {name_key(name) for name in dataset.columns.values() if isinstance(name, str)}
    pictures = {key for role in roles if role.kind == "image" for key in role.name_keys()}
    known = {key for key in known if not key.isdecimal()}
    data = data_rows(table, known, min(2, fewest), dataset.header, pictures)
    bases = {image_base(table.file, dataset, split) for split in SPLITS}
    if not data.image_columns:
        others = {name_key(n) for r in roles if r.kind != "image" for n in (r.name, *r.names)}
        data.image_columns = columns_of_stems(data, bases, pictures, others)
        return data
    return with_folders(data, bases, dataset.columns)


def one_image_a_row(
    table: Table, roles: Sequence[Role], dataset: DatasetSettings, lists: Lists
) -> Table:
    """For `roles` with one image: a row for each of a line's photos, or of its regions."""
    if sum(role.kind == "image" for role in roles) != 1:
        return table
    table = one_photo_a_row(table, dataset.columns, lists.cautions)
    role = next((role for role in roles if role.kind == "text" and role.required), None)
    titles = {name_key(t) for c, t in enumerate(table.names or ()) if not holds_json(table, c)}
    # A region's label may be its species, where another column names the individual.
    label = role.name if role and titles.isdisjoint(role.tiers()[0]) else ""
    return without_json(table, label, dataset.columns) if BOX in roles else table


def general_columns(
    table: Table, roles: Sequence[Role], dataset: DatasetSettings
) -> dict[str, int]:
    """The columns of `SPLIT` and `BOX`, for those that are among `roles`."""
    own = [role for role in roles if role not in (SPLIT, BOX)]
    free = unnamed_columns(table, own, dataset.columns)
    full = table.width <= sum(role.required for role in roles)
    found = split_columns(table, dataset.columns, free, full) if SPLIT in roles else {}
    # A box's `y` is no class, though that is one of the vague names for it.
    free = unnamed_columns(table, [r for r in own if r.name in dataset.columns], dataset.columns)
    return found | (box_columns(table, dataset.columns, free) if BOX in roles else {})


def role_frame(
    table: Table,
    roles: Sequence[Role],
    dataset: DatasetSettings,
    lists: Lists,
    split: str = "train",
) -> pd.DataFrame:
    """`file`, `row` and a column of text per role; "" throughout for one that is absent.

    Image cells are references, resolved against the `root` of `split` or the list's folder. With
    `BOX` among the roles, they refer to the box. With `SPLIT`, a list that gives splits has the
    column `split`, for `add_rows`.
    """
    table.roles = assign(table, roles, dataset.columns, general_columns(table, roles, dataset))
    frame = pd.DataFrame({"file": table.file, "row": table.cells.index})
    bad = (table.cells.to_numpy()[:, table.width :] > 0).any(axis=1)
    causes = np.full(len(frame), "", dtype=object)
    causes[bad] = (
        f"more cells than the list's {table.width} columns: "
        "put quotes around a cell that holds the separator"
    )

    def blame(faults: np.ndarray, places: np.ndarray | slice = slice(None)) -> None:
        if (found := (faults != "")[places] & ~bad).any():
            causes[found], bad[found] = faults[places][found], True

    bases = pd.Categorical.from_codes(
        np.zeros(len(frame), np.int8), [image_base(table.file, dataset, split)]
    )
    if named := row_splits(table):
        frame["split"] = pd.Categorical(named[0])
        blame(named[1])
        own = {name: "query" if name == BOTH else name for name in frame["split"].unique()}
        roots = {name: image_base(table.file, dataset, own[name], split) for name in own}
        bases = pd.Categorical(frame["split"].map(roots))
    for role in (role for role in roles if role not in (SPLIT, BOX)):
        if role.name not in table.roles:
            frame[role.name] = ""
            continue
        places, words = table.distinct(table.roles[role.name])
        if role.kind == "image":
            places, words, faults = _references(places, words, bases, lists)
            blame(faults, places)
        blame(np.array([_fault(role, word) for word in words], dtype=object), places)
        text = pd.array(words if role.kind == "image" else plain(words), "str")
        if role.repeats:
            text = pd.Categorical.from_codes(*pd.factorize(text))
        frame[role.name] = text.take(places)
    if "image" in frame and any(map(has_clip_suffix, table.distinct(table.roles["image"])[1])):
        frame["image"] = pd.array(_with_frames(table, frame["image"]), "str")
    if "box0" in table.roles:
        references, faults = crop_rows(table, frame["image"].to_numpy(), dataset, lists)
        frame["image"] = pd.array(references, "str")
        blame(faults)
    elif BOX in roles and "box" not in dataset.columns:
        _refuse_unread_boxes(table)
    if lists.keeps_columns:
        extras = table.extras()
        frame["columns"] = extras.to_dict("records") or [{}] * len(frame)
    _check_comments(table, bases.categories[0], lists)
    _check_code_page(table, frame, [role.name for role in roles if role.kind == "text"], lists)
    return lists.reject(frame, bad, causes[bad])


def _with_frames(table: Table, paths: pd.Series) -> list[str]:
    """A clip's row names one frame of it, if the list has their numbers."""
    titles = {name_key(table.title(column)): column for column in range(table.width)}
    if not (columns := [titles[key] for key in FRAME_NAMES if key in titles]):
        return list(paths)
    numbers = (text.removesuffix(".0") for text in table.texts(columns[0]))
    return [
        frame_reference(path, int(number)) if has_clip_suffix(path) and number.isdecimal() else path
        for path, number in zip(paths, numbers, strict=True)
    ]


def _refuse_unread_boxes(table: Table) -> None:
    free = [column for column in range(table.width) if column not in table.roles.values()]
    if columns := like_boxes(table, free):
        numbers = [column + 1 for column in columns]
        raise UserError(
            f"{table.file} seems to have boxes, in {', '.join(map(table.title, columns))}. If so, "
            f"set `columns: {{box: {numbers if len(numbers) > 1 else numbers[0]}}}`, in the order "
            "left, top and then right, bottom or width, height. If not, set `columns: {box: null}`."
        )


def _check_comments(table: Table, base: str, lists: Lists) -> None:
    """A row that starts with `# ` and names an image is a comment only if it cannot be data."""
    cause = "it may be a comment or data: delete the row, or the space after its #"
    if table.numbered:
        lists.cautions.append(
            f"{table.file}: {table.numbered:,} rows start with # and a number, and are read as "
            "data. If they are comments, delete them."
        )
    for row, first in table.commented:
        if not has_image_suffix(first) or os.path.exists(resolve_paths([first], base)[0]):
            lists.problems.append(Problem(table.file, row, cause))


def _check_code_page(table: Table, frame: pd.DataFrame, labels: list[str], lists: Lists) -> None:
    """A wrong guess would garble every name in the answers. In a path, it finds no file."""
    paths = (table.distinct(column)[1] for column in table.image_columns)
    if table.file not in lists.code_pages or not all(p.isascii() for own in paths for p in own):
        return
    names, guess = (
        {name for role in labels for name in frame[role].unique()},
        lists.code_pages[table.file],
    )
    if name := garbled(sorted(names), guess):
        row = frame["row"][(frame[labels] == name).any(axis=1)].iloc[0]
        raise UserError(
            f"{table.file}, row {row}: the list is not UTF-8, and as {guess} it has '{name}'. If "
            f"that is right, set `encoding: {guess}`. If not, save the list as CSV UTF-8 or xlsx."
        )


def _references(
    places: np.ndarray, words: list[str], bases: pd.Categorical, lists: Lists
) -> tuple[np.ndarray, list[str], np.ndarray]:
    """Each row's place among the paths that its word and its base give, and each path's fault."""
    paths: list[str] = []
    stems, faults, places = Stems(), [], places.copy()
    for number, base in enumerate(bases.categories):
        own = words
        if len(bases.categories) > 1:
            among, used = pd.factorize(places[rows := bases.codes == number])
            places[rows], own = among + len(paths), [words[word] for word in used]
        for path in resolve_paths(own, base):
            files = stems.files(path)
            paths.append(files[0] if files else path)
            faults.append(f"{' and '.join(files)} both fit: add the suffix" * (len(files) > 1))
    lists.watched += stems.listed
    return places, paths, np.array(faults, dtype=object)


def _fault(role: Role, word: str) -> str:
    if not word and role.required and not role.may_be_empty:
        return f"{role.name} is empty: fill it in, or remove the row"
    if _CONTROL.search(word) and not (role.kind == "image" and os.path.isfile(source_file(word))):
        return f"{role.name} holds a line break or a NUL: remove it, and check the row's quotes"
    return ""
