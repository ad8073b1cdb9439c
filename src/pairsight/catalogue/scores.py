"""The stored features of a catalogue's crops, as a scorer."""

from dataclasses import dataclass

import numpy as np

from pairsight.files import Json
from pairsight.tasks.reid.retrieval.scorer import SHORTLIST, Scorer

FALL = 0.02
"""A pair that was never scored lies under the crop's worst match, by this much of its distance."""


@dataclass(frozen=True, kw_only=True)
class StoredScorer(Scorer):
    """For a matcher or cells: each crop's best matches have their scores, and no others do."""

    keys: np.ndarray
    """Sorted: a pair's first row times the number of rows, plus its second."""
    values: np.ndarray
    floors: np.ndarray

    @classmethod
    def of(
        cls, embeddings: np.ndarray, a: np.ndarray, b: np.ndarray, scores: np.ndarray, model: Json
    ) -> "StoredScorer":
        count, own = len(embeddings), np.arange(len(embeddings))
        floors = np.full(count, model["perfect"], np.float32)
        np.minimum.at(floors, a, scores)
        floors = floors.clip(max=min(np.median(floors), model["calibration"]["threshold"]))
        pairs = np.concatenate([a * count + b, b * count + a, own * count + own])
        keys, firsts = np.unique(pairs, return_index=True)
        values = np.concatenate([scores, scores, np.full(count, model["perfect"])])[firsts]

        def score(a: np.ndarray, b: np.ndarray) -> np.ndarray:
            places = np.searchsorted(keys, wanted := a.astype(int) * count + b)
            guesses = floors[a] - FALL * (1 - Scorer(embeddings).scores(a, b))
            return np.where(keys[places] == wanted, values[places], guesses).astype(np.float32)

        return cls(
            embeddings, score, SHORTLIST, model["share"], keys=keys, values=values, floors=floors
        )

    def table(self, queries: np.ndarray, gallery: np.ndarray) -> np.ndarray:
        count = len(self.embeddings)
        table = self.floors[queries, None] - FALL * (
            1 - self.embeddings[queries] @ self.embeddings.T
        )
        for row, query in zip(table, queries.tolist(), strict=True):
            own = slice(*np.searchsorted(self.keys, [query * count, (query + 1) * count]))
            row[self.keys[own] % count] = self.values[own]
        return np.asarray(table[:, gallery])

    _nearest = Scorer._by_table
