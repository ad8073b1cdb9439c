"""What a matcher is: work on each image, then work on each pair."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import wraps
from itertools import pairwise
from typing import Any, TypeVar, cast

import keras
import tensorflow as tf
from keras import ops

from pairsight.backbones.normalization import NormSettings
from pairsight.core.network import Objective
from pairsight.core.replicas import Tensor, gather, mean_share, replica_count
from pairsight.tasks.reid.losses import LOSSES
from pairsight.tasks.reid.matchers import Design
from pairsight.tasks.reid.settings import ReidRun

STRIPES = 4

Features = dict[str, Tensor]
Part = TypeVar("Part")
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


def gathered(features: Features) -> Features:
    return gather(features)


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
    design = Design()

    def __init__(self, context: Context, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.context, self.options = context, context.settings.matcher
        weights = context.settings.loss_weights(self.design.losses)
        self.criteria = [
            LOSSES.resolve(name)(context.settings, context.identities, name, weight)
            for name, weight in weights.items()
        ]

    def vectors(self, maps: Tensor, training: bool) -> Tensor:
        """What losses see of each image: the embedding, or a vector in its direction."""
        return self.embed(maps, training)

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

    def parts(self, a: Features, b: Features) -> Features:
        """`cosine` and `match`, if validation is to choose `self.weight`, that of the second."""
        raise NotImplementedError

    def match_sides(self, outputs: "Outputs") -> tuple[Features, Features]:
        """What `match_rows` takes of each image, as a and as b. A second call makes nothing new."""
        return outputs.sides

    def match_rows(self, outputs: "Outputs", own: Tensor, others: Tensor) -> Tensor:
        """Training logits for rows of this replica with rows of the global batch."""
        a, b = self.match_sides(outputs)
        everyone = take(gathered(b), others)
        return ops.cast(self.compare(take(a, own), everyone, True).score, "float32")

    def objective(self, maps: Tensor, batch: Mapping[str, Tensor]) -> Objective:
        """The weighted sum of the run's losses."""
        outputs, total = Outputs(self, maps, batch), Objective({})
        if replica_count() > 1:
            gather([loss.gathers(outputs) for loss in self.criteria])
        for loss in self.criteria:
            part = loss.objective(outputs, batch)
            for name, value in part.losses.items():
                total.losses[name] = total.losses.get(name, 0) + loss.factor * value
            total.statistics |= part.statistics
        if outputs.penalty is not None:
            total.losses["penalty"] = mean_share(outputs.penalty, batch["weights"])
        return total


def _once(make: Callable[["Outputs"], Part]) -> Callable[["Outputs"], Part]:
    """Not `cached_property`: in Python 3.11 it holds one lock for all instances, and a replica that
    waits for the others in a batch norm would keep them out for ever."""

    @wraps(make)
    def made(outputs: "Outputs") -> Part:
        if make not in outputs.made:
            outputs.made[make] = make(outputs)
        return cast(Part, outputs.made[make])

    return made


class Outputs:
    """What a loss gets: any matcher's work on one replica's images, each part made on first use."""

    def __init__(self, matcher: Matcher, maps: Tensor, batch: Mapping[str, Tensor]) -> None:
        self.matcher, self.maps, self.batch = matcher, maps, batch
        self.penalty: Tensor | None = None
        self.made: dict[object, object] = {}

    @property
    @_once
    def vectors(self) -> Tensor:
        given = self.batch.get("embeddings")  # by a rescorer's base
        return self.matcher.vectors(self.maps, True) if given is None else given

    @property
    @_once
    def embeddings(self) -> Tensor:
        """(images, length): the vectors at unit length."""
        return unit_length(self.vectors)

    @property
    @_once
    def sides(self) -> tuple[Features, Features]:
        """Every image as a and as b; in a listed batch, the first half as a and the rest as b."""
        matcher = self.matcher
        a = b = matcher.encode(self.maps, True)
        if "pairs" not in self.batch:
            halves = {name: tf.split(values, 2) for name, values in a.items()}
            a, b = ({name: both[side] for name, both in halves.items()} for side in (0, 1))
        elif not matcher.two_sided:
            return (matcher.encode_side(a, "a", True),) * 2
        return matcher.encode_side(a, "a", True), matcher.encode_side(b, "b", True)

    @property
    @_once
    def scores(self) -> Tensor:
        """(pairs,), for the batch's own pairs."""
        a, b = self.sides
        if "pairs" in self.batch:
            # They index the global batch, so other replicas' images are needed too.
            (a, b), pairs = gather((a, b)), self.batch["pairs"]
            a, b = take(a, pairs[:, 0]), take(b, pairs[:, 1])
        result = self.matcher.compare(a, b, True)
        self.penalty = result.penalty
        return ops.cast(result.score, "float32")
