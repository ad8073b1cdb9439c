"""The space in which a model compares the images of some collections."""

import numpy as np

from pairsight.core.model import Model
from pairsight.core.settings import RunSettings
from pairsight.data.images import load
from pairsight.tasks.reid import scoring
from pairsight.tasks.reid.answers.neighbours import in_order
from pairsight.tasks.reid.answers.space import Labels, Space
from pairsight.tasks.reid.inference.collection import Collection

SHORTLIST = 50


class MatcherSpace(Space):
    """The embeddings make a shortlist, and the model's `compare` scores it."""

    cosines = False

    def __init__(self, embeddings: np.ndarray, model: Model[RunSettings], images: list[str]):
        super().__init__(embeddings)
        self.model, self.features = model, {"embedding": embeddings}
        if model.runner.inputs("compare")["b"] != ["embedding"]:
            # A matcher's maps are hundreds of times an embedding's size, so the index omits them.
            self.most_neighbours = SHORTLIST
            self.features = scoring.encode(model, load, images)

    def scores(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        if not len(a):
            return np.zeros(0, np.float32)
        return scoring.compare(self.model, self.features, self.features, a, b)["score"]

    def nearest(
        self, asked: np.ndarray, known: np.ndarray, count: int, labels: Labels | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        length = min(max(count, SHORTLIST), self.most_neighbours)
        places, scores = super().nearest(asked, known, length, labels)
        rows, columns = np.nonzero(np.isfinite(scores))
        scores[rows, columns] = self.scores(asked[rows], known[places[rows, columns]])
        places, scores = in_order(places, scores)
        return places[:, :count], scores[:, :count]


def space_of(model: Model[RunSettings], *parts: Collection, own_scores: bool = False) -> Space:
    """The rows are the images of each collection in turn.

    A trained embedding serves alone, unless the scores must be on the scale of the calibration.
    """
    embeddings = np.concatenate([part.embeddings(model) for part in parts])
    if scoring.HAS_EMBEDDING in model.runner.traits and not own_scores:
        return Space(embeddings)
    return MatcherSpace(embeddings, model, [image for part in parts for image in part.images])
