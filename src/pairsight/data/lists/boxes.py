"""The box that a list's row gives in its image. docs/lists.md has the forms."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress

import numpy as np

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
_ONE_CELL = re.compile(f"{_AFFIX}(?<!face)(?:es)?|{_AFFIX}?({'|'.join(_ORDERS)})")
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
_KEY = re.compile(r"""([A-Za-z]\w*)["']?\s*[:=]""")
_NO_BOX = {"", "nan", "none", "null", "na"}


def _bare(title: str) -> str:
    return re.sub(f"^{_AFFIX}|(?:{_AFFIX}|px)$", "", name_key(title))


def _keyed_form(cell: str) -> tuple[list[str], str | None]:
    """The names and the order of a box written as `{"x": 4, "y": 2, "w": 32, "h": 36}`."""
    keys = set(map(_bare, _KEY.findall(cell)))
    return next((form for form in _FOUR_COLUMNS if keys and keys >= set(form[0])), ([], None))


def _numbers(cell: str, count: int) -> list[float]:
    """NaN for an absent box, and infinity for a faulty one."""
    found = _NUMBER.findall(cell.replace(",", ".") if count == 1 else cell)
    if keys := [_bare(key) for key in _KEY.findall(cell)]:
        names = _keyed_form(cell)[0] if len(keys) == len(found) else []
        found = [found[keys.index(name)] for name in names]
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
    numbered = [c for c in free if re.fullmatch(rf"{_AFFIX}[0-4]", name_key(table.title(c)))]
    if len(numbered) == 4:
        return {f"box{n}": column for n, column in enumerate(sorted(numbered, key=table.title))}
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
        keyed = (_keyed_form(cell)[1] for cell in table.samples[columns[0]])
        return next(filter(None, keyed), _ORDERS.get(match[1]) if match else None)
    names = [_bare(table.title(column)) for column in columns]
    return next((order for known, order in _FOUR_COLUMNS if known == names), None)


def _sample(numbers: np.ndarray, paths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Some boxes, and the width and height of their images."""
    rows = []
    for row in range(0, len(numbers), len(numbers) // JUDGED_ROWS + 1):
        with suppress(UserError):  # The row is reported when the images are read.
            rows.append([*numbers[row], *images.upright_size(paths[row])])
    found = np.array(rows, float).reshape(-1, 6)
    return found[:, :4], found[:, 4:]


def _fitting_order(
    file: str, boxes: np.ndarray, sizes: np.ndarray | None, named: str | None
) -> str:
    """The `named` order if most boxes then lie in their images, or else the one under which
    clearly more do. Fractions have no `sizes`."""
    if not boxes[:, :2].any():
        return named or "xywh"

    def fit(order: str, slack: float = 0.02) -> float:
        corners = _corners(boxes, order) / np.tile(np.ones((1, 2)) if sizes is None else sizes, 2)
        inside = (corners[:, :2] > -0.1) & (corners[:, 2:] < 1 + slack)
        return float((inside & (corners[:, 2:] > corners[:, :2])).all(axis=1).mean())

    order = named or max(("xyxy", "xywh"), key=fit)
    clear = fit(order, 0.1) >= 0.5 and (named or abs(fit("xyxy") - fit("xywh")) > 0.05)
    # Fractions are as often around a centre, as YOLO writes them.
    if clear and not (sizes is None and order == "xywh" and fit("cxcywh") >= fit("xywh")):
        return order
    raise UserError(
        f"{file}: a box such as {', '.join(f'{n:g}' for n in boxes[0])} is ambiguous, or does not "
        "fit its image. Set `box_format` to xyxy (left, top, right, bottom), xywh (left, top, "
        "width, height) or cxcywh (centre, width, height). `columns: {box: null}` ignores boxes."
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
    if order is None:
        boxes, sizes = _sample(numbers[usable], paths[usable])
        extents = boxes[:, 2:], boxes[:, 2:] - boxes[:, :2]
        if boxes[:, :2].any() and any(np.array_equal(extent, sizes) for extent in extents):
            note = f"{table.file}: the images have the size of their boxes, and are not cropped."
            return list(paths), np.full(len(paths), "", dtype=object), note
        named = _named_order(table, columns)
        order = _fitting_order(table.file, boxes, None if fractions else sizes, named)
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


def has_box_names(table: Table) -> bool:
    """Whether a column of numbers is named for a box, as `bbox_a` or `x1_left` is."""
    named = re.compile("bbox|boundingbox|^box.?$|xmin|^x1.").search
    columns = (c for c in range(table.width) if named(name_key(table.title(c))))
    return any(_holds(table, c, 1) and not all(map(is_yes_no, table.samples[c])) for c in columns)


def has_boxes(table: Table, given: Mapping[str, object]) -> bool:
    if "box" in given:
        return given["box"] is not None
    return has_box_names(table) or bool(box_columns(table, {}, range(table.width)))
