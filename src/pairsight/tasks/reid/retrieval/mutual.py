"""Each of very many embeddings' nearest others, in a fraction of the time of all their cosines.

Each pair is compared once, in eight bits. Only those that come close enough are scored exactly.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from pairsight.backbones.graphs.builder import INT8, UINT8, WEIGHT_LEVELS, Builder
from pairsight.backbones.graphs.session import Session, usable_cores
from pairsight.data.neighbours import highest, in_order, nearest
from pairsight.progress import progress

BITS, ROW_SHIFT = 22, 41
SUITED = range(20_000, 1 << BITS)
"""Numbers of embeddings."""
ROWS, COLUMNS, SAMPLE_STEP = 512, 1024, 16
SPARE = 1.15
"""So many times the wanted number are scored exactly."""

Result = TypeVar("Result")


class _Rough:
    """Cosines in whole numbers, up to a factor."""

    def __init__(self, vectors: np.ndarray) -> None:
        op, scaled = Builder(), vectors / np.quantile(np.abs(vectors).max(axis=1), 0.99)
        product = op("MatMulInteger", "rows", "columns", np.uint8(128))
        self.session = Session(
            op.model({"table": product}, {"rows": UINT8, "columns": INT8}), threads=1
        )
        self.rows = np.rint(128 + 127 * scaled.clip(-1, 1)).astype(np.uint8)
        self.columns = np.rint(WEIGHT_LEVELS * scaled.clip(-1, 1)).astype(np.int8)

    def __call__(self, start: int, columns: np.ndarray) -> np.ndarray:
        """Of `ROWS` rows. `columns` are (length, some)."""
        return self.session({"rows": self.rows[start : start + ROWS], "columns": columns})["table"]


def _each(label: str, work: Callable[[int], Result], count: int) -> Iterator[Result]:
    with ThreadPoolExecutor(usable_cores()) as pool, progress(label, count, "image") as bar:
        for start, result in zip(
            starts := range(0, count, ROWS), pool.map(work, starts), strict=True
        ):
            yield result
            bar.update(min(ROWS, count - start))


def _limits(vectors: np.ndarray, count: int) -> np.ndarray:
    """For each, a rough score that over `count` others very probably pass."""
    rough, expected = _Rough(vectors), count * SPARE / SAMPLE_STEP
    sample = np.random.default_rng(0).permutation(rough.columns)[::SAMPLE_STEP].T.copy()
    rank = round(expected + 2 * expected**0.5) + 1
    found = _each("Sampling", lambda n: highest(rough(n, sample), rank)[1][:, -1], len(vectors))
    return np.concatenate(list(found))


def _close_pairs(vectors: np.ndarray, limits: np.ndarray) -> list[list[np.ndarray]]:
    """For each block of rows, numbers whose bits hold a row, its rough distance and another row.

    The `limits` rise, so the lower of a pair's two is that of its first.
    """
    rough, blocks = _Rough(vectors), [list[np.ndarray]() for _ in range(0, len(vectors), ROWS)]
    tiles = [rough.columns[n : n + COLUMNS].T.copy() for n in range(0, len(vectors), COLUMNS)]
    top = 127 * WEIGHT_LEVELS * vectors.shape[1]

    def search(start: int) -> None:
        own = []
        for first in range(start - start % COLUMNS, len(vectors), COLUMNS):
            table = rough(start, tiles[first // COLUMNS])
            a, b = np.divmod(hits := np.flatnonzero(table > limits[start]), table.shape[1])
            own.append([a + start, b + first, table.ravel()[hits]])
        a, b, scores = np.hstack(own)
        distances = (top - scores) * ((1 << 18) - 1) // top << BITS
        for row, other in (a, b), (b, a):
            packed = np.sort(
                (row << ROW_SHIFT | distances | other)[(a < b) & (scores > limits[row])]
            )
            edges = np.searchsorted(packed, np.arange(1, len(blocks)) * ROWS << ROW_SHIFT)
            for block, part in zip(blocks, np.split(packed, edges), strict=True):
                block += [part] if len(part) else []

    list(_each("Neighbours", search, len(vectors)))
    return blocks


def nearest_others(vectors: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """As `nearest` gives them, with each row hidden from itself."""
    order = np.argsort(limits := _limits(vectors, count), kind="stable")
    blocks, width = _close_pairs(vectors[order], limits[order]), round(count * SPARE)
    rows, best = (np.empty((len(vectors), count), kind) for kind in (np.int32, np.float32))

    def score(start: int) -> np.ndarray:
        """Returns the rows that too few came close to."""
        packed = np.sort(np.concatenate([*blocks[start // ROWS], [np.iinfo(np.int64).max]]))
        own = order[start : start + ROWS]
        firsts = np.searchsorted(packed, start + np.arange(len(own) + 1) << ROW_SHIFT)
        places = (firsts[:-1, None] + np.arange(width)).clip(max=len(packed) - 1)
        others = order[(packed[places] & (1 << BITS) - 1).clip(max=len(order) - 1)]
        cosines = np.array([vectors[row] @ vectors[n] for n, row in zip(own, others, strict=True)])
        rows[own], best[own] = (part[:, :count] for part in in_order(others, cosines))
        return own[np.diff(firsts) < width]

    if len(few := np.concatenate(list(_each("Scoring", score, len(vectors))))):
        rows[few], best[few] = nearest(vectors[few], vectors, count, (few, np.arange(len(vectors))))
    return rows, best
