"""Each embedding's nearest others, exactly and in bounded memory."""

from collections.abc import Iterator
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np

from pairsight.progress import progress

if TYPE_CHECKING:
    from scipy.sparse import csr_array

CHUNK_CELLS = 1 << 25
FAISS_FROM = 20_000
"""In a smaller gallery, importing FAISS takes longer than the search."""

Labels = tuple[np.ndarray, np.ndarray]


def membership(groups: np.ndarray, count: int = 0) -> "csr_array":
    """(members, groups), with a one in each row. By default there is a column for each member."""
    from scipy.sparse import csr_array

    rows = len(groups)
    parts = np.ones(rows, np.float32), groups.astype(np.int32), np.arange(rows + 1, dtype=np.int32)
    return csr_array(parts, shape=(rows, count or rows))


def chunks(label: str, rows: int, width: int) -> Iterator[slice]:
    """Slices of `rows` that hold few enough cells, under a progress bar."""
    step = max(1, CHUNK_CELLS // max(width, 1))
    with progress(label, rows, "image") as bar:
        for start in range(0, rows, step):
            yield slice(start, min(start + step, rows))
            bar.update(min(step, rows - start))


def highest(scores: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns of each row's `count` highest scores, best first, and those scores."""
    rows, width = scores.shape
    fold = int((width / count) ** 0.5) // 2
    if fold < 4:
        columns = np.argpartition(scores, -count)[:, -count:]
    else:
        # The highest lie in the `count` blocks with the highest maxima, which are quick to find.
        blocks = width // fold
        maxima = scores[:, : blocks * fold].reshape(rows, fold, blocks).max(axis=1)
        best = np.argpartition(maxima, -count)[:, -count:, None] + blocks * np.arange(fold)
        rest = np.tile(np.arange(blocks * fold, width), (rows, 1))
        likely = np.hstack([best.reshape(rows, -1), rest])
        places = np.argpartition(np.take_along_axis(scores, likely, 1), -count)[:, -count:]
        columns = np.take_along_axis(likely, places, 1)
    columns = np.sort(columns)
    return in_order(columns, np.take_along_axis(scores, columns, 1))


def in_order(columns: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both, with each row's best score first."""
    order = np.argsort(-scores, kind="stable")
    return np.take_along_axis(columns, order, 1), np.take_along_axis(scores, order, 1)


def first_of_each(places: np.ndarray, scores: np.ndarray, identities: np.ndarray) -> np.ndarray:
    """Where each identity first comes in one query's matches, best first."""
    return np.sort(np.unique(identities[places[np.isfinite(scores)]], return_index=True)[1])


def nearest(
    asked: np.ndarray,
    known: np.ndarray,
    count: int,
    labels: Labels | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """(asked, count) rows of `known` and their cosines, nearest first.

    With `labels` for both sides, a pair that has equal ones gets minus infinity.
    """
    if not labels and len(known) >= max(FAISS_FROM, count) and find_spec("faiss"):
        import faiss

        cosines, rows = faiss.knn(asked, known, count, faiss.METRIC_INNER_PRODUCT)
        return rows, cosines
    rows = np.empty((len(asked), min(count, len(known))), np.int32)
    cosines = np.empty(rows.shape, np.float32)
    if labels:
        size = max(side.max() for side in labels) + 1
        own, members = (membership(side, size) for side in labels)
        members = members.T.tocsr()
    for part in chunks("Neighbours", len(asked), len(known)):
        scores = asked[part] @ known.T
        if labels:
            scores[(own[part] @ members).nonzero()] = -np.inf
        rows[part], cosines[part] = highest(scores, rows.shape[1])
    return rows, cosines
