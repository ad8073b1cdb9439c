"""The photos that a query's cells vote for, found through an inverted file of all their cells.

A model's vocabulary never changes, so a photo's words are stored with it, and adding one photo
touches no other.
"""

import base64
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pairsight.data.neighbours import highest
from pairsight.progress import progress
from pairsight.tasks.reid.retrieval import cells
from pairsight.tasks.reid.retrieval.cells import ASKING, CELL_LEVELS, Features
from pairsight.tasks.reid.retrieval.scorer import Scorer

WORDS, ROUNDS, LEARNT_CELLS = 2048, 4, 120_000
COMPARISONS, MOST_PROBES = 8_000_000, 16
"""A query's cells look under as many words each as make about this many comparisons in all."""
CROWDED, LEAST_CROWD = 20, 2000
"""A word with so many times the mean number of cells, as a blank patch has, is passed over."""
QUERIES_AT_ONCE = 32
MOST_TRIALS, SHORTLIST = 300, 30
"""Where a catalogue is tried on itself, or every photo is a query."""
SHOWN = 24


def _words(vectors: np.ndarray, vocabulary: np.ndarray) -> np.ndarray:
    parts = np.array_split(vectors, len(vectors) // 512 + 1)
    return np.concatenate([(part @ vocabulary.T).argmax(axis=1) for part in parts])


def learn_vocabulary(vectors: np.ndarray) -> str:
    """Spherical k-means, as text for a calibration."""
    vectors = np.random.default_rng(0).permutation(vectors)[:LEARNT_CELLS]
    centres = vectors[: min(WORDS, len(vectors) // 32 + 1)].copy()
    for _ in range(ROUNDS):
        np.add.at(centres, _words(vectors, centres), vectors)
        centres /= np.linalg.norm(centres, axis=1, keepdims=True).clip(1e-6)
    return base64.b64encode(np.rint(127 * centres).astype(np.int8).tobytes()).decode()


def _vocabulary(calibration: Mapping[str, Any], width: int) -> np.ndarray:
    stored = np.frombuffer(base64.b64decode(calibration["local"]["vocabulary"]), np.int8)
    return stored.reshape(-1, width).astype(np.float32)


def records(features: Features, calibration: Mapping[str, Any]) -> np.ndarray:
    """For each photo, all that a search needs of it, in one structured row."""
    stored = {"embedding": features["embedding"], **cells.rounded(features)}
    vocabulary = _vocabulary(calibration, stored["cells"].shape[2])
    words = [_words(own.astype(np.float32), vocabulary) for own in stored["cells"]]
    stored["words"] = np.array(words, np.uint16)
    rows = np.empty(len(words), [(name, v.dtype, v.shape[1:]) for name, v in stored.items()])
    for name, values in stored.items():
        rows[name] = values
    return rows


def features_of(rows: np.ndarray) -> dict[str, np.ndarray]:
    return {"embedding": rows["embedding"], **cells.restored(rows)}


class CellIndex:
    def __init__(self, rows: np.ndarray, calibration: Mapping[str, Any]) -> None:
        self.rows, self.least = rows, calibration["local"]["least"] * CELL_LEVELS**2
        self.vocabulary = _vocabulary(calibration, rows["cells"].shape[2])
        self.each, count = rows["words"].shape[1], len(self.vocabulary)
        # Background goes under a word of its own, which nothing looks under.
        words = np.where(rows["weights"] > 0, rows["words"], count).ravel()
        self.entries, sizes = np.argsort(words, kind="stable"), np.bincount(words, minlength=count)
        self.starts, sizes = np.cumsum([0, *sizes[:count]]), sizes[:count]
        self.sizes = np.where(sizes > max(CROWDED * sizes.mean(), LEAST_CROWD), 0, sizes)
        per_probe = self.each // ASKING * (1 + self.sizes @ self.sizes / max(1, self.sizes.sum()))
        self.probes = int(np.clip(COMPARISONS / per_probe, 1, min(MOST_PROBES, count)))

    def _hits(self, queries: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Word by word: places in the table of (queries, rows), and the votes for them."""
        count, own = self.each // ASKING, self.rows[queries]
        asking = own["cells"][:, :count].reshape(len(own) * count, -1).astype(np.float32)
        weights, width = own["weights"][:, :count].ravel() / 255, asking.shape[1]
        words = highest(asking @ self.vocabulary.T, self.probes)[0].ravel()
        order = np.argsort(words, kind="stable")
        used, firsts = np.unique(words[order], return_index=True)
        # A cell as one item is gathered several times as fast.
        stored = self.rows["cells"].view(f"V{width}")[..., 0]
        for word, askers in zip(used, np.split(order // self.probes, firsts[1:]), strict=True):
            entries = self.entries[self.starts[word] :][: self.sizes[word]]
            cell = entries - (photos := entries // self.each) * self.each
            known = stored[photos, cell].view(np.int8).reshape(-1, width).astype(np.float32)
            products = (asking[askers] @ known.T).ravel()
            a, b = np.divmod(hits := np.flatnonzero(products > self.least), max(len(photos), 1))
            shares = weights[askers[a]] * self.rows["weights"][photos[b], cell[b]]
            places = askers[a] // count * len(self.rows) + photos[b]
            yield places, shares * (products[hits] - self.least) ** 2

    def _votes(self, queries: np.ndarray) -> np.ndarray:
        table = np.zeros((len(queries), len(self.rows)))
        for places, votes in self._hits(queries):
            np.add.at(table.ravel(), places, votes)
        return table

    def votes(self, queries: np.ndarray) -> np.ndarray:
        """(queries, rows), from 0 to 1. Few of a query's photos get more than a half."""
        found = np.empty((len(queries), len(self.rows)), np.float32)
        with progress("Cells", len(queries), "image") as bar:
            for start in range(0, len(queries), QUERIES_AT_ONCE):
                votes = self._votes(queries[start : start + QUERIES_AT_ONCE])
                usual = 3 * votes.mean(axis=1, where=votes <= np.quantile(votes, 0.9, 1)[:, None])
                found[start : start + len(votes)] = cells.saturated(votes, usual[:, None] + 1)
                bar.update(len(votes))
        return found


@dataclass(frozen=True, kw_only=True)
class CellScorer(Scorer):
    """Cells make the shortlist, since a weak embedding would lose the right individual."""

    rows: np.ndarray
    """The photos' `records`."""
    calibration: Mapping[str, Any]

    @classmethod
    def of(
        cls,
        rows: np.ndarray,
        calibration: Mapping[str, Any],
        compare: Callable[[Features, Features], np.ndarray],
        shortlist: int = SHORTLIST,
    ) -> "CellScorer":
        def scores(a: np.ndarray, b: np.ndarray) -> np.ndarray:
            found = np.empty(len(a), np.float32)
            with progress("Pairs", len(a), "pair") as bar:
                for part in np.array_split(np.arange(len(a)), -(-len(a) // 8)):
                    found[part] = compare(features_of(rows[a[part]]), features_of(rows[b[part]]))
                    bar.update(len(part))
            return found

        vectors, share = np.ascontiguousarray(rows["embedding"]), calibration["local"]["share"]
        return cls(
            vectors, scores, shortlist, share, MOST_TRIALS, rows=rows, calibration=calibration
        )

    @cached_property
    def _index(self) -> CellIndex:
        return CellIndex(self.rows, self.calibration)

    def table(self, queries: np.ndarray, gallery: np.ndarray) -> np.ndarray:
        votes = self._index.votes(queries)[:, gallery]
        return np.asarray(self.share * super().table(queries, gallery) + (1 - self.share) * votes)

    _nearest = Scorer._by_table

    def matched_places(self, a: int, b: int) -> list[list[float]]:
        local, query = self.calibration["local"], cells.restored(self.rows[a])
        found = cells.matches(
            query, cells.restored(self.rows[[b]]), local["least"], local["upright"]
        )
        start, end, strength = (values[0] for values in found)
        best = np.argsort(-strength)[: min(SHOWN, np.count_nonzero(strength))]
        best = best[np.argsort(start[best].real, kind="stable")]
        places = np.column_stack(
            [part(z[best]) for z in (start, end) for part in (np.real, np.imag)]
        )
        return list((places / np.tile(local["grid"][::-1], 2)).round(3).tolist())
