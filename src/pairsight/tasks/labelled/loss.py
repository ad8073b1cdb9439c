"""A class head's loss and accuracy, as one replica's share of the global batch's."""

import tensorflow as tf

from pairsight.core.replicas import Tensor, mean_share


def class_loss(logits: Tensor, labels: Tensor, smoothing: float) -> Tensor:
    classes = logits.shape[-1]
    targets = tf.one_hot(labels, classes) * (1 - smoothing) + smoothing / classes
    return mean_share(-tf.reduce_sum(targets * tf.nn.log_softmax(logits), axis=1))


def class_accuracy(logits: Tensor, labels: Tensor) -> Tensor:
    return mean_share(tf.equal(tf.argmax(logits, 1, output_type=tf.int32), labels))
