"""Charts, and detections drawn on images."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from pairsight.core.model import Model
from pairsight.data.store.dataset import Dataset
from pairsight.evaluation.drawing import RIGHT, WRONG, Colour, side_by_side, thumbnail
from pairsight.evaluation.results import Chart, Gallery, Picture
from pairsight.tasks.text.evaluation.decoding import Maps, decode, stored_maps
from pairsight.tasks.text.evaluation.matching import Matching, count_table, match, rates
from pairsight.tasks.text.labels import label_maps
from pairsight.tasks.text.settings import TextRun
from pairsight.tasks.text.words import Split, Words, rectangle_sides

MISSED: Colour = (255, 235, 60)
UNCOUNTED: Colour = (190, 190, 190)
LEGEND = "Blue: a correct box. Orange: a false one. Yellow: a missed word. Grey: don't care."
OVERLAPS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
HEIGHTS = (192, 320)


def overlap_chart(split: Split, found: Sequence[np.ndarray]) -> Chart:
    images = list(zip(split.words, found, strict=True))
    values = [rates([match(*image, iou) for image in images])["f"] for iou in OVERLAPS]
    series = {"": {"x": list(OVERLAPS), "y": values}}
    return Chart("How tight the boxes are", "lines", series, "IoU of a match", "F", shared=True)


def size_chart(split: Split, matchings: Sequence[Matching]) -> Chart:
    """Recall in each fifth of the words, by their shorter side."""
    sides = rectangle_sides(split.counted())[:, 0]
    pairs = zip(split.words, matchings, strict=True)
    recalled = np.concatenate([result.recalled[~words.ignored] for words, result in pairs])
    groups = [group for group in np.array_split(np.argsort(sides, kind="stable"), 5) if len(group)]
    series = {
        "x": [float(np.median(sides[group])) for group in groups],
        "y": [float(recalled[group].mean()) for group in groups],
    }
    return Chart("Recall by word size", "lines", {"": series}, "Height, px", "Recall", shared=True)


def threshold_chart(curves: dict[str, dict[str, Any]]) -> Chart:
    return Chart("Thresholds, on validation images", "lines", curves, "Threshold", "F")


def _shown(image: np.ndarray) -> np.ndarray:
    return thumbnail(image, int(np.clip(image.shape[0], *HEIGHTS)), widest=4)


def draw_boxes(
    data: Dataset, image: int, words: Words, found: np.ndarray, result: Matching
) -> np.ndarray:
    picture = _shown(data.images.load(image))
    # OpenCV takes sub-pixel corners as fixed-point numbers, here with four fractional bits.
    scale = np.divide(picture.shape[1::-1], data.sizes[image][::-1]) * 16
    for corners, colour, thickness in (
        (words.corners[words.ignored], UNCOUNTED, 1),
        (found[result.excused], UNCOUNTED, 1),
        (words.corners[~words.ignored & ~result.recalled], MISSED, 1),
        (found[~result.correct & ~result.excused], WRONG, 2),
        (found[result.correct], RIGHT, 2),
    ):
        outlines = list(np.rint(corners * scale - 8).astype(np.int32))
        cv2.polylines(picture, outlines, True, colour, thickness, cv2.LINE_AA, 4)
    return picture


def _heat(values: np.ndarray, like: np.ndarray) -> np.ndarray:
    """Values in 0..1 on a fixed scale, so that a faint map looks faint."""
    levels = np.rint(values * 255).astype(np.uint8)
    levels = cv2.resize(levels, like.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    return np.ascontiguousarray(cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO)[..., ::-1])


def draw_maps(image: np.ndarray, maps: Maps) -> np.ndarray:
    picture = thumbnail(image, HEIGHTS[0], widest=4)
    inner = maps.pixels * maps.links.min(axis=-1)
    return side_by_side([picture, _heat(maps.pixels, picture), _heat(inner, picture)])


def galleries(
    model: Model[TextRun],
    data: Dataset,
    split: Split,
    found: Sequence[np.ndarray],
    matchings: Sequence[Matching],
) -> list[Gallery]:
    def picture(row: int) -> Picture:
        image, (matches, words, detections) = split.images[row], matchings[row].counts()
        drawn = draw_boxes(data, image, split.words[row], found[row], matchings[row])
        caption = f"{matches} of {words} found, {detections - matches} false"
        return Picture.of(drawn, caption, data.names[image])

    count = min(model.settings.evaluation.examples, len(found))
    # Spread evenly and not picked by merit, so that all runs show the same images.
    sample = np.linspace(0, len(found) - 1, count).round().astype(int)
    errors = count_table(matchings) @ (-2, 1, 1)
    worst = [row for row in np.argsort(-errors, kind="stable")[: (count + 1) // 2] if errors[row]]
    mapped = split.images[sample[: (count + 3) // 4]]
    map_pictures = [
        Picture.of(draw_maps(data.images.load(image), maps), detail=data.names[image])
        for image, maps in zip(mapped, stored_maps(model, data, mapped), strict=True)
    ]
    return [
        Gallery("Detections", LEGEND, list(map(picture, sample))),
        Gallery("The most mistakes", LEGEND, list(map(picture, worst))),
        Gallery(
            "Score maps",
            "The image, its text probability, and that times each pixel's weakest link.",
            map_pictures,
        ),
    ]


def summary_pictures(model: Model[TextRun], data: Dataset) -> dict[str, list[np.ndarray]]:
    """Detections, score maps and label maps of the first validation images."""
    split = Split.from_arrays(data.arrays, "val")
    pictures: dict[str, list[np.ndarray]] = {"detections": [], "scores": [], "labels": []}
    for row, maps in enumerate(stored_maps(model, data, split.images[:4])):
        image, words = data.images.load(split.images[row]), split.words[row]
        found = decode(maps, model.settings.evaluation).corners
        labels = label_maps(words, maps.size, maps.pixels.shape)
        truth = Maps(labels["weights"] > 0, labels["links"], maps.size)
        drawn = draw_boxes(data, split.images[row], words, found, match(words, found))
        pictures["detections"].append(drawn)
        pictures["scores"].append(draw_maps(image, maps))
        pictures["labels"].append(draw_maps(image, truth))
    return pictures
