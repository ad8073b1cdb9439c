"""What a matcher is: work on each image, then work on each pair."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import keras
import tensorflow as tf
from keras import ops

from pairsight.backbones.normalization import NormSettings
from pairsight.tasks.reid.settings import ReidRun
from pairsight.training.network import Objective
from pairsight.training.replicas import Tensor, gather, mean_share

STRIPES = 4

Features = dict[str, Tensor]
"""Each tensor has one row per image."""


@dataclass(frozen=True)
class Context:
    settings: ReidRun
    norm: NormSettings
    shape: tuple[int, int, int]
    """Height, width and channels of the backbone's map."""
    identities: int
    """In the training split."""
    top_channels: int
    """How many of the map's channels, from the first, are the backbone's top endpoint."""


@dataclass
class Comparison:
    score: Tensor
    """(pairs,). Higher means more alike; a logit, unless the matcher has its own `pair_loss`."""
    penalty: Tensor | None = None
    """(pairs,), added to the loss."""
    attention: tuple[Tensor, Tensor] | None = None
    """Two (pairs, height, width) maps of where the matcher looked in image a and in image b."""


def unit_length(vectors: Tensor) -> Tensor:
    return tf.math.l2_normalize(ops.cast(vectors, "float32"), axis=-1)


def take(features: Features, rows: Tensor) -> Features:
    return {name: tf.gather(values, rows) for name, values in features.items()}


def _prefixed(features: Features, prefix: str) -> Features:
    return {prefix + name: values for name, values in features.items()}


class Matcher(keras.layers.Layer):
    """Subclasses make their layers in `__init__` and define `compare`."""

    two_sided = False
    """Whether an image is encoded differently as a (the probe) and as b (the gallery image)."""
    has_embedding = False
    """Whether `embed` is trained to compare images, and not only pooled."""
    rescores = True
    """Whether `compare` knows more than the embeddings do."""
    wants_detail = False
    """Whether the map also holds the backbone's stage before the top, on that stage's grid."""

    def __init__(self, context: Context, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.context, self.options = context, context.settings.matcher

    def embed(self, maps: Tensor, training: bool) -> Tensor:
        """One unit vector per image, for shortlists: by default the means of horizontal stripes."""
        count = min(STRIPES, maps.shape[1])
        edges = [maps.shape[1] * index // count for index in range(count + 1)]
        means = [ops.mean(maps[:, top:end], axis=(1, 2)) for top, end in pairwise(edges)]
        return unit_length(ops.concatenate(means, axis=-1))

    def encode(self, maps: Tensor, training: bool) -> Features:
        """All the work that depends on one image, whichever side it is on."""
        return {"map": maps}

    def encode_side(self, features: Features, side: str, training: bool) -> Features:
        """For a `two_sided` matcher: what `compare` needs of an image on side "a" or "b"."""
        return features

    def compare(self, a: Features, b: Features, training: bool) -> Comparison:
        raise NotImplementedError

    def pair_loss(self, scores: Tensor, labels: Tensor) -> Tensor:
        """Per pair. A two-way softmax's cross-entropy, given the difference of its logits."""
        return tf.nn.sigmoid_cross_entropy_with_logits(labels, scores)

    def features(self, maps: Tensor, sides: str = "ab") -> Features:
        """Everything to cache of an image for use on these sides, with its `embedding`."""
        shared = self.encode(maps, False)
        stored = {} if self.two_sided else shared
        for side in sides if self.two_sided else "":
            stored |= _prefixed(self.encode_side(shared, side, False), f"{side}_")
        return stored if "embedding" in stored else stored | {"embedding": self.embed(maps, False)}

    def side(self, stored: Mapping[str, Tensor], side: str) -> Features:
        """The part of `features` that `compare` takes on this side."""
        if not self.two_sided:
            return dict(stored)
        return {name[2:]: values for name, values in stored.items() if name[:2] == f"{side}_"}

    def objective(self, maps: Tensor, batch: Mapping[str, Tensor]) -> Objective:
        shared = self.encode(maps, True)
        if "pairs" in batch:
            a, b = self._indexed_pairs(shared, batch["pairs"])
        else:
            halves = {name: tf.split(values, 2) for name, values in shared.items()}
            a = self.encode_side({name: both[0] for name, both in halves.items()}, "a", True)
            b = self.encode_side({name: both[1] for name, both in halves.items()}, "b", True)
        result = self.compare(a, b, True)
        scores, labels, weights = (
            ops.cast(result.score, "float32"),
            batch["labels"],
            batch["weights"],
        )
        losses = {"pair": mean_share(self.pair_loss(scores, labels), weights)}
        if result.penalty is not None:
            losses["penalty"] = mean_share(result.penalty, weights)
        statistics = {
            "positive_score": mean_share(scores, weights * labels),
            "negative_score": mean_share(scores, weights * (1 - labels)),
        }
        return Objective(losses, statistics)

    def _indexed_pairs(self, shared: Features, pairs: Tensor) -> tuple[Features, Features]:
        """`pairs` index the global batch, so other replicas' images are needed too."""

        def everyone(side: str) -> Features:
            features = self.encode_side(shared, side, True)
            return {name: gather(values) for name, values in features.items()}

        a = everyone("a")
        return take(a, pairs[:, 0]), take(everyone("b") if self.two_sided else a, pairs[:, 1])
