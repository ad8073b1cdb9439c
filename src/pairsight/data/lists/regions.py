"""Cells of JSON, as labelling tools write them, become plain columns and a row for each region."""

import ast
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from pairsight.data.lists.boxes import bare, keyed_form, size_axis
from pairsight.data.lists.table import Table, clean, name_key

Region = dict[str, Any]
BOX = ""
"""The key of a region's box, among those of its other cells."""


def _objects(cell: str) -> list[Region] | None:
    """pandas writes them as Python does."""
    for parse in (json.loads, ast.literal_eval) if cell.startswith(("[", "{")) else ():
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            found = value if isinstance(value := parse(cell), list) else [value]
            if all(isinstance(one, dict) for one in found):
                return [{str(key): value for key, value in one.items()} for one in found]
    return None


def _text(value: object) -> str:
    """VIA's ticked boxes are keys, and Label Studio's labels a list."""
    if isinstance(value, dict):
        value = [key for key, ticked in value.items() if ticked]
    if isinstance(value, list):
        return " ".join(map(str, value))
    return "" if value is None else clean(str(value))


def _around(points: Any) -> str:
    points = [(point["x"], point["y"]) if isinstance(point, dict) else point for point in points]
    (x1, y1), (x2, y2) = np.min(points, axis=0), np.max(points, axis=0)
    return f"x={x1} y={y1} w={x2 - x1} h={y2 - y1}"


def _box(region: Region) -> str:
    """A polygon or an ellipse gives the upright box around it."""
    values = {bare(key): value for key, value in region.items()}
    inner = {key: value for key, value in values.items() if isinstance(value, dict)}
    values |= {key + bare(str(k)): v for key, own in inner.items() for k, v in own.items()}
    if values.get("rotation"):
        return "a turned box"
    if names := keyed_form(values)[0]:
        return " ".join(f"{name}={values[name]}" for name in names)
    with suppress(KeyError, ValueError, TypeError):
        if "cx" in values:
            reach = np.array([values.get(key) or values["r"] for key in ("rx", "ry")])
            return _around(np.outer([-1, 1], reach) + np.array([values["cx"], values["cy"]]))
        if "allpointsx" in values:
            return _around(zip(values["allpointsx"], values["allpointsy"], strict=True))
        return _around(values["points"])
    nested = (_box({str(k): v for k, v in own.items()}) for own in inner.values())
    return next(filter(None, nested), "" if "" in inner else _text(region.get("bbox")))


def _cells(region: Region, label: str) -> dict[str, str]:
    region = region | own if isinstance(own := region.get("value"), dict) else region
    found = {key: _text(value) for key, value in region.items() if size_axis(key) is not None}
    names = [v for key, v in region.items() if key.endswith(("labels", "label")) or key == label]
    found |= {label: _text(names[0])} if names and label else {}
    return found | {BOX: _box(region) or "a shape that is no box" * bool(region)}


def _with_regions(table: Table, column: int, label: str) -> Table:
    places, words = table.distinct(column)
    # A cell that is not JSON stays, and is reported as no box.
    parsed = [(word, _objects(word)) for word in words]
    each = [[{BOX: w}] if o is None else [_cells(r, label) for r in o or [{}]] for w, o in parsed]
    regions = [region for place in places for region in each[place]]
    rows = np.arange(len(places)).repeat([len(each[place]) for place in places])
    titles = {name_key(table.title(c)): c for c in range(table.width)}
    columns: dict[int | str, np.ndarray] = {}
    for key in dict.fromkeys(key for own in each for region in own for key in region):
        texts = np.array([region.get(key, "") for region in regions], object)
        if titles.get(name_key(key), column) == column:
            columns[key or "bbox"] = texts
    # The column gives its name to the labels if it has such, and else to the boxes.
    named = label if label in columns else "bbox"
    columns[column] = columns[named]
    if named == "bbox" or titles.get(name_key(label)) == column:
        del columns[named]
    return table.edited(columns, rows)


def _with_attributes(table: Table, column: int, given: Mapping[str, object]) -> Table:
    places, words = table.distinct(column)
    each = [(_objects(word) or [{}])[0] for word in words]
    keys = dict.fromkeys(key for values in each for key in values)
    texts = {k: np.array([_text(values.get(k)) for values in each], object)[places] for k in keys}
    titles, named = ({name_key(str(n)) for n in own} for own in (table.names or (), given.values()))
    wanted = "attribute" in name_key(table.title(column))
    added: dict[int | str, np.ndarray] = {
        key: own
        for key, own in texts.items()
        if name_key(key) not in titles and (wanted or name_key(key) in named)
    }
    alone = [*texts.values()] if len(texts) == 1 else [np.full(len(places), "", object)]
    return table.edited(added | {column: alone[0]})


def holds_json(table: Table, column: int) -> bool:
    cells = table.samples[column][:50]
    return 2 * sum(_objects(cell) is not None for cell in cells) > len(cells)


def without_json(table: Table, label: str, given: Mapping[str, object]) -> Table:
    """`label` is the title for what regions are labelled with, or "" if that is not wanted."""
    boxed = False
    for column in [c for c in range(table.width) if table.names and holds_json(table, c)]:
        regions = (one for cell in table.samples[column][:50] for one in _objects(cell) or ())
        if not any(map(_box, regions)):
            table = _with_attributes(table, column, given)
        elif not boxed:
            table, boxed = _with_regions(table, column, label), True
    return table
