"""From the numbers of a list's boxes to places in the upright images."""

import re

import numpy as np
import pandas as pd

from pairsight.data import images
from pairsight.data.lists.boxes import named_order, numbers_in, size_axis
from pairsight.data.lists.collection import Lists
from pairsight.data.lists.table import Table, name_key
from pairsight.data.references import box_reference, frame_number, source_file
from pairsight.data.settings import DatasetSettings
from pairsight.errors import UserError

WHOLE = {"pixels": None, "percent": 100, "fractions": 1}
"""The number that stands for an image's whole side."""
LEAST_BOXES = 5
"""Fewer may well all lie in one corner."""
SLACK = 0.02
ROTATIONS = ("theta", "annotationtheta", "bboxtheta")
_SIZE_CELL = re.compile(r"([1-9]\d+) ?[x\xd7] ?(\d{2,})")


def _corners(numbers: np.ndarray, order: str) -> np.ndarray:
    first, second = numbers[:, :2], numbers[:, 2:]
    if order == "cxcywh":
        first = first - second / 2
    return np.hstack([first, second if order == "xyxy" else first + second])


def _around_rotated(table: Table, corners: np.ndarray, shares: bool) -> np.ndarray:
    """Wildbook's `theta` turns a box about its centre, in radians."""
    columns = [c for c in range(table.width) if name_key(table.title(c)) in ROTATIONS]
    angles = np.nan_to_num(_read(table, columns[:1], 1), posinf=0) if columns else np.zeros(1)
    if not angles.any():
        return corners
    if shares or np.abs(angles).max() > 2 * np.pi + 0.01:
        raise UserError(
            f"{table.file}: '{table.title(columns[0])}' turns the boxes, which is read only for "
            "radians and boxes in pixels. Convert them, or rename that column to ignore it."
        )
    centres, halves = (corners[:, :2] + corners[:, 2:]) / 2, (corners[:, 2:] - corners[:, :2]) / 2
    halves = halves * np.abs(np.cos(angles)) + halves[:, ::-1] * np.abs(np.sin(angles))
    return np.hstack([centres - halves, centres + halves])


def _read(table: Table, columns: list[int], count: int) -> np.ndarray:
    each = map(table.distinct, columns)
    return np.hstack([np.array([numbers_in(w, count) for w in words])[at] for at, words in each])


