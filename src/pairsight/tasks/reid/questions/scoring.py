"""A model's scorer for the images of some collections."""

import numpy as np

from pairsight.core.model import Model
from pairsight.core.settings import RunSettings
from pairsight.data.images import load
from pairsight.tasks.reid.encoding import RESCORES, EncodedOnDemand, compare
from pairsight.tasks.reid.questions.collection import Collection
from pairsight.tasks.reid.retrieval.scorer import Scorer

MUTUAL_SHORTLIST = 50
"""Where every image is a query."""


def scorer_of(
    model: Model[RunSettings], *parts: Collection, shortlist: int = MUTUAL_SHORTLIST
) -> Scorer:
    """The rows are the images of each collection in turn."""
    embeddings = np.concatenate([part.embeddings(model) for part in parts])
    if RESCORES not in model.runner.traits:
        features = {"embedding": embeddings}
        return Scorer(embeddings, lambda a, b: compare(model, features, features, a, b)["score"])
    # A matcher's maps are hundreds of times an embedding's size, so the index omits them.
    images = [image for part in parts for image in part.images]
    encoded = EncodedOnDemand(model, lambda row: load(images[row]))
    return Scorer(embeddings, encoded.scores, shortlist)
