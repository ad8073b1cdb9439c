"""Reads the original four-field list, or a table with a column per attribute."""

import os
import re
import sys
from dataclasses import replace

import pandas as pd

from pairsight.data.headers import Body
from pairsight.data.labelled.names import (
    CLASS_COLUMNS,
    NameFile,
    is_index,
    name_classes,
    read_names,
)
from pairsight.data.lists import Lists
from pairsight.data.tables import IMAGE_NAMES, Role, Table, body_of, read_grid, table_of
from pairsight.errors import UserError
from pairsight.tasks.attributes.columns import read_columns
from pairsight.tasks.attributes.settings import AttributesDataset

IDENTIFIER_COLUMNS = (
    *("identity", "product", "product_id", "item", "item_id", "person_id", "pid", "sku"),
    *("subject_id", "group_id"),
)
ROLES = (
    Role("image", IMAGE_NAMES, "image"),
    Role("label", CLASS_COLUMNS, required=False),
    Role("identifier", IDENTIFIER_COLUMNS, required=False, vague_names=("id",)),
    Role("attributes", ("attrs", "attribute_ids", "tags", "labels"), required=False),
)
_MARKS = re.compile(r"[,;|]")


def _body(path: str, dataset: AttributesDataset) -> Body:
    if os.path.isdir(path):
        raise UserError(f"{path} is a folder, which cannot give attributes. Give a list.")
    body = body_of(read_grid(path, dataset), ROLES, dataset, 2)
    if body.names is None and body.width == 3 and body.grid.lengths[body.rows].max() == 4:
        # Spreadsheets drop the empty last field of a row without attributes.
        return replace(body, width=4)
    return body


def _refuse_unnamed_columns(body: Body) -> None:
    """Only the four-field list can do without a header."""
    flags = [set(cells) <= {"0", "1", "-1"} for cells in body.samples]
    first = int(body.is_row_number(0))
    if sum(map(bool, body.samples[first + 4 :])) or body.width < 4 or all(flags[first + 2 :]):
        raise UserError(
            f"{body.grid.file} has no header, and is not a list of the four fields `path,class,"
            "identifier,attributes`. Add a header that names the columns, or set `columns`."
        )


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


def _reject_tags(table: Table, causes: dict[str, str]) -> None:
    rows = table.frame["attributes"]
    found = [next((causes[tag] for tag in tags if tag in causes), "") for tags in rows]
    table.reject(pd.Series(found) != "", [cause for cause in found if cause])


def _read_tags(table: Table, names: NameFile | None) -> None:
    table.frame["attributes"] = pd.Series(split_tags(table.frame["attributes"]), dtype=object)
    used = {tag for tags in table.frame["attributes"] for tag in tags}
    if names:
        found = names.lookup(used)
        _reject_tags(table, {tag: names.lacks("attribute", tag) for tag in used - found.keys()})
        named = [tuple(dict.fromkeys(map(found.get, tags))) for tags in table.frame["attributes"]]
        table.frame["attributes"] = pd.Series(named, dtype=object)
    elif 2 * len(words := [tag for tag in used if not is_index(tag)]) < len(used):
        cause = "is not an index from 0, as the other attributes are: correct it"
        _reject_tags(table, {word: f"attribute '{word}' {cause}" for word in words})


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
        body = _body(os.path.expanduser(path), dataset)
        if body.names is None and not dataset.columns:
            _refuse_unnamed_columns(body)
        table = table_of(body, ROLES, dataset)
        if "attributes" in table.columns:
            _read_tags(table, attributes)
        else:
            # Train comes first, and settles which columns the other tables must have.
            flags = read_columns(table, flags, dataset)
            lists.meta["attributes"] = list(dict.fromkeys([*lists.meta["attributes"], *flags]))
        if "label" in table.columns:
            table.reject(table.frame["label"] == "", "the class is empty: fill it in")
            name_classes(table, classes)
        # The original script ignores this field, so a list may hold one filler throughout.
        if not dataset.use_identifiers or (split == "train" and _is_filler(table)):
            dataset = dataset.model_copy(update={"use_identifiers": False})
            table.frame["identifier"] = ""
        table.report_to(lists)
        lists.frames[split] = table.frame
    return lists


def _is_filler(table: Table) -> bool:
    values = table.frame["identifier"].unique()
    return len(table.frame) > 1 and len(values) == 1 and bool(values[0])
