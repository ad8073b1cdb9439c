"""From pixel and link probabilities to rotated boxes."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from pairsight.core.model import Load, Model, Source, Sources
from pairsight.data.store.dataset import Dataset
from pairsight.tasks.text.labels import NEIGHBOURS, neighbours
from pairsight.tasks.text.settings import TextEvaluation, TextRun

_CELL_CORNERS = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])


class Maps(NamedTuple):
    pixels: np.ndarray
    links: np.ndarray
    size: tuple[int, int]
    """The height and width of the original image."""


class Boxes(NamedTuple):
    corners: np.ndarray
    """(boxes, 4, 2) whole pixels of the original image, clockwise from the top left."""
    scores: np.ndarray
    """The mean probability of each box's text pixels."""


def score_maps(
    model: Model[TextRun], load: Load[Source], sources: Sources[Source]
) -> Iterator[Maps]:
    """Each image's maps in turn; those of a whole test set would take gigabytes."""
    sizes = {}

    def measured(index: int) -> np.ndarray:
        image = load(sources[index])
        sizes[index] = image.shape[:2]
        return image

    batches = model.stream("predict", measured, range(len(sources)))
    pairs = (
        pair for batch in batches for pair in zip(batch["pixels"], batch["links"], strict=True)
    )
    for index, (pixels, links) in enumerate(pairs):
        yield Maps(pixels, links, sizes.pop(index))


def stored_maps(model: Model[TextRun], data: Dataset, images: np.ndarray) -> Iterator[Maps]:
    """`score_maps` of a dataset's images, which `max_side` may have shrunk."""
    for image, maps in zip(images, score_maps(model, data.images.load, images), strict=True):
        height, width = data.sizes[image].tolist()
        yield Maps(maps.pixels, maps.links, (height, width))


def components(text: np.ndarray, links: np.ndarray) -> np.ndarray:
    """Words numbered from 1, and 0 elsewhere. A link from either of two text cells joins them."""
    count, nodes = int(text.sum()), np.zeros(text.shape, np.int32)
    if not count:
        return nodes
    nodes[text] = np.arange(1, count + 1)
    targets = neighbours(nodes)[text]
    joined = links[text] & (targets > 0)
    edges = np.nonzero(joined)[0], targets[joined] - 1
    graph = coo_array((np.ones(len(edges[0]), bool), edges), shape=(count, count))
    nodes[text] = connected_components(graph, directed=False)[1] + 1
    return nodes


def decode(maps: Maps, options: TextEvaluation) -> Boxes:
    words = components(maps.pixels >= options.pixel_threshold, maps.links >= options.link_threshold)
    (height, width), text = maps.size, words > 0
    # Only the ends of a word's runs of cells can touch its rectangle. Their corners, scaled up,
    # outline what resizing the whole map to the image would give.
    sideways = [NEIGHBOURS.index((-1, 0)), NEIGHBOURS.index((1, 0))]
    y, x = np.nonzero(text & (neighbours(words)[..., sideways] != words[..., None]).any(axis=-1))
    order = np.argsort(words[y, x], kind="stable")
    cells = np.stack([x, y], axis=1)[order, None] + _CELL_CORNERS
    points = (cells * (width / words.shape[1], height / words.shape[0])).astype(np.float32)
    stops = np.cumsum(np.bincount(words[y, x]))
    means = np.bincount(words[text], maps.pixels[text])[1:] / np.bincount(words[text])[1:]
    boxes, scores = [], []
    for start, stop, mean in zip(stops[:-1], stops[1:], means, strict=True):
        rectangle = cv2.minAreaRect(points[start:stop].reshape(-1, 2))
        short, long = sorted(round(side, 3) for side in rectangle[1])
        if short >= options.min_side and short * long >= options.min_area:
            box = cv2.boxPoints(rectangle)
            boxes.append(np.roll(box, -box.sum(axis=1).argmin(), axis=0))
            scores.append(mean)
    corners = np.rint(np.reshape(boxes, (-1, 4, 2))).clip(0, (width - 1, height - 1))
    return Boxes(corners.astype(int), np.array(scores))
