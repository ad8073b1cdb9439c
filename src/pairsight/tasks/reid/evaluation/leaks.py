"""The part of the audit that compares pictures: near copies across splits."""

import numpy as np

from pairsight.data.audit import FITTED_SPLITS
from pairsight.data.store.dataset import Dataset
from pairsight.evaluation import drawing
from pairsight.evaluation.results import Evaluation, Gallery, Picture
from pairsight.tasks.reid.answers.copies import Copy, near_copies, sketch

HELD_OUT = ("test", "query", "gallery")
SHOWN = 8


def _images(data: Dataset, splits: tuple[str, ...]) -> np.ndarray:
    return np.unique(np.concatenate([data.arrays.get(f"{s}_images", []) for s in splits])).astype(
        int
    )


def _copies(data: Dataset) -> list[Copy]:
    """Ingest has reported the images that are shared outright."""
    held, load = _images(data, HELD_OUT), data.images.load
    fitted = np.setdiff1d(_images(data, FITTED_SPLITS), held)
    if not len(fitted):
        return []
    sketches = np.stack([sketch(load(image)) for image in range(len(data.sizes))])
    found = near_copies(load, held, fitted, sketches)
    return [copy for copy in found if not np.array_equal(load(copy.image), load(copy.original))]


def add_near_copies(evaluation: Evaluation, data: Dataset) -> Evaluation:
    if not (copies := _copies(data)):
        return evaluation
    names = [f"{data.names[copy.image]} and {data.names[copy.original]}" for copy in copies]
    evaluation.audit.append(
        f"{len(copies):,} of the {len(_images(data, HELD_OUT)):,} held-out images are near copies "
        f"of training or validation images (such as {names[0]}). Held-out figures will be too "
        "good: remove them from one split. `pairsight review` lists them."
    )
    pictures = []
    for copy, name in zip(copies[:SHOWN], names, strict=False):
        pair = [drawing.thumbnail(data.images.load(image)) for image in (copy.image, copy.original)]
        pictures.append(Picture.of(drawing.side_by_side(pair), f"{copy.agreement:.2f}", name))
    note = "A held-out image, then the one that the model saw, and how well their detail agrees."
    evaluation.galleries.append(Gallery("Near copies across splits", note, pictures))
    return evaluation
