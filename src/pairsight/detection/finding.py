"""From rows of whole photos and clips to a row for each box."""

from collections.abc import Iterator
from contextlib import closing
from functools import cache

import cv2
import numpy as np
import pandas as pd

from pairsight.core.batches import read_ahead
from pairsight.data import clips, images
from pairsight.data.lists import Lists
from pairsight.data.references import LEAST_SIDE, box_reference, frame_reference, is_box
from pairsight.data.settings import DatasetSettings
from pairsight.detection.detector import Finder, Found
from pairsight.detection.detr import Detr
from pairsight.detection.own import OwnDetector
from pairsight.errors import Problem, UserError
from pairsight.progress import progress

STILL_SIZE, STILL_LEVELS = (96, 54), 6
"""A frame keeps the boxes of the last one that was looked at, if no cell differs by more."""

Boxes = list[tuple[str, float]]
"""References, each with its confidence."""

built_in = cache(Detr)


def finder_for(dataset: DatasetSettings) -> Finder:
    detector = OwnDetector(dataset.detector) if dataset.detector else built_in()
    return Finder(detector, str(dataset.finds()), dataset.least_confidence)


def _boxes(reference: str, found: Found, size: tuple[int, ...]) -> Boxes:
    """From left to right. `size` is the height and the width."""
    corners = np.rint(found.corners * np.tile(size[1::-1], 2))
    large = np.flatnonzero((corners[:, 2:] - corners[:, :2] >= LEAST_SIDE).all(axis=1))
    return [
        (
            box_reference(reference, corners[n].tolist(), False),
            round(float(found.confidences[n]), 4),
        )
        for n in large[np.argsort(corners[large, 0], kind="stable")]
    ]


def _sampled(path: str, per_second: float) -> Iterator[tuple[str, np.ndarray]]:
    with closing(clips.Clip(path)) as clip, progress("Frames", clip.length, "frame") as bar:
        step = clip.step(per_second)
        for number, pixels in clip.frames(lambda number: not number % step):
            yield frame_reference(path, number), pixels
            bar.update(step)


def _in_clip(path: str, finder: Finder | None, per_second: float) -> Boxes:
    boxes, last, found = Boxes(), None, Found(np.empty((0, 4)), np.empty(0))
    for reference, pixels in _sampled(path, per_second):
        if finder is None:
            boxes.append((reference, np.nan))
            continue
        small = cv2.resize(pixels, STILL_SIZE, interpolation=cv2.INTER_AREA)
        if last is None or cv2.absdiff(small, last).max() > STILL_LEVELS:
            last, found = small, finder(pixels)
        boxes += _boxes(reference, found, pixels.shape)
    return boxes


def find_boxes(references: list[str], dataset: DatasetSettings) -> dict[str, Boxes | str]:
    """For each photo, frame or clip, its boxes or why it cannot be read.

    With `find: none`, a clip's sampled frames stand for its boxes.
    """
    finder, found = finder_for(dataset) if dataset.finds() else None, dict[str, Boxes | str]()

    def read(reference: str) -> images.Decoded | str | None:
        if finder is None or clips.has_clip_suffix(reference):
            return None
        try:
            return images.decoded(images.read_source(reference), finder.detector.side)
        except images.ImageError as error:
            return str(error)

    images.spool_frames(references)
    pictures = (batch[0] for batch in read_ahead(read, references, 1, 1))
    try:
        with progress("Finding", len(references), "file") as bar:
            for reference, picture in zip(references, pictures, strict=True):
                try:
                    if isinstance(picture, images.Decoded) and finder:
                        found[reference] = _boxes(reference, finder(picture.pixels), picture.size)
                    elif isinstance(picture, str):
                        found[reference] = picture
                    else:
                        found[reference] = _in_clip(reference, finder, dataset.frames_per_second)
                except clips.ClipError as error:
                    found[reference] = str(error)
                bar.update()
    finally:
        if finder:
            finder.close()
    return found


def to_search(references: pd.Series, dataset: DatasetSettings) -> pd.Series:
    """Which rows `find` applies to. A clip is refused without it."""
    if dataset.detector and not dataset.finds():
        raise UserError("`detector` needs `--find animal` or `--find person`, or the key `find`.")
    whole_clips = references.map(clips.has_clip_suffix).astype(bool)
    if whole_clips.any() and not dataset.find:
        raise UserError(
            f"{references[whole_clips].iloc[0]} is a clip. {clips.FIND} If it shows one individual "
            "and little else, add `--find none`."
        )
    return ~references.map(is_box).astype(bool) if dataset.finds() else whole_clips


def with_boxes(
    rows: pd.DataFrame,
    searched: pd.Series,
    dataset: DatasetSettings,
    lists: Lists,
    column: str = "image",
) -> pd.DataFrame:
    """Each `searched` row becomes a row for each of its boxes, with the `confidence`.

    The rows keep their index. `lists` gets the files without a box, and the bad ones.
    """
    found = find_boxes(rows[column][searched].unique().tolist(), dataset)
    for file, row, reference in rows[searched][["file", "row", column]].itertuples(index=False):
        if isinstance(cause := found[reference], str):
            lists.problems.append(Problem(file, row, f"{reference}: {cause}"))
    lists.empty += [reference for reference, own in found.items() if not own]
    cells = [
        ([] if isinstance(own := found[reference], str) else own)
        if wanted
        else [(reference, np.nan)]
        for reference, wanted in zip(rows[column], searched, strict=True)
    ]
    boxes, rows = (
        [box for own in cells for box in own],
        rows.loc[rows.index.repeat([*map(len, cells)])],
    )
    return rows.assign(
        **{column: pd.array([box[0] for box in boxes], object)},
        confidence=[box[1] for box in boxes],
    )
