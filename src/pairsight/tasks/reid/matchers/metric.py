"""The modern embedding: GeM pooling and BNNeck, trained with triplet and identity losses."""

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf
from keras import ops

from pairsight.backbones.normalization import BatchNorm
from pairsight.tasks.reid.matchers.base import Comparison, Context, Features, Matcher, unit_length
from pairsight.training.network import Objective
from pairsight.training.replicas import Tensor, gather, mean_share

FAR = 1e9


def batch_hard(vectors: Tensor, positives: Tensor, negatives: Tensor, margin: float) -> Objective:
    """Each of this replica's anchors against its furthest positive and closest negative.

    The masks are (own images, global images), so mining sees the whole batch.
    """
    everyone = gather(vectors)
    squares = (
        ops.sum(ops.square(vectors), axis=1, keepdims=True)
        + ops.sum(ops.square(everyone), axis=1)
        - 2 * tf.matmul(vectors, everyone, transpose_b=True)
    )
    distances = ops.sqrt(ops.maximum(squares, 1e-12))
    furthest_positive = ops.max(ops.where(positives, distances, 0.0), axis=1)
    closest_negative = ops.min(ops.where(negatives, distances, FAR), axis=1)
    usable = ops.any(positives, axis=1) & ops.any(negatives, axis=1)
    return Objective(
        {"triplet": mean_share(ops.relu(furthest_positive - closest_negative + margin), usable)},
        {
            "positive_distance": mean_share(furthest_positive, usable),
            "negative_distance": mean_share(closest_negative, usable),
        },
    )


class Metric(Matcher):
    has_embedding = True
    rescores = False

    def __init__(self, context: Context, **kwargs: Any) -> None:
        super().__init__(context, **kwargs)
        start = keras.initializers.Constant(3.0)
        self.power = self.add_weight((), start, name="gem_power", autocast=False)
        self.neck = BatchNorm(
            context.norm, scale=True, center=False, epsilon=1e-5, name="neck", dtype="float32"
        )
        self.classifier = None
        # The identity loss holds all identities to differ, which `ignore` says is not known.
        if self.options.identity_weight and context.settings.unlisted_pairs == "negative":
            self.classifier = keras.layers.Dense(
                context.identities,
                use_bias=False,
                kernel_initializer=keras.initializers.RandomNormal(stddev=0.001),
                name="identities",
                dtype="float32",
            )
            self.classifier.build((None, context.top_channels))

    def _pool(self, maps: Tensor) -> Tensor:
        power = ops.maximum(self.power, 1.0)
        top = ops.cast(maps[..., : self.context.top_channels], "float32")
        logs = ops.log(ops.maximum(top, 1e-6))
        return ops.exp(ops.log(ops.mean(ops.exp(power * logs), axis=(1, 2)) + 1e-30) / power)

    def embed(self, maps: Tensor, training: bool) -> Tensor:
        return unit_length(self.neck(self._pool(maps), training=training))

    def encode(self, maps: Tensor, training: bool) -> Features:
        return {"embedding": self.embed(maps, training)}

    def compare(self, a: Features, b: Features, training: bool) -> Comparison:
        return Comparison(ops.sum(a["embedding"] * b["embedding"], axis=-1))

    def objective(self, maps: Tensor, batch: Mapping[str, Tensor]) -> Objective:
        return self._embedding_objective(maps, batch)[0]

    def _embedding_objective(
        self, maps: Tensor, batch: Mapping[str, Tensor]
    ) -> tuple[Objective, Tensor]:
        necked = self.neck(self._pool(maps), training=True)
        margin = 0.3 if self.options.margin is None else self.options.margin
        # On raw features the hardest pairs outweigh the identity loss early on, and the quickest
        # way to please them is to shrink every distance.
        embeddings = unit_length(necked)
        objective = batch_hard(embeddings, batch["positives"], batch["negatives"], margin)
        if self.classifier is not None:
            count, smoothing = self.context.identities, self.options.label_smoothing
            targets = ops.one_hot(batch["identities"], count) * (1 - smoothing) + smoothing / count
            losses = tf.nn.softmax_cross_entropy_with_logits(targets, self.classifier(necked))
            objective.losses["identity"] = self.options.identity_weight * mean_share(losses)
        return objective, embeddings
