"""The best matches in a gallery: shortlist by embedding, then score with the matcher."""

from collections.abc import Sequence
from importlib.util import find_spec

import numpy as np

from pairsight.core.model import Model
from pairsight.core.settings import RunSettings
from pairsight.data.images import load
from pairsight.tasks.reid import scoring

FAISS_FROM = 20_000
"""In a smaller gallery, importing FAISS takes longer than the search."""
CHUNK_CELLS = 1 << 24


def nearest(queries: np.ndarray, gallery: np.ndarray, count: int) -> np.ndarray:
    """(queries, count): the gallery rows of the highest cosines, in no order. It is exact."""
    if len(gallery) >= FAISS_FROM and find_spec("faiss"):
        import faiss

        return np.asarray(faiss.knn(queries, gallery, count, faiss.METRIC_INNER_PRODUCT)[1])
    step = max(1, CHUNK_CELLS // len(gallery))
    return np.concatenate(
        [
            np.argpartition(queries[start : start + step] @ gallery.T, -count)[:, -count:].copy()
            for start in range(0, len(queries), step)
        ]
    )


def best_matches(
    model: Model[RunSettings],
    queries: scoring.Arrays,
    embeddings: np.ndarray,
    paths: Sequence[str],
    shortlist: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Gallery rows and their scores, each (queries, shortlist) and best first."""
    rows = np.sort(nearest(queries["embedding"], embeddings, min(shortlist, len(paths))))
    used, places = np.unique(rows.ravel(), return_inverse=True)
    if model.runner.inputs("compare")["b"] == ["embedding"]:
        candidates = {"embedding": embeddings[used]}
    else:
        # A matcher's maps are hundreds of times an embedding's size, so the index omits them.
        candidates = scoring.encode(model, load, [paths[row] for row in used])
    probes = np.repeat(np.arange(len(rows)), rows.shape[1])
    scores = scoring.compare(model, queries, candidates, probes, places)["score"]
    scores = scores.reshape(rows.shape)
    order = np.argsort(-scores, kind="stable")
    return np.take_along_axis(rows, order, 1), np.take_along_axis(scores, order, 1)