def _headers(paths: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each upright width and height, which are NaN if unknown, and each orientation."""
    files = [path if frame_number(path) is None else source_file(path) for path in paths]
    places, distinct = pd.factorize(np.where(wanted, np.array(files, object), ""))
    found = np.array([images.header_of(path) or (np.nan, np.nan, 1) for path in distinct])[places]
    return found[:, :2], found[:, 2]


def _listed_sizes(table: Table, numbers: np.ndarray) -> np.ndarray:
    """The images' widths and heights according to the list, or NaN."""
    free = [column for column in range(table.width) if column not in table.roles.values()]
    plain = {"width": 0, "w": 0, "height": 1, "h": 1}
    axes = {plain.get(name_key(table.title(column))): column for column in free}
    axes |= {size_axis(table.title(column)): column for column in free}
    joined = [c for c in free if any(map(_SIZE_CELL.fullmatch, table.samples[c][:5]))]
    if axes.keys() >= {0, 1}:
        sizes = _read(table, [axes[0], axes[1]], 1)
    elif joined:
        found = pd.Series(table.texts(joined[0])).str.extract(_SIZE_CELL)
        sizes = found.to_numpy(float, na_value=np.nan)
    else:
        return np.full((len(numbers), 2), np.nan)
    extents = numbers[:, 2:], numbers[:, 2:] - numbers[:, :2]
    of_boxes = any((np.abs(extent - sizes) <= 1).all(axis=1).mean() > 0.9 for extent in extents)
    usable = (np.isfinite(sizes) & (sizes > 1)).all(axis=1, keepdims=True)
    return np.where(usable & (not of_boxes), sizes, np.nan)


def _units(table: Table, columns: list[int], boxes: np.ndarray, sizes: np.ndarray) -> str:
    said = " ".join(text for c in columns for text in (table.title(c), *table.samples[c][:5]))
    if re.search("%|percent|pct", said, re.IGNORECASE):
        return "percent"
    # A stray row in other units is then a bad row, and does not decide for the rest.
    if not len(boxes) or np.median(boxes.max(axis=1)) < 1.5:
        return "fractions"
    order = named_order(table, columns)
    ends = _corners(boxes, order or "xyxy")[:, 2:]
    if boxes.max() > 110 or (reach := np.quantile(ends.max(axis=1), 0.9)) > 101:
        return "pixels"
    if order == "xywh" and "originalwidth" in map(name_key, table.names or ()):  # Label Studio's.
        return "percent"
    if len(boxes) < LEAST_BOXES or not (sizes > 115).any():
        return "pixels"
    decimals, cornered = (boxes % 1 > 0).any(), np.mean(ends > 0.6 * sizes) < 0.05
    if decimals and cornered and reach > 50 and np.nanmedian(sizes.max(axis=1)) > 200:
        return "percent"
    if decimals or (cornered and reach >= 90):
        raise UserError(
            f"{table.file}: no box reaches beyond 100, though the images do. Set "
            "`box_units: percent` or `box_units: pixels`."
        )
    return "pixels"


def _fitting_order(
    file: str, boxes: np.ndarray, sizes: np.ndarray, named: str | None, fractions: bool
) -> str:
    """The `named` order if most boxes then lie in their images, or else the one under which
    clearly more do."""
    if not boxes[:, :2].any():
        return named or "xywh"

    def fit(order: str, slack: float = SLACK) -> float:
        corners = _corners(boxes, order) / np.tile(sizes, 2)
        inside = (corners[:, :2] > -0.1) & (corners[:, 2:] < 1 + slack)
        return float((inside & (corners[:, 2:] > corners[:, :2])).all(axis=1).mean())

    order = named or max(("xyxy", "xywh"), key=fit)
    clear = fit(order, 0.1) >= 0.5 and (named or abs(fit("xyxy") - fit("xywh")) > 0.05)
    # Fractions are as often around a centre, as YOLO writes them.
    if clear and not (fractions and order == "xywh" and fit("cxcywh") >= fit("xywh")):
        return order
    raise UserError(
        f"{file}: a box such as {', '.join(f'{n:g}' for n in boxes[0])} is ambiguous, or does not "
        "fit its image. Set `box_format` to xyxy (left, top, right, bottom), xywh (left, top, "
        "width, height) or cxcywh (centre, width, height). `columns: {box: null}` ignores boxes."
    )


def _one_shape(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """But for a scale, and its rounding."""
    scaled = b * (a.max(axis=1) / b.max(axis=1))[:, None]
    return np.asarray((np.abs(scaled - a) <= 1 + SLACK * a).all(axis=1))


def _drawn_before_the_turn(
    ends: np.ndarray, listed: np.ndarray, sizes: np.ndarray, turns: np.ndarray
) -> np.ndarray:
    """Whether a tool ignored the orientation shows only on photos that lie on their side."""
    sideways = (turns > 4) & ~_one_shape(sizes, sizes[:, ::-1])
    stored, upright = (sideways & _one_shape(listed, own) for own in (sizes[:, ::-1], sizes))
    frames = np.where(stored[:, None], listed[:, ::-1], np.where(np.isnan(listed), sizes, listed))
    over, over_stored = ((ends > (1 + SLACK) * f).any(axis=1) for f in (frames, frames[:, ::-1]))
    before, after = sideways & over & ~over_stored, sideways & over_stored & ~over
    # Some tools show the upright photo, and write the size of the stored one.
    ignored = before.sum() > after.sum() or (stored.any() and not (after & stored).any())
    return np.asarray(ignored & (turns > 1) & ~(upright & ~before))


def _turned(shares: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """From corners in the stored picture to those in the upright one, both in fractions."""
    points = shares.reshape(-1, 2, 2)
    points = np.where(turns[:, None, None] > 4, points[..., ::-1], points)
    mirrored = np.column_stack([np.isin(turns, (2, 3, 6, 7)), np.isin(turns, (3, 4, 7, 8))])
    return np.where(mirrored[:, None], 1 - points[:, ::-1], points).reshape(-1, 4)


def _placed(
    corners: np.ndarray, whole: int | None, listed: np.ndarray, sizes: np.ndarray, turns: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Corners in the upright images, in fractions if `whole`; which were turned, and scaled."""
    turned = _drawn_before_the_turn(corners[:, 2:] * (whole is None), listed, sizes, turns)
    frames = np.where((turned & (turns > 4))[:, None], sizes[:, ::-1], sizes)
    scales = np.nan_to_num(listed.max(axis=1) / sizes.max(axis=1), nan=1)
    shares = corners / (whole or np.tile(frames * scales[:, None], 2))
    shares[turned] = _turned(shares[turned], turns[turned])
    if whole:
        return shares, turned, np.zeros_like(turned)
    moved = np.where((turned | (scales != 1))[:, None], shares * np.tile(sizes, 2), corners)
    return np.floor(moved.round(6) + 0.5), turned, scales != 1


def crop_rows(
    table: Table, paths: np.ndarray, dataset: DatasetSettings, lists: Lists
) -> tuple[list[str], np.ndarray]:
    """Each row's reference to its box, and why a row's box is of no use."""
    columns = [table.roles[f"box{n}"] for n in range(4) if f"box{n}" in table.roles]
    numbers, causes = _read(table, columns, 4 // len(columns)), np.full(len(paths), "", object)
    absent, usable = np.isnan(numbers).all(axis=1), np.isfinite(numbers).all(axis=1)
    numbers[~usable] = 0
    (sizes, turns), listed = _headers(paths, usable), _listed_sizes(table, numbers)
    seen = ~np.isnan(sizes[:, 0])
    boxes, order = numbers[seen], str(dataset.box_format or table.box_format or "")
    extents = boxes[:, 2:], boxes[:, 2:] - boxes[:, :2]
    if (
        not dataset.box_format
        and boxes[:, :2].any()
        and any(np.array_equal(e, sizes[seen]) for e in extents)
    ):
        lists.notes.append(
            f"{table.file}: the images have the size of their boxes, and are not cropped."
        )
        return list(paths), causes
    frames = np.where(np.isnan(listed), sizes, listed)
    units = dataset.box_units or table.box_units
    units = units or _units(table, columns, numbers[usable], frames[usable])
    frames = np.where(turns[:, None] > 4, frames.max(axis=1, keepdims=True), frames)[seen]
    frames = np.full_like(frames, whole) if (whole := WHOLE[units]) else frames
    order = order or _fitting_order(
        table.file, boxes, frames, named_order(table, columns), whole == 1
    )
    corners = _around_rotated(table, _corners(numbers, order), bool(whole))
    corners, turned, scaled = _placed(corners, whole, listed, sizes, turns)

    fitting = _one_shape(listed, sizes) | (_one_shape(listed, sizes[:, ::-1]) & (turns > 4))
    # Shares of an image hold however it is stretched, but not once it has been turned.
    fitting |= bool(whole) & ~_one_shape(listed, sizes[:, ::-1])
    for row in np.flatnonzero(seen & ~np.isnan(listed[:, 0]) & ~fitting):
        said, found = (f"{own[row, 0]:g} x {own[row, 1]:g}" for own in (listed, sizes))
        causes[row] = (
            f"the box is for an image of {said}, but {paths[row]} is {found}: use the image "
            "that the box was drawn on, or draw it again"
        )
    if whole:
        causes[numbers.max(axis=1) > 1.5 * whole] = (
            f"the other boxes are in {units}: correct this one"
        )
    if scaled.any():
        cause = "other boxes are for images of another size: fill in this one's width and height"
        causes[seen & np.isnan(listed[:, 0])] = cause
    empty = (corners[:, 2:] <= corners[:, :2]).any(axis=1)
    causes[empty] = f"read as {order}, the box has no area: correct it, or set `box_format`"
    causes[~usable] = "the box is not four numbers: correct it, or empty it for the whole image"
    causes[absent] = ""
    cropped = ~absent & (causes == "")
    shares = (corners / (1 if whole else np.tile(sizes, 2))).clip(0, 1)[cropped & seen]
    lists.box_areas += (shares[:, 2:] - shares[:, :2]).prod(axis=1).tolist()
    lists.boxes_turned += int(turned[cropped].sum())
    counts = {
        "boxes are turned with their image": turned[cropped].sum(),
        "boxes are scaled to their image": scaled[cropped].sum(),
        "rows without a box give the whole image": absent.sum(),
    }
    lists.notes.append(
        f"{table.file}: images are cropped to the boxes in {', '.join(map(table.title, columns))}, "
        f"read as {order}{f' in {units} of the image' * bool(whole)}"
        f"{''.join(f'; {count:,} {what}' for what, count in counts.items() if count)}."
    )
    rows = zip(paths, corners.tolist(), cropped, strict=True)
    return [box_reference(p, box, bool(whole)) if on else p for p, box, on in rows], causes
