"""The best matches in a gallery: shortlist by embedding, then score with the matcher."""

import os
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec

import numpy as np

from pairsight.core.model import Model
from pairsight.core.settings import RunSettings
from pairsight.data.images import load
from pairsight.errors import UserError
from pairsight.inference.inputs import is_one_image
from pairsight.inference.predictor import Location
from pairsight.inference.records import Record
from pairsight.inference.sources import Sources
from pairsight.tasks.reid import scoring
from pairsight.tasks.reid.inference.inquiry import Inquiry
from pairsight.tasks.reid.inference.verdicts import gallery_threshold, operating_point, verdicts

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


def _listed_identities(inquiry: Inquiry, gallery: str) -> dict[str, str]:
    """By image. A gallery needs none, and a folder's subfolders may mean anything."""
    if not os.path.isdir(gallery):
        with suppress(UserError):
            rows, lists = inquiry.read_labels(gallery, "gallery")
            if not any("lists no identities" in doubt for doubt in lists.doubts):
                return dict(zip(rows["image"], rows["identity"], strict=True))
    return {}


def search(
    inquiry: Inquiry,
    queries: Sources,
    gallery: Location,
    top: int,
    shortlist: int,
    index: Location | None,
) -> Record:
    source, calibration = os.path.expanduser(gallery), inquiry.predictor.calibration
    if not os.path.exists(source) or is_one_image(source):
        raise UserError(f"{source} is not a folder or a list. Give the gallery as one of these.")
    asked = inquiry.unlabelled(queries, "query", indexed=False)
    known = inquiry.unlabelled(source, "gallery", index, lenient=os.path.isdir(source))
    identities, model = _listed_identities(inquiry, source), inquiry.predictor.model
    features = scoring.encode(model, load, asked.images)
    count, paths = max(top, shortlist), known.images
    rows, scores = best_matches(model, features, known.embeddings(model), paths, count)
    some = np.arange(min(len(asked.images), 8))
    perfect = np.median(scoring.compare(model, features, features, some, some)["score"])
    least = gallery_threshold(calibration, len(paths), float(perfect))

    def result(place: int) -> Record:
        query, matches = asked.images[place], []
        # One more than is shown, which decides `found` if the query itself comes first.
        answers = zip(rows[place], verdicts(scores[place, : top + 1], calibration), strict=False)
        for rank, (row, answer) in enumerate(answers, 1):
            own = os.path.realpath(paths[row]) == os.path.realpath(query)
            matches.append(
                {"rank": rank, "image": paths[row], "identity": identities.get(paths[row])}
                | answer
                | {"is_query": own, "found": answer["score"] >= least and not own}
            )
        found = any(match["found"] for match in matches)
        return {"query": inquiry.name(query), "found": found, "matches": matches[:top]}

    return {
        "results": [result(place) for place in asked.places[:, 0]],
        **operating_point(calibration),
        "gallery_threshold": least,
        "gallery_images": len(paths),
        **inquiry.closing(known),
    }
