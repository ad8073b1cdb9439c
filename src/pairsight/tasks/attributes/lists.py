"""Reads the original four-field list, or a table with a column per attribute."""

import os
import re
import sys
from dataclasses import replace

import pandas as pd

from pairsight.data.lists import (
    BOX,
    IMAGE,
    SPLIT,
    Lists,
    Role,
    Table,
    add_rows,
    below_header,
    open_table,
    role_frame,
)
from pairsight.errors import UserError
from pairsight.tasks.attributes.columns import read_columns
from pairsight.tasks.attributes.settings import AttributesDataset
from pairsight.tasks.labelled.names import (
    CLASS_COLUMNS,
    NameFile,
    is_index,
    name_classes,
    read_names,
)

IDENTIFIER_COLUMNS = (
    *("identity", "product", "product_id", "item", "item_id", "person_id", "pid", "sku"),
    *("subject_id", "group_id"),
)
ROLES = (
    IMAGE,
    Role("label", CLASS_COLUMNS, required=False),
    Role("identifier", IDENTIFIER_COLUMNS, required=False, vague_names=("id",)),
    Role("attributes", ("attrs", "attribute_ids", "tags", "labels"), required=False),
)
_MARKS = re.compile(r"[,;|]")


def _open(path: str, dataset: AttributesDataset, lists: Lists) -> Table:
    if os.path.isdir(path):
        raise UserError(f"{path} is a folder, which cannot give attributes. Give a list.")
    table = below_header(open_table(path, dataset, lists), ROLES, dataset)
    if table.names is None and table.width == 3 and table.lengths.max() == 4:
        # Spreadsheets drop the empty last field of a row without attributes.
        table = replace(table, width=4)
    if table.names is None and not dataset.columns and not _has_four_fields(table):
        raise UserError(
            f"{table.file} has no header, and is not a list of the four fields `path,class,"
            "identifier,attributes`. Add a header that names the columns, or set `columns`."
        )
    return table


def _has_four_fields(table: Table) -> bool:
    flags = [set(cells) <= {"0", "1", "-1"} for cells in table.samples]
    first = int(table.is_row_number(0))
    return table.width >= 4 and not any(table.samples[first + 4 :]) and not all(flags[first + 2 :])


def split_tags(cells: pd.Series) -> list[tuple[str, ...]]:
    """Each cell's attributes. Spaces part them unless some cell uses a comma, `;` or `|`."""
    codes, distinct = pd.factorize(cells)
    marked = any(_MARKS.search(cell) for cell in distinct)

    def tags(cell: str) -> tuple[str, ...]:
        if cell.startswith("[") and cell.endswith("]"):  # A Python list, as pandas writes it.
            cell = re.sub(r"""(^|(?<=[\s,]))['"]|['"](?=[\s,]|$)""", "", cell[1:-1])
        words = _MARKS.sub(" ", cell).split()
        if marked and not all(map(is_index, words)):
            words = [word.strip() for word in _MARKS.split(cell) if word.strip()]
        # Interned, so that a million mentions of ten thousand names stay small.
        return tuple(dict.fromkeys(map(sys.intern, words)))

    parsed = [tags(cell) for cell in distinct]
    return [parsed[code] for code in codes]


def _read_tags(frame: pd.DataFrame, names: NameFile | None, lists: Lists) -> pd.DataFrame:
    rows = split_tags(frame["attributes"])
    used, causes = {tag for tags in rows for tag in tags}, {}
    if names:
        found = names.lookup(used)
        causes = {tag: names.lacks("attribute", tag) for tag in used - found.keys()}
    elif 2 * len(words := [tag for tag in used if not is_index(tag)]) < len(used):
        cause = "is not an index from 0, as the other attributes are: correct it"
        causes = {word: f"attribute '{word}' {cause}" for word in words}
    faults = pd.Series([next((causes[tag] for tag in tags if tag in causes), "") for tags in rows])
    if names:
        rows = [tuple(dict.fromkeys(found.get(tag, tag) for tag in tags)) for tags in rows]
    frame = frame.assign(attributes=pd.Series(rows, dtype=object))
    return lists.reject(frame, faults != "", faults[faults != ""])


def read_lists(dataset: AttributesDataset) -> Lists:
    """Frames have `file`, `row`, `image`, `label`, `identifier` and `attributes`.

    The last is a tuple of names; the two before are "" if absent. `meta` has `classes` and
    `attributes` if a name file or a table's header declares them.
    """
    lists = Lists()
    classes = read_names(dataset.class_names, lists, dataset.encoding, dataset.label_offset)
    attributes = read_names(dataset.attribute_names, lists, dataset.encoding)
    lists.meta["classes"] = classes.names if classes else []
    lists.meta["attributes"] = attributes.names if attributes else []
    flags = dataset.attribute_columns
    for split, path in dataset.sources().items():
        table = _open(os.path.expanduser(path), dataset, lists)
        # Without a header, the four fields have their places, whatever they hold.
        general = (SPLIT, BOX) if table.names or dataset.columns else ()
        frame = role_frame(table, (*ROLES, *general), dataset, lists, split)
        if "attributes" in table.roles:
            frame = _read_tags(frame, attributes, lists)
        else:
            # Train comes first, and settles which columns the other tables must have.
            frame, flags = read_columns(table, frame, flags, dataset, lists)
            lists.meta["attributes"] = list(dict.fromkeys([*lists.meta["attributes"], *flags]))
        if "label" in table.roles:
            frame = lists.reject(frame, frame["label"] == "", "the class is empty: fill it in")
            frame = name_classes(frame, classes, lists)
        # The original script ignores this field, so a list may hold one filler throughout.
        if not dataset.use_identifiers or (split == "train" and _is_filler(frame)):
            dataset = dataset.model_copy(update={"use_identifiers": False})
            frame["identifier"] = ""
        add_rows(lists, split, frame, dataset.sources())
    return lists


def _is_filler(frame: pd.DataFrame) -> bool:
    values = frame["identifier"].unique()
    return len(frame) > 1 and len(values) == 1 and bool(values[0])
