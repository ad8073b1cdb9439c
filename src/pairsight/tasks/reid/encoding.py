"""Encoding each image once, and scoring pairs from the cached features."""

from collections.abc import Callable, Mapping
from itertools import product

import numpy as np

from pairsight.core.batches import joined
from pairsight.core.model import Model
from pairsight.core.sampling import even_size
from pairsight.core.settings import RunSettings
from pairsight.progress import progress

Arrays = Mapping[str, np.ndarray]

# A pair runner's traits: `Matcher` has their meanings.
HAS_EMBEDDING, RESCORES, WEIGHTED = "has_embedding", "rescores", "weighted"
SHOWS_UNTRAINED = "shows_untrained"
"""The runner has `encode_with_untrained`, which also gives its backbones' own embeddings."""
SPLITS = "splits"
"""The runner has `lower`, its frozen layers, and `encode_lower`, which carries on from there."""
UNTRAINED = "untrained:"
"""What the name of such an embedding has before its backbone's."""

BATCH_BYTES = 16 << 20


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

    def embeddings(self, images: np.ndarray, name: str = "embedding") -> np.ndarray:
        return np.asarray(self.features[name][np.searchsorted(self.images, images)])

    def compare(
        self, a: np.ndarray, b: np.ndarray, method: str = "compare"
    ) -> dict[str, np.ndarray]:
        """`a` and `b` are broadcast against each other; so is the start of each result's shape."""
        a, b = np.broadcast_arrays(a, b)
        rows = (np.searchsorted(self.images, side.ravel()) for side in (a, b))
        results = compare(self.model, self.features, self.features, next(rows), next(rows), method)
        return {
            name: values.reshape(a.shape + values.shape[1:]) for name, values in results.items()
        }

    def scores(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return self.compare(a, b)["score"]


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

    def scores(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        new = np.setdiff1d([a, b], np.concatenate([a[:0], *(part.images for part in self.parts)]))
        if len(new):
            self.parts.append(Encoded(self.model, self.load, new))
        scores = np.empty(len(a), np.float32)
        for one, other in product(self.parts, repeat=2):
            if (own := np.isin(a, one.images) & np.isin(b, other.images)).any():
                rows = np.searchsorted(one.images, a[own]), np.searchsorted(other.images, b[own])
                scores[own] = compare(self.model, one.features, other.features, *rows)["score"]
        return scores
