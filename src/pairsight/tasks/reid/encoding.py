"""Encoding each image once, and scoring pairs from the cached features."""

from collections.abc import Callable, Mapping
from functools import cached_property
from itertools import product

import numpy as np

from pairsight.core.batches import joined
from pairsight.core.model import Model
from pairsight.core.sampling import even_size
from pairsight.core.settings import RunSettings
from pairsight.progress import progress
from pairsight.tasks.reid.retrieval.cell_index import SHORTLIST, CellScorer, records

Arrays = Mapping[str, np.ndarray]

# A pair runner's traits: `Matcher` has their meanings.
HAS_EMBEDDING, RESCORES, WEIGHTED = "has_embedding", "rescores", "weighted"
HAS_CELLS = "has_cells"
"""Its features are those of `retrieval.cells`, which make their own shortlist."""
SHOWS_UNTRAINED = "shows_untrained"
"""The runner has `encode_with_untrained`, which also gives its backbones' own embeddings."""
SPLITS = "splits"
"""The runner has `lower`, its frozen layers, and `encode_lower`, which carries on from there."""
UNTRAINED = "untrained:"
"""What the name of such an embedding has before its backbone's."""

BATCH_BYTES = 16 << 20
MOST_REMEMBERED = 2_000_000


def compare(
    model: Model[RunSettings],
    a: Arrays,
    b: Arrays,
    rows_a: np.ndarray,
    rows_b: np.ndarray,
    method: str = "compare",
) -> dict[str, np.ndarray]:
    """The outputs of `method` for the pairs (a[rows_a[i]], b[rows_b[i]])."""
    needed, least = model.runner.inputs("compare"), model.settings.evaluation.batch_size
    a, b = {name: a[name] for name in needed["a"]}, {name: b[name] for name in needed["b"]}
    pair_bytes = sum(values[0].nbytes for side in (a, b) for values in side.values())
    size = even_size(len(rows_a), int(np.clip(BATCH_BYTES // pair_bytes, least, 4096)))
    results = []
    with progress("Pairs", len(rows_a), "pair") as bar:
        for start in range(0, len(rows_a), size):
            first, second = rows_a[start : start + size], rows_b[start : start + size]
            sides = {n: v[first] for n, v in a.items()}, {n: v[second] for n, v in b.items()}
            results.append(model.runner.run(method, *sides, size=size))
            bar.update(len(first))
    return {name: np.concatenate([result[name] for result in results]) for name in results[0]}


def cell_scorer(model: Model[RunSettings], rows: np.ndarray, shortlist: int) -> CellScorer:
    def scores(a: Arrays, b: Arrays) -> np.ndarray:
        return model.runner.run("compare", dict(a), dict(b))["score"]

    return CellScorer.of(rows, model.calibration, scores, shortlist)


class Encoded:
    """Some images of a dataset, encoded, and addressed by their ids."""

    def __init__(
        self,
        model: Model[RunSettings],
        load: Callable[[int], np.ndarray],
        *images: np.ndarray,
        method: str = "encode",
    ) -> None:
        self.model = model
        self.images = np.unique(np.concatenate([ids.ravel() for ids in images]))
        self.features = model.collect(method, load, self.images)

    @cached_property
    def cells(self) -> CellScorer | None:
        """Its rows are those of `images`."""
        if HAS_CELLS not in self.model.runner.traits:
            return None
        return cell_scorer(self.model, records(self.features, self.model.calibration), SHORTLIST)

    def embeddings(self, images: np.ndarray, name: str = "embedding") -> np.ndarray:
        return np.asarray(self.features[name][np.searchsorted(self.images, images)])

    def compare(
        self, a: np.ndarray, b: np.ndarray, method: str = "compare"
    ) -> dict[str, np.ndarray]:
        """`a` and `b` are broadcast against each other; so is the start of each result's shape."""
        a, b = np.broadcast_arrays(a, b)
        rows = (np.searchsorted(self.images, side.ravel()) for side in (a, b))
        if self.cells:
            return {"score": self.cells.scores(*rows).reshape(a.shape)}
        results = compare(self.model, self.features, self.features, next(rows), next(rows), method)
        return {
            name: values.reshape(a.shape + values.shape[1:]) for name, values in results.items()
        }

    def scores(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return self.compare(a, b)["score"]


class Remembering(Encoded):
    """For several rankings of the same images, whose shortlists differ little."""

    def __init__(self, encoded: Encoded) -> None:
        self.model, self.images, self.features = encoded.model, encoded.images, encoded.features
        self._pairs, self._scores = np.empty(0, np.int64), np.empty(0, np.float32)

    def scores(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        if (pairs := np.asarray(a, np.int64) << 32 | b).size + len(self._pairs) > MOST_REMEMBERED:
            return super().scores(a, b)
        if len(new := np.setdiff1d(pairs, self._pairs)):
            scores = np.append(self._scores, super().scores(new >> 32, new & 0xFFFFFFFF))
            order = np.argsort(known := np.append(self._pairs, new))
            self._pairs, self._scores = known[order], scores[order]
        return np.asarray(self._scores[np.searchsorted(self._pairs, pairs)])


class EncodedFromLower(Encoded):
    """The same, from the maps that `lower_maps.with_lower_maps` keeps."""

    def __init__(self, model: Model[RunSettings], arrays: Arrays, *images: np.ndarray) -> None:
        self.model = model
        self.images = np.unique(np.concatenate([ids.ravel() for ids in images]))
        rows = np.searchsorted(arrays["lower_images"], self.images)
        size = even_size(len(rows), model.settings.evaluation.batch_size)
        batches = (
            model.runner.run("encode_lower", arrays["lower_maps"][rows[n : n + size]], size=size)
            for n in range(0, len(rows), size)
        )
        self.features = joined(batches, len(rows))


class EncodedOnDemand:
    """Each image is encoded when a pair first needs it."""

    def __init__(self, model: Model[RunSettings], load: Callable[[int], np.ndarray]) -> None:
        self.model, self.load, self.parts = model, load, list[Encoded]()

    def embeddings(self, images: np.ndarray) -> np.ndarray:
        """Of images that are not yet encoded, and that pairs will need."""
        self.parts.append(Encoded(self.model, self.load, images))
        return self.parts[-1].embeddings(images)

    def scores(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        new = np.setdiff1d([a, b], np.concatenate([a[:0], *(part.images for part in self.parts)]))
        if len(new):
            self.parts.append(Encoded(self.model, self.load, new))
        scores = np.empty(len(a), np.float32)
        for one, other in product(self.parts, repeat=2):
            if (own := np.isin(a, one.images) & np.isin(b, other.images)).any():
                if one is other:
                    scores[own] = one.scores(a[own], b[own])
                    continue
                rows = np.searchsorted(one.images, a[own]), np.searchsorted(other.images, b[own])
                scores[own] = compare(self.model, one.features, other.features, *rows)["score"]
        return scores
