"""A localiser chooses windows, a backbone reads each, and two heads read them all."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops

from pairsight.backbones.build import build_backbone
from pairsight.backbones.normalization import BatchNorm, NormSettings
from pairsight.core.network import Network, Objective, Signature
from pairsight.core.replicas import Dropout, Tensor, mean_share
from pairsight.tasks.attributes.settings import AttributesRun
from pairsight.tasks.attributes.windows import edges, sample, spread_places
from pairsight.tasks.labelled.loss import class_accuracy, class_loss

# The original's start, and the most that tanh can be asked for.
WIDEST = math.tanh(4)


def _backbone(
    settings: AttributesRun, size: tuple[int, int], norm: NormSettings, scope: str
) -> keras.Model:
    return build_backbone(
        settings.backbone,
        endpoints=[settings.top_endpoint()],
        image_size=size,
        norm=norm,
        scope=scope,
        weights=settings.weights,
    )


def _localiser(settings: AttributesRun, norm: NormSettings) -> keras.Model:
    """Images to (transformers, values) in -1..1: a place for each axis, then any scales."""
    images, width = (
        keras.Input((*settings.image_size, 3), dtype="float32"),
        settings.localiser_width,
    )
    x = _backbone(settings, settings.image_size, norm, "backbone")(images)[settings.top_endpoint()]
    # Freezing keeps pretrained statistics, and these layers have none.
    fresh = replace(norm, frozen=False)
    norms = [
        BatchNorm(fresh, scale=False, epsilon=1e-3, name=f"{n}.BatchNorm")
        for n in ("reduce", "cover")
    ]
    options = {"use_bias": False, "kernel_initializer": "he_normal"}
    x = ops.relu(norms[0](layers.Conv2D(width, 1, name="reduce", **options)(x)))
    # The same as a convolution over the whole map, which Grappler would fuse with the batch norm
    # and tanh into a kernel that oneDNN lacks.
    x = layers.Dense(width, name="cover", **options)(layers.Flatten(name="flatten")(x))
    x = ops.tanh(norms[1](x))
    start = spread_places(settings.transformers, settings.image_size)
    if settings.windows == "learned":
        scale = min(settings.window_scale, WIDEST)
        start = np.hstack([start * (1 - scale), np.full_like(start, scale)])
    last = layers.Dense(
        start.size, "tanh", kernel_initializer="zeros", dtype="float32", name="windows"
    )
    values = ops.reshape(last(x), (-1, *start.shape))
    last.bias.assign(np.arctanh(start).ravel())
    return keras.Model(images, values, name="localiser")


def _head(name: str, inputs: int, outputs: int) -> layers.Dense:
    head = layers.Dense(outputs, kernel_initializer="he_normal", dtype="float32", name=name)
    head.build((None, inputs))
    return head


class WindowNetwork(Network):
    def __init__(
        self, settings: AttributesRun, classes: int, attributes: int, norm: NormSettings
    ) -> None:
        super().__init__(name="network")
        self.settings, self.endpoint = settings, settings.top_endpoint()
        self.localiser: Any = None if settings.windows == "fixed" else _localiser(settings, norm)
        self.branches = [
            _backbone(settings, settings.branch_size(), norm, f"branch{number + 1}")
            for number in range(settings.transformers)
        ]
        width = self.branches[0].output[self.endpoint].shape[-1] * settings.transformers
        self.dropout = Dropout(settings.dropout, name="dropout")
        self.class_head = _head("classes", width, classes) if classes else None
        self.attribute_head = _head("attributes", width, attributes)

    def pretrained_parts(self) -> list[keras.Model]:
        own = [] if self.localiser is None else [self.localiser.get_layer("backbone")]
        return [*own, *self.branches]

    def label_scopes(self) -> tuple[str, ...]:
        return "classes", "attributes"

    def decays(self, name: str) -> bool:
        """As in the original: neither the windows' layer nor a separable convolution decays."""
        return name.endswith("/kernel") and name != "localiser/windows/kernel"

    def _windows(self, images: Tensor, training: bool) -> Tensor:
        """(batch, transformers, 4)."""
        if self.localiser is None:
            start = spread_places(self.settings.transformers, self.settings.image_size)
            values = tf.tile(tf.constant(start[None], tf.float32), (tf.shape(images)[0], 1, 1))
        else:
            values = self.localiser(images, training=training)
        if self.settings.windows == "learned":
            return edges(values[:, :, 2:], values[:, :, :2])
        return edges(self.settings.window_scale, values * (1 - self.settings.window_scale))

    def _features(self, images: Tensor, training: bool) -> tuple[Tensor, Tensor]:
        images = tf.cast(images, tf.float32)
        windows, pooled = self._windows(images, training), []
        for number, branch in enumerate(self.branches):
            crops = sample(images, windows[:, number], self.settings.branch_size())
            pooled.append(ops.mean(branch(crops, training=training)[self.endpoint], axis=(1, 2)))
        return self.dropout(tf.concat(pooled, 1), training=training), windows

    def objective(self, batch: Mapping[str, Tensor]) -> Objective:
        features, _ = self._features(batch["images"], training=True)
        smoothing = self.settings.label_smoothing
        targets = tf.cast(batch["attributes"], tf.float32) * (1 - smoothing) + smoothing / 2
        entropies = tf.nn.sigmoid_cross_entropy_with_logits(targets, self.attribute_head(features))
        objective = Objective({"attribute": self.settings.attribute_weight * mean_share(entropies)})
        if self.class_head is not None:
            logits = self.class_head(features)
            objective.losses["class"] = class_loss(logits, batch["labels"], smoothing)
            objective.statistics["accuracy"] = class_accuracy(logits, batch["labels"])
        return objective

    def predict(self, images: Tensor) -> dict[str, Tensor]:
        """`attributes`, `windows` in shares of each side and, given classes, `probabilities`."""
        features, windows = self._features(images, training=False)
        outputs = {
            "attributes": tf.sigmoid(self.attribute_head(features)),
            "windows": (windows + 1) / 2,
        }
        if self.class_head is not None:
            outputs["probabilities"] = tf.nn.softmax(self.class_head(features))
        return outputs

    def signatures(self) -> dict[str, Signature]:
        return {"predict": self.image_signature(self.settings.image_size)}
