"""The columns that hold a list's boxes, and their numbers. docs/lists.md has the forms."""

import re
from collections.abc import Collection, Iterable, Mapping

import numpy as np

from pairsight.data.lists.columns import Role, given_column
from pairsight.data.lists.table import Table, name_key
from pairsight.data.lists.yesno import is_yes_no
from pairsight.errors import UserError, some

BOX = Role("box", ("bbox", "bounding_box"), "box", required=False)

_AFFIX = "(?:boundingbox|bbox|box|bb|crop|roi|rect|face)"
_ORDERS = {
    **dict.fromkeys(("xyxy", "ltrb", "x1y1x2y2"), "xyxy"),
    **dict.fromkeys(("xywh", "ltwh", "tlwh"), "xywh"),
    "cxcywh": "cxcywh",
}
_ONE_CELL = re.compile(f"{_AFFIX}(?<!face)(?:es)?|{_AFFIX}?({'|'.join(_ORDERS)})")


def _both_ways(*corners: str) -> list[str]:
    return [form.format(corner) for corner in corners for form in ("{0}x {0}y", "x{0} y{0}")]


_STARTS = (
    *_both_ways("topleft", "upperleft", "lefttop", "tl", "ul", "origin", "begin"),
    *("leftx topy", "xpos ypos", "posx posy", "bx by"),
    *("x0 y0", "x1 y1", "xmin ymin", "minx miny", "left top", "xtl ytl", "xleft ytop"),
    *("xstart ystart", "startx starty", "mincol minrow", "colmin rowmin", "minc minr", "x y"),
)
_ENDS = (
    *_both_ways("bottomright", "lowerright", "rightbottom", "botright", "br", "lr"),
    "rightx bottomy",
    *("x2 y2", "x1 y1", "xmax ymax", "maxx maxy", "right bottom", "xbr ybr", "xright ybottom"),
    *("xend yend", "endx endy", "maxcol maxrow", "colmax rowmax", "maxc maxr"),
)
_CENTRES = ("cx cy", "xc yc", *_both_ways("center", "centre", "mid"))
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
_WHOLE = "(?:original|orig|source|image|img|im|frame|photo|size|exif|meta|data|pixel|px)+"
_IMAGE_SIZE = re.compile(f"{_WHOLE}(w|h|width|height)(?:px)?|(w|h|width|height){_WHOLE}")
_FOUR_NUMBERS = re.compile(r"[\[(]*\s*(?:-?[\d.]+%?[\s,;\[\]()]+){3}-?[\d.]+%?\s*[\])]*")
_COORDINATE = re.compile(r"(?:^|[\W_\d])(?:[xy]|left|top|right|bottom|row|col)(?:$|[\W_\d])", re.I)
_NO_BOX = {"", "nan", "none", "null", "na"}


def bare(title: str) -> str:
    return re.sub(f"^{_AFFIX}|(?:{_AFFIX}|px|pixels?|pct|percent|norm|rel)$", "", name_key(title))


def keyed_form(keys: Iterable[str]) -> tuple[list[str], str | None]:
    """The names and the order of a box written as `{"x": 4, "y": 2, "w": 32, "h": 36}`."""
    given = set(map(bare, keys))
    return next((form for form in _FOUR_COLUMNS if given >= set(form[0])), ([], None))


def size_axis(title: str) -> int | None:
    """0 for a title that means the whole image's width, and 1 for its height."""
    match = _IMAGE_SIZE.fullmatch(name_key(title))
    return int((match[1] or match[2])[0] == "h") if match else None


def numbers_in(cell: str, count: int) -> list[float]:
    """NaN for an absent box, and infinity for a faulty one."""
    found = _NUMBER.findall(cell.replace(",", ".") if count == 1 else cell)
    if keys := [bare(key) for key in _KEY.findall(cell)]:
        names = keyed_form(keys)[0] if len(keys) == len(found) else []
        found = [found[keys.index(name)] for name in names]
    if len(found) == count:
        return list(map(float, found))
    return [np.nan if name_key(cell) in _NO_BOX else np.inf] * count


def _holds(table: Table, column: int, count: int) -> bool:
    cells = [cell for cell in table.samples[column] if name_key(cell) not in _NO_BOX]
    return 2 * sum(len(_NUMBER.findall(cell)) >= count for cell in cells) > len(cells)


