"""The built-in losses: on pairs' scores, on embeddings and on shortlists."""

from collections.abc import Mapping

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from pairsight.core.network import Objective
from pairsight.core.replicas import Tensor, gather, mean_share, mean_shares
from pairsight.tasks.reid.losses.base import Loss
from pairsight.tasks.reid.matchers.base import Outputs
from pairsight.tasks.reid.settings import ReidRun

FAR = 1e9


class Pair(Loss):
    """On the batch's own pairs. The matcher's `pair_loss` says how its score is read."""

    def objective(self, outputs: Outputs, batch: Mapping[str, Tensor]) -> Objective:
        scores, labels, weights = outputs.scores, batch["labels"], batch["weights"]
        loss, positive, negative = mean_shares(
            (outputs.matcher.pair_loss(scores, labels), weights),
            (scores, weights * labels),
            (scores, weights * (1 - labels)),
        )
        return Objective({"pair": loss}, {"positive_score": positive, "negative_score": negative})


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


class Triplet(Loss):
    def objective(self, outputs: Outputs, batch: Mapping[str, Tensor]) -> Objective:
        margin = 0.3 if self.options.margin is None else self.options.margin
        # On raw features the hardest pairs outweigh the identity loss early on, and the quickest
        # way to please them is to shrink every distance.
        return batch_hard(outputs.embeddings, batch["positives"], batch["negatives"], margin)


class Identity(Loss):
    """A linear classifier of the training identities, with smoothed cross-entropy."""

    layer_name = "identities"

    def __init__(self, settings: ReidRun, identities: int, name: str, factor: float) -> None:
        super().__init__(settings, identities, name, factor)
        # It holds all identities to differ, which `ignore` says is not known.
        self.used = bool(self.options.identity_weight) and settings.unlisted_pairs == "negative"
        self.start = keras.initializers.RandomNormal(stddev=0.001) if self.used else None

    def build(self, shape: tuple[int, ...]) -> None:
        if self.used:
            self.kernel = self.add_weight((shape[-1], self.identities), self.start, name="kernel")

    def objective(self, outputs: Outputs, batch: Mapping[str, Tensor]) -> Objective:
        if not self.used:
            return Objective({})
        count, smoothing = self.identities, self.options.label_smoothing
        targets = ops.one_hot(batch["identities"], count) * (1 - smoothing) + smoothing / count
        logits = ops.matmul(outputs.vectors, self.kernel)
        losses = tf.nn.softmax_cross_entropy_with_logits(targets, logits)
        return Objective({"identity": self.options.identity_weight * mean_share(losses)})


class Match(Loss):
    """On each image's hardest positives and negatives in the batch, by their embeddings."""

    def gathers(self, outputs: Outputs) -> list[Tensor]:
        return [outputs.embeddings, *outputs.matcher.match_sides(outputs)[1].values()]

    def objective(self, outputs: Outputs, batch: Mapping[str, Tensor]) -> Objective:
        embeddings = outputs.embeddings
        cosines = tf.stop_gradient(tf.matmul(embeddings, gather(embeddings), transpose_b=True))
        wanted = self.options.hardest_positives, self.options.hardest_negatives
        counts = [min(count, cosines.shape[1]) for count in wanted]
        positives = tf.math.top_k(ops.where(batch["positives"], -cosines, -FAR), counts[0])
        negatives = tf.math.top_k(ops.where(batch["negatives"], cosines, -FAR), counts[1])
        anchors = np.repeat(np.arange(embeddings.shape[0]), sum(counts))
        others = ops.reshape(ops.concatenate([positives.indices, negatives.indices], axis=1), (-1,))
        logits = ops.reshape(
            outputs.matcher.match_rows(outputs, anchors, others), (-1, sum(counts))
        )

        # Each positive must beat all of its anchor's negatives, as it has to in a shortlist.
        real_negatives = negatives.values > -FAR
        rivals = ops.where(real_negatives, logits[:, counts[0] :], -FAR)
        losses = ops.softplus(ops.logsumexp(rivals, axis=1, keepdims=True) - logits[:, : counts[0]])
        usable = (positives.values > -FAR) & ops.any(real_negatives, axis=1, keepdims=True)
        return Objective({"match": mean_share(losses, usable)})
