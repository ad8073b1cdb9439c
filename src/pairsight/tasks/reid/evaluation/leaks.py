"""The part of the audit that compares pictures: near copies across splits."""

import numpy as np
import pandas as pd

from pairsight.data.audit import FITTED_SPLITS
from pairsight.data.store.dataset import Dataset
from pairsight.evaluation import drawing
from pairsight.evaluation.results import Evaluation, Gallery, Picture
from pairsight.files import csv_text
from pairsight.tasks.reid.retrieval.copies import Copy, near_copies, sketch

HELD_OUT = ("test", "query", "gallery")
SHOWN = 8


def _images(data: Dataset, splits: tuple[str, ...]) -> np.ndarray:
    found = [data.arrays.get(f"{split}_images", np.empty(0)) for split in splits]
    return np.unique(np.concatenate(found)).astype(int)


def _copies(data: Dataset) -> list[Copy]:
    """Ingest has reported the images that are shared outright."""
    fitted, load = _images(data, FITTED_SPLITS), data.images.load
    held = np.setdiff1d(_images(data, HELD_OUT), fitted)
    if not len(held):
        return []
    sketches = np.stack([sketch(load(image)) for image in range(len(data.sizes))])
    found = near_copies(load, held, fitted, sketches)
    return [copy for copy in found if not np.array_equal(load(copy.image), load(copy.original))]


def add_near_copies(evaluation: Evaluation, data: Dataset) -> None:
    if not (copies := _copies(data)):
        return
    rows = [(data.names[c.image], data.names[c.original], c.agreement) for c in copies]
    table = pd.DataFrame(rows, columns=["image", "original", "agreement"])
    names = [f"{image} and {original}" for image, original, _ in rows]
    evaluation.audit.append(
        f"{len(copies):,} of the {len(_images(data, HELD_OUT)):,} held-out images are near copies "
        f"of training or validation images (such as {names[0]}). Held-out figures will be too "
        "good: remove them from one split. A run's details/near_copies.csv lists them."
    )
    pictures = []
    for copy, name in zip(copies[:SHOWN], names, strict=False):
        pair = [drawing.thumbnail(data.images.load(image)) for image in (copy.image, copy.original)]
        pictures.append(Picture.of(drawing.side_by_side(pair), f"{copy.agreement:.2f}", name))
    note = "A held-out image, then the one that the model saw, and how well their detail agrees."
    evaluation.galleries.append(Gallery("Near copies across splits", note, pictures))
    evaluation.files["near_copies.csv"] = csv_text(table).encode("utf-8", "replace")
