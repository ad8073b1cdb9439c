"""Losses on cosines: to each identity's own direction, and between all images of a batch."""

from collections.abc import Mapping

import keras
import tensorflow as tf
from keras import ops

from pairsight.core.network import Objective
from pairsight.core.replicas import Tensor, gather, mean_share
from pairsight.tasks.reid.losses.base import Loss
from pairsight.tasks.reid.losses.standard import FAR
from pairsight.tasks.reid.matchers.base import Outputs

POSITIVE_SCALE, NEGATIVE_SCALE, BOUNDARY, MINING_MARGIN = 2.0, 40.0, 0.5, 0.1
"""Of the multi-similarity loss."""


class CosineMargin(Loss):
    """CosFace (Wang et al., 2018). Like `identity`, it holds all identities to differ."""

    def build(self, shape: tuple[int, ...]) -> None:
        start = keras.initializers.RandomNormal(stddev=0.01)
        self.kernel = self.add_weight((shape[-1], self.identities), start, name="kernel")

    def objective(self, outputs: Outputs, batch: Mapping[str, Tensor]) -> Objective:
        if self.settings.unlisted_pairs == "ignore":
            return Objective({})
        options, own = self.options, ops.one_hot(batch["identities"], self.identities)
        cosines = outputs.embeddings @ tf.math.l2_normalize(self.kernel, axis=0)
        logits = options.cosine_scale * (cosines - options.cosine_margin * own)
        targets = own * (1 - options.label_smoothing) + options.label_smoothing / self.identities
        losses = tf.nn.softmax_cross_entropy_with_logits(targets, logits)
        return Objective({"cosine_margin": mean_share(losses)})


def _cosines(outputs: Outputs) -> Tensor:
    """(own images, global images)."""
    return tf.matmul(outputs.embeddings, gather(outputs.embeddings), transpose_b=True)


def _soft_max(values: Tensor, mask: Tensor) -> Tensor:
    return ops.logsumexp(ops.where(mask, values, -FAR), axis=1)


def _usable(batch: Mapping[str, Tensor]) -> Tensor:
    return ops.any(batch["positives"], axis=1) & ops.any(batch["negatives"], axis=1)


class Circle(Loss):
    """Sun et al., 2020, over all pairs of a batch: each counts by its distance from its goal."""

    def objective(self, outputs: Outputs, batch: Mapping[str, Tensor]) -> Objective:
        cosines, margin = _cosines(outputs), self.options.circle_margin
        fixed, scale = tf.stop_gradient(cosines), self.options.circle_scale
        pulls = scale * ops.relu(1 + margin - fixed) * (1 - margin - cosines)
        pushes = scale * ops.relu(fixed + margin) * (cosines - margin)
        both = _soft_max(pulls, batch["positives"]) + _soft_max(pushes, batch["negatives"])
        return Objective({"circle": mean_share(ops.softplus(both), _usable(batch))})


class MultiSimilarity(Loss):
    """Wang et al., 2019, on the pairs that lie near or beyond the hardest of the other kind."""

    def objective(self, outputs: Outputs, batch: Mapping[str, Tensor]) -> Objective:
        cosines, positives, negatives = _cosines(outputs), batch["positives"], batch["negatives"]
        furthest = ops.min(ops.where(positives, cosines, FAR), axis=1, keepdims=True)
        closest = ops.max(ops.where(negatives, cosines, -FAR), axis=1, keepdims=True)
        positives &= cosines < closest + MINING_MARGIN
        negatives &= cosines > furthest - MINING_MARGIN
        pulls = ops.softplus(_soft_max(POSITIVE_SCALE * (BOUNDARY - cosines), positives))
        pushes = ops.softplus(_soft_max(NEGATIVE_SCALE * (cosines - BOUNDARY), negatives))
        losses = pulls / POSITIVE_SCALE + pushes / NEGATIVE_SCALE
        return Objective({"multi_similarity": mean_share(losses, _usable(batch))})
