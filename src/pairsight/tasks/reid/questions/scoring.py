"""A model's scorer for the images of some collections."""

import numpy as np

from pairsight.core.model import Model
from pairsight.core.photos import Photos
from pairsight.core.settings import RunSettings
from pairsight.tasks.reid.encoding import HAS_CELLS, RESCORES, EncodedOnDemand, cell_scorer, compare
from pairsight.tasks.reid.questions.collection import Collection
from pairsight.tasks.reid.retrieval import cell_index
from pairsight.tasks.reid.retrieval.scorer import SHORTLIST, Scorer

MUTUAL_SHORTLIST = 50
"""Where every image is a query."""


def scorer_of(
    model: Model[RunSettings],
    *parts: Collection,
    asked: Collection | None = None,
    shortlist: int = 0,
) -> Scorer:
    """The rows are the images of each collection in turn, and then those that are `asked`."""
    cells, vectors = HAS_CELLS in model.runner.traits, []
    rescores = RESCORES in model.runner.traits and not cells
    every = [*parts, *([asked] if asked and asked.images else [])]
    for count, part in enumerate(parts if rescores else every):
        for earlier in every[:count]:
            part.index.borrow(earlier.index)
        vectors.append(part.embeddings(model))
    if cells:
        return cell_scorer(model, np.concatenate(vectors), shortlist or cell_index.SHORTLIST)
    if not rescores:
        features = {"embedding": (embeddings := np.concatenate(vectors))}
        return Scorer(embeddings, lambda a, b: compare(model, features, features, a, b)["score"])
    # A matcher's maps are hundreds of times an embedding's size, so the index omits them.
    images = [image for part in every for image in part.images]
    encoded = EncodedOnDemand(model, Photos[int](lambda row: model.load(images[row])))
    if asked and asked.images:
        vectors.append(encoded.embeddings(np.arange(len(images))[-len(asked.images) :]))
    usual = SHORTLIST if asked else MUTUAL_SHORTLIST
    return Scorer(np.concatenate(vectors), encoded.scores, shortlist or usual)
