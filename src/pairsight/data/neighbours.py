"""Each embedding's nearest others, exactly and in bounded memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from pairsight.progress import progress

if TYPE_CHECKING:
    from scipy.sparse import csr_array

CHUNK_CELLS = 1 << 25
FAISS_FROM = 20_000
"""In a smaller gallery, importing FAISS takes longer than the search."""

Hidden: TypeAlias = "tuple[np.ndarray, np.ndarray] | csr_array"
"""The pairs that get minus infinity: those with equal labels on both sides, or a mask."""


def membership(groups: np.ndarray, count: int = 0) -> csr_array:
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
    hidden: Hidden | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """(asked, count) rows of `known` and their cosines, nearest first."""
    if hidden is None and len(known) >= max(FAISS_FROM, count) and find_spec("faiss"):
        import faiss

        cosines, rows = faiss.knn(asked, known, count, faiss.METRIC_INNER_PRODUCT)
        return rows, cosines
    return best_of(lambda part: asked[part] @ known.T, (len(asked), len(known)), count, hidden)


def best_of(
    scores_of: Callable[[slice], np.ndarray],
    shape: tuple[int, int],
    count: int,
    hidden: Hidden | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The same for any table of this `shape`, of which `scores_of` gives some rows."""
    rows = np.empty((shape[0], min(count, shape[1])), np.int32)
    best = np.empty(rows.shape, np.float32)
    if isinstance(hidden, tuple):
        size = max(side.max(initial=0) for side in hidden) + 1
        own, members = (membership(side, size) for side in hidden)
        members = members.T.tocsr()
    for part in chunks("Neighbours", *shape):
        scores = scores_of(part)
        if hidden is not None:
            mask = own[part] @ members if isinstance(hidden, tuple) else hidden[part]
            scores[mask.nonzero()] = -np.inf
        rows[part], best[part] = highest(scores, rows.shape[1])
    return rows, best
