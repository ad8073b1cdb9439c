"""PixelLink's instance-balanced loss, over the global batch.

The softmax of a pair of logits is the sigmoid of their difference, the margin.
"""

from collections.abc import Mapping

import tensorflow as tf

from pairsight.core.network import Objective
from pairsight.core.replicas import Tensor, mean_share
from pairsight.tasks.text.labels import BACKGROUND, TEXT
from pairsight.tasks.text.settings import TextRun

NEGATIVES_WITHOUT_TEXT = 10_000


def hard_negatives(margins: Tensor, text: Tensor, ratio: float) -> Tensor:
    """A mask of each image's background pixels that look most like text, ties included."""
    negative = text == BACKGROUND
    positives = tf.reduce_sum(tf.cast(text == TEXT, tf.float32), axis=(1, 2))
    wanted = tf.where(positives > 0, tf.math.ceil(ratio * positives), NEGATIVES_WITHOUT_TEXT)
    # Margins keep their order where probabilities would round to 0 or 1, and all tie.
    hardness = tf.where(negative, tf.stop_gradient(margins), tf.float32.min)
    ranked = tf.sort(tf.reshape(hardness, (tf.shape(text)[0], -1)), direction="DESCENDING")
    last = tf.minimum(tf.cast(wanted, tf.int32), tf.shape(ranked)[1]) - 1
    return negative & (hardness >= tf.gather(ranked, last, batch_dims=1)[:, None, None])


def pixellink_objective(
    pixels: Tensor, links: Tensor, batch: Mapping[str, Tensor], settings: TextRun
) -> Objective:
    """`pixels` and `links` are margins."""
    positive, linked = (
        tf.cast(batch["text"] == TEXT, tf.float32),
        tf.cast(batch["links"], tf.float32),
    )
    selected = tf.cast(hard_negatives(pixels, batch["text"], settings.negative_ratio), tf.float32)
    # An image's weights sum to its positives, so this divides by positives plus negatives.
    pixel_loss = mean_share(
        tf.nn.sigmoid_cross_entropy_with_logits(positive, pixels), batch["weights"] + selected
    )
    entropy = tf.nn.sigmoid_cross_entropy_with_logits(linked, links)
    weights = batch["weights"][..., None]
    link_loss = mean_share(entropy, weights * linked) + mean_share(entropy, weights * (1 - linked))
    return Objective(
        {"pixel": settings.pixel_weight * pixel_loss, "link": settings.link_weight * link_loss},
        {"pixel_recall": mean_share(pixels > 0, positive)},
    )