def _keyed(table: Table, column: int) -> str | None:
    """The order that a column's own cells name."""
    orders = (keyed_form(_KEY.findall(cell))[1] for cell in table.samples[column][:20])
    return next(filter(None, orders), None)


def _four(table: Table, titled: Mapping[str, int]) -> list[int]:
    for names, _ in _FOUR_COLUMNS:
        columns = [titled[name] for name in names if name in titled]
        cells = (cell for column in columns for cell in table.samples[column])
        numeric = len(columns) == 4 and all(_holds(table, column, 1) for column in columns)
        if numeric and not all(map(is_yes_no, cells)):
            return columns
    return []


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
    titles = {column: re.split(r"[_. ]", table.title(column), maxsplit=1) for column in ordered}
    groups = [{bare(table.title(column)): column for column in ordered}]
    # As in `head_x` and `head_w`.
    for start in dict.fromkeys(parts[0] for parts in titles.values() if parts[1:]):
        groups.append({bare(parts[-1]): c for c, parts in titles.items() if parts[0] == start})
    found = [columns for group in groups if (columns := _four(table, group))]
    if found and (len(found) == 1 or _four(table, groups[0])):
        return {f"box{n}": column for n, column in enumerate(found[0])}
    if found:
        raise UserError(
            f"{table.file}: {some([table.title(own[0]) for own in found])} each start a box. "
            f"Choose one, as in `columns: {{box: {[column + 1 for column in found[0]]}}}`."
        )
    numbered = [c for c in free if re.fullmatch(rf"{_AFFIX}[0-4]", name_key(table.title(c)))]
    if len(numbered) == 4:
        return {f"box{n}": column for n, column in enumerate(sorted(numbered, key=table.title))}
    named = [c for c in free if _ONE_CELL.fullmatch(name_key(table.title(c))) or _keyed(table, c)]
    named = [column for column in named if _holds(table, column, 4)]
    if len(named) > 1:
        raise UserError(
            f"{table.file}: {some([table.title(c) for c in named])} all hold boxes. Choose one, "
            f"as in `columns: {{box: {named[0] + 1}}}`."
        )
    return {"box0": named[0]} if named else {}


def named_order(table: Table, columns: list[int]) -> str | None:
    if len(columns) == 1:
        match = _ONE_CELL.fullmatch(name_key(table.title(columns[0])))
        return _keyed(table, columns[0]) or (_ORDERS.get(match[1]) if match else None)
    titles = [table.title(column) for column in columns]
    ends = [re.split(r"[_. ]", title, maxsplit=1)[-1] for title in titles]
    forms = [[*map(bare, own)] for own in (titles, ends)]
    return next((order for known, order in _FOUR_COLUMNS if known in forms), None)


def like_boxes(table: Table, free: Collection[int]) -> list[int]:
    """Columns that seem to hold boxes, by titles such as `bbox_a` or by their cells."""

    def mostly(column: int, pattern: re.Pattern[str]) -> bool:
        cells = table.samples[column]
        fits = 2 * sum(bool(pattern.fullmatch(cell)) for cell in cells) > len(cells)
        return fits and not all(map(is_yes_no, cells))

    if whole := [column for column in free if mostly(column, _FOUR_NUMBERS)]:
        return whole[:1]
    numeric = [column for column in free if mostly(column, _NUMBER)]
    named = re.compile("bbox|boundingbox|^box.?$|xmin|^x1.").search
    titled = [c for c in free if named(name_key(table.title(c))) and _holds(table, c, 1)]
    if titled := [c for c in titled if not all(map(is_yes_no, table.samples[c]))]:
        return [c for c in numeric if c >= titled[0]][:4] if titled[0] in numeric else titled[:1]
    placed = [c for c in numeric if not table.names or _COORDINATE.search(table.title(c))]
    # More of them are key points, or an image's attributes.
    return placed if len(placed) == 4 else []


def has_boxes(table: Table, given: Mapping[str, object]) -> bool:
    if "box" in given:
        return given["box"] is not None
    named = range(table.width) if table.names else ()
    return bool(like_boxes(table, named) or box_columns(table, {}, range(table.width)))
