"""MegaDetector's results: its JSON, its CSV, and the CSVs that have a row for each of its boxes."""

import ast
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from pairsight.data.lists.table import name_key
from pairsight.data.lists.tools.rows import (
    BOX,
    EMPTY,
    FAILED,
    Row,
    boxed,
    frame_of,
    kind_of,
    scalars,
)

CATEGORIES = {"0": "empty", "1": "animal", "2": "person", "3": "vehicle"}
_NUMBERED = ("bbox1", "bbox2", "bbox3", "bbox4")
_FILES = ("filepath", "imagepath", "file", "path", "image", "relativepath", "filename")


def kind_on_a_card(name: str) -> str:
    """A ranger's car is never what a camera trap was set for."""
    return EMPTY if name == "vehicle" else kind_of(name)


def _rows(entry: Row, categories: Mapping[str, str]) -> Iterator[Row]:
    own = {"image": entry["file"]} | scalars(
        entry, "file", "failure", "detections", "max_detection_conf"
    )
    if entry.get("failure") or entry.get("detections") is None:
        yield own | {"kind": FAILED, "cause": entry.get("failure") or "no result"}
        return
    yield own | {"kind": EMPTY}
    for found in entry["detections"]:
        name = categories.get(category := str(found["category"]), category)
        facts = {"kind": kind_on_a_card(name), "confidence": found["conf"]}
        facts["frame"] = found.get("frame_number", found.get("frame"))
        yield own | facts | boxed(found["bbox"])


def from_json(content: Mapping[str, Any]) -> pd.DataFrame:
    categories = content.get("detection_categories") or CATEGORIES
    return frame_of(row for entry in content["images"] for row in _rows(entry, categories))


def _detection(found: Any) -> Row:
    """As a list, its corners come as top, left, bottom, right."""
    if isinstance(found, dict):
        return found
    top, left, bottom, right, confidence, *category = found
    box = [left, top, right - left, bottom - top]
    return {"bbox": box, "conf": confidence, "category": int(category[0]) if category else 1}


def _a_row_an_image(rows: pd.DataFrame, image: str, detections: str) -> pd.DataFrame:
    found, lines = [], []
    for line, file, cell in rows[[image, detections]].itertuples():
        try:
            entry = {"file": file, "detections": [*map(_detection, ast.literal_eval(cell))]}
            own = list(_rows(entry, CATEGORIES))
        except (SyntaxError, ValueError, TypeError, KeyError, MemoryError, RecursionError):
            own = list(_rows({"file": file, "failure": cell[:80]}, CATEGORIES))
        found += own
        lines += [line] * len(own)
    return frame_of(found).set_axis(lines)


def from_csv(rows: pd.DataFrame) -> pd.DataFrame | None:
    """None for a list of another kind."""
    titles = {name_key(title): title for title in rows}
    if not (image := next((titles[key] for key in _FILES if key in titles), None)):
        return None
    if {"detections", "maxconfidence"} <= titles.keys():
        return _a_row_an_image(rows, image, titles["detections"])
    keys = next((own for own in (_NUMBERED, [*map(name_key, BOX)]) if {*own} <= titles.keys()), ())
    if not (keys and {"category", "conf"} <= titles.keys()):
        return None
    names = rows[titles["category"]].str.removesuffix(".0").replace(CATEGORIES | {"": "empty"})
    if not names.isin(CATEGORIES.values()).all():
        return None
    renamed = dict(zip((titles[key] for key in keys), BOX, strict=True))
    renamed |= {image: "image", titles["conf"]: "confidence"}
    if frame := titles.get("framenumber") or titles.get("frame"):
        renamed[frame] = "frame"
    spare = [titles[key] for key in (*_FILES, "frame", "category") if key in titles]
    rows = rows.drop(columns=[title for title in spare if title not in renamed])
    return rows.rename(columns=renamed).assign(kind=names.map(kind_on_a_card))
