"""What would flatter the test figures: copies, and photos that the model has learnt from."""

import copy

import numpy as np
import pandas as pd

from pairsight.core.seen import Seen
from pairsight.data.store.dataset import Dataset
from pairsight.evaluation.results import Evaluation, Gallery
from pairsight.files import csv_text
from pairsight.tasks.reid.data.facts import is_dated
from pairsight.tasks.reid.data.identities import Members, pairs_with_catalogue, without_copies
from pairsight.tasks.reid.evaluation import figures
from pairsight.tasks.reid.evaluation.search import Search

SHOWN = 8


def with_fair_pairs(data: Dataset, seen: Seen | None) -> Dataset:
    """No test pair is of one picture twice, or of two from a gallery that the model may know.

    A pair list's test also gets the visits that its photos record.
    """
    pairs, fair = data.arrays["test_pairs"], copy.copy(data)
    if "query_images" in data.arrays and "test" not in data.meta.get("later_splits", ()):
        query, gallery, test = (
            Members.from_arrays(data.arrays, s) for s in ("query", "gallery", "test")
        )
        rest = np.setdiff1d(np.intersect1d(gallery.images, test.images), query.images)
        learnt = rest if seen is None else rest[seen.rows(data.facts["signatures"][rest]) >= 0]
        listed = "test" in data.manifest["sources"] and "test" not in data.meta["named_splits"]
        drawn = np.isin(query.images, test.images).any() and not listed
        if drawn and np.isin(pairs[:, :2], learnt).all(axis=1).any():
            asked, known = (s.where(np.isin(s.images, test.images)) for s in (query, gallery))
            pairs = pairs_with_catalogue(asked, known, len(pairs), np.random.default_rng(0))
    fair.arrays = data.arrays | {"test_pairs": without_copies(pairs, data.facts["contents"])}
    test = Members.from_arrays(data.arrays, "test")
    if "test" not in data.meta["named_splits"] and is_dated(test, data.facts):
        fair.arrays["test_encounters"] = data.facts["dated"][test.images]
    return fair


def _within(data: Dataset, search: Search | None) -> np.ndarray:
    """Rows of (a held-out image, another that it is a copy of), where one might find the other."""
    sides = search.images() if search else [data.arrays["test_pairs"][:, :2].ravel()] * 2
    asked, known = (pd.DataFrame({"image": np.unique(side)}) for side in sides)
    asked, known = (t.assign(content=data.facts["contents"][t["image"]]) for t in (asked, known))
    both = known.merge(asked.drop_duplicates("content"), on="content")[["image_x", "image_y"]]
    return np.asarray(both[both["image_x"] != both["image_y"]])


def add_copies(evaluation: Evaluation, data: Dataset, search: Search | None) -> None:
    """Ingest has left out those that cross splits, and counts them."""
    within = _within(data, search)
    evaluation.metrics["copies_left_out"] = len(within)
    if len(within):
        image, original = data.names[within[0]]
        evaluation.audit.append(
            f"{len(within):,} test images are copies of another (such as {image} and {original}), "
            "and do not count as its matches."
        )
    rows = np.concatenate([data.facts["crossing"], within])
    if not len(rows := rows[rows[:, 0] != rows[:, 1]]):
        return
    table = pd.DataFrame(data.names[rows], columns=["image", "original"])
    pictures = [figures.strip(data, pair, "") for pair in rows[:SHOWN]]
    note = "An image, then the one that it is a copy of. details/near_copies.csv lists them all."
    evaluation.galleries.append(Gallery("Copies that were left out", note, pictures))
    evaluation.files["near_copies.csv"] = csv_text(table).encode("utf-8", "replace")
