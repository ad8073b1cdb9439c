"""The box that a list's row gives in its image. docs/lists.md has the forms."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from pairsight.data import images
from pairsight.data.lists.columns import Role, given_column
from pairsight.data.lists.table import Table, name_key
from pairsight.data.lists.yesno import is_yes_no
from pairsight.errors import UserError, some

BOX = Role("box", ("bbox", "bounding_box"), "box", required=False)
JUDGED_ROWS = 64

_AFFIX = "(?:boundingbox|bbox|box|bb|crop|roi|rect|face)"
_ORDERS = {
    **dict.fromkeys(("xyxy", "ltrb", "x1y1x2y2"), "xyxy"),
    **dict.fromkeys(("xywh", "ltwh", "tlwh"), "xywh"),
    "cxcywh": "cxcywh",
}
_ONE_CELL = re.compile(f"{_AFFIX}(?<!face)|{_AFFIX}?({'|'.join(_ORDERS)})")
_STARTS = (
    *("x0 y0", "x1 y1", "xmin ymin", "minx miny", "left top", "xtl ytl", "xleft ytop"),
    *("xstart ystart", "startx starty", "x y"),
)
_ENDS = (
    *("x2 y2", "x1 y1", "xmax ymax", "maxx maxy", "right bottom", "xbr ybr", "xright ybottom"),
    *("xend yend", "endx endy"),
)
_CENTRES = ("cx cy", "xc yc", "xcenter ycenter", "centerx centery", "xcentre ycentre")
_SIZES = ("w h", "width height")
# Corners come first: beside them, `width` and `height` are those of the whole image.
_FOUR_COLUMNS = [
    (f"{first} {second}".split(), order)
    for firsts, seconds, order in (
        (_STARTS, _ENDS, "xyxy"),
        (_CENTRES, _SIZES, "cxcywh"),
        (_STARTS, _SIZES, "xywh"),
    )
    for first in firsts
    for second in seconds
    if first != second
]
_NUMBER = re.compile(r"(?<![\w.])-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_NO_BOX = {"", "nan", "none", "null", "na"}


def _bare(title: str) -> str:
    return re.sub(f"^{_AFFIX}|{_AFFIX}$", "", name_key(title))


def _numbers(cell: str, count: int) -> list[float]:
    """NaN for an absent box, and infinity for a faulty one."""
    found = _NUMBER.findall(cell.replace(",", ".") if count == 1 else cell)
    if len(found) == count:
        return list(map(float, found))
    return [np.nan if name_key(cell) in _NO_BOX else np.inf] * count


def _holds(table: Table, column: int, count: int) -> bool:
    cells = [cell for cell in table.samples[column] if name_key(cell) not in _NO_BOX]
    return 2 * sum(len(_NUMBER.findall(cell)) >= count for cell in cells) > len(cells)


def box_columns(table: Table, given: Mapping[str, object], free: Collection[int]) -> dict[str, int]:
    """`box0` for a box in one cell, or `box0` to `box3`."""
    if "box" in given:
        named = given["box"]
        named = [] if named is None else named if isinstance(named, list) else [named]
        if len(named) not in (0, 1, 4):
            raise UserError(f"{table.file}: `columns` must give box one column, or a list of four.")
        return {f"box{n}": given_column(table, "box", name) for n, name in enumerate(named)}
    # `bbox_width` wins over a `width`, which is then the image's.
    ordered = sorted(free, key=lambda column: len(name_key(table.title(column))))
    bare = {_bare(table.title(column)): column for column in ordered}
    for names, _ in _FOUR_COLUMNS:
        columns = [bare[name] for name in names if name in bare]
        cells = (cell for column in columns for cell in table.samples[column])
        numeric = len(columns) == 4 and all(_holds(table, column, 1) for column in columns)
        if numeric and not all(map(is_yes_no, cells)):
            return {f"box{n}": column for n, column in enumerate(columns)}
    named = [c for c in free if _ONE_CELL.fullmatch(name_key(table.title(c)))]
    named = [column for column in named if _holds(table, column, 4)]
    if len(named) > 1:
        raise UserError(
            f"{table.file}: {some([table.title(c) for c in named])} all hold boxes. Choose one, "
            f"as in `columns: {{box: {named[0] + 1}}}`."
        )
    return {"box0": named[0]} if named else {}


def _corners(numbers: np.ndarray, order: str) -> np.ndarray:
    first, second = numbers[:, :2], numbers[:, 2:]
    if order == "cxcywh":
        first = first - second / 2
    return np.hstack([first, second if order == "xyxy" else first + second])


def _named_order(table: Table, columns: list[int]) -> str | None:
    if len(columns) == 1:
        match = _ONE_CELL.fullmatch(name_key(table.title(columns[0])))
        return _ORDERS.get(match[1]) if match else None
    names = [_bare(table.title(column)) for column in columns]
    return next((order for known, order in _FOUR_COLUMNS if known == names), None)


def _fitting_order(file: str, numbers: np.ndarray, paths: np.ndarray, fractions: bool) -> str:
    """Corners or origin and size: the one under which clearly more boxes lie in their images."""
    fits = []
    for row in range(0, len(numbers), len(numbers) // JUDGED_ROWS + 1):
        with suppress(UserError):  # The row is reported when the images are read.
            size = np.array((1, 1) if fractions else images.upright_size(paths[row]))
            boxes = np.vstack([_corners(numbers[[row]], order) for order in ("xyxy", "xywh")])
            fits.append(((boxes[:, 2:] > boxes[:, :2]) & (boxes[:, 2:] <= 1.02 * size)).all(axis=1))
    if not fits or not numbers[:, :2].any():
        return "xywh"
    corners, sized = np.mean(fits, axis=0)
    # Fractions are as often around a centre, as YOLO writes them.
    centred = fractions and corners < sized and (_corners(numbers, "cxcywh") > -0.02).all()
    if abs(corners - sized) > 0.05 and max(corners, sized) > 0.5 and not centred:
        return "xyxy" if corners > sized else "xywh"
    raise UserError(
        f"{file}: a box such as {', '.join(f'{n:g}' for n in numbers[0])} is ambiguous. Set "
        "`box_format` to xyxy (left, top, right, bottom), xywh (left, top, width, height) or "
        "cxcywh (centre, width, height). `columns: {box: null}` ignores the boxes."
    )


def crop_rows(
    table: Table, paths: np.ndarray, order: str | None
) -> tuple[list[str], np.ndarray, str]:
    """Each row's reference to its box, why a row's box is of no use, and a note on the reading."""
    columns = [table.roles[f"box{n}"] for n in range(4) if f"box{n}" in table.roles]
    parts = []
    for places, words in map(table.distinct, columns):
        parts.append(np.array([_numbers(word, 4 // len(columns)) for word in words])[places])
    numbers = np.hstack(parts)
    absent, usable = np.isnan(numbers).all(axis=1), np.isfinite(numbers).all(axis=1)
    numbers[~usable] = 0
    fractions = bool(numbers.max() < 1.5)
    order = order or _named_order(table, columns)
    order = order or _fitting_order(table.file, numbers[usable], paths[usable], fractions)
    corners = _corners(numbers, order)
    corners = corners if fractions else np.floor(corners + 0.5)
    causes = np.full(len(paths), "", dtype=object)
    empty = (corners[:, 2:] <= corners[:, :2]).any(axis=1)
    causes[empty] = f"read as {order}, the box has no area: correct it, or set `box_format`"
    causes[~usable] = "the box is not four numbers: correct it, or empty it for the whole image"
    causes[absent] = ""
    references = [
        path if whole else images.box_reference(path, box, fractions)
        for path, box, whole in zip(paths, corners.tolist(), absent | ~usable | empty, strict=True)
    ]
    titles = ", ".join(map(table.title, columns))
    note = f"{table.file}: images are cropped to the boxes in {titles}, read as {order}"
    note += " in fractions of the image" * fractions
    whole = f"; {absent.sum():,} rows without a box give the whole image" * bool(absent.any())
    return references, causes, f"{note}{whole}."


def has_boxes(table: Table, given: Mapping[str, object]) -> bool:
    """Whether any column is named for a box, as `bbox_a` or `x1_left` is in a list of pairs."""
    if "box" in given:
        return given["box"] is not None
    names = pd.Index([name_key(name) for name in table.names or ()], dtype=object)
    boxed = names.str.contains("bbox|boundingbox|^box|xmin|^x1.").any()
    return bool(boxed or box_columns(table, {}, range(table.width)))
