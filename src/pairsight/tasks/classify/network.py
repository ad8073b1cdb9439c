"""A backbone with a linear head, and Inception v3's auxiliary head on an earlier map."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import keras
import tensorflow as tf
from keras import layers, ops
from keras.initializers import TruncatedNormal

from pairsight.backbones.build import build_backbone
from pairsight.backbones.normalization import BatchNorm, NormSettings
from pairsight.core.network import Network, Objective, Signature
from pairsight.core.replicas import Dropout, Tensor
from pairsight.tasks.classify.settings import ClassifyRun
from pairsight.tasks.labelled.loss import class_accuracy, class_loss


def _logits(classes: int, spread: float) -> layers.Dense:
    start = TruncatedNormal(stddev=spread)
    return layers.Dense(classes, kernel_initializer=start, dtype="float32", name="logits")


def auxiliary_head(shape: tuple[int, ...], classes: int, norm: NormSettings) -> keras.Model:
    def unit(x: Tensor, name: str, width: int, size: Any, spread: float) -> Tensor:
        start = TruncatedNormal(stddev=spread)
        x = layers.Conv2D(width, size, use_bias=False, kernel_initializer=start, name=name)(x)
        return ops.relu(BatchNorm(norm, scale=False, epsilon=1e-3, name=f"{name}.BatchNorm")(x))

    features = keras.Input(shape)
    x = layers.AveragePooling2D([min(5, side) for side in shape[:2]], 3, name="pool")(features)
    x = unit(x, "reduce", 128, 1, 0.1)
    x = unit(x, "cover", 768, x.shape[1:3], 0.01)
    return keras.Model(features, _logits(classes, 0.001)(x[:, 0, 0]), name="auxiliary")


class Classifier(Network):
    def __init__(self, settings: ClassifyRun, classes: int, norm: NormSettings) -> None:
        super().__init__(name="network")
        self.settings, self.endpoint = settings, settings.top_endpoint()
        side = settings.auxiliary()
        self.backbone = build_backbone(
            settings.backbone,
            endpoints=[side, self.endpoint] if side else [self.endpoint],
            image_size=settings.image_size,
            norm=norm,
            weights=settings.weights,
        )
        shapes = {name: tuple(maps.shape[1:]) for name, maps in self.backbone.output.items()}
        self.dropout = Dropout(settings.dropout, name="dropout")
        self.head = _logits(classes, 0.01)
        self.head.build((None, shapes[self.endpoint][-1]))
        # Freezing keeps pretrained statistics, and this head has none.
        self.auxiliary: Any = side and auxiliary_head(
            shapes[side], classes, replace(norm, frozen=False)
        )

    def pretrained_parts(self) -> list[keras.Model]:
        return [self.backbone]

    def label_scopes(self) -> tuple[str, ...]:
        return "logits", "auxiliary/logits"

    def _forward(self, images: Tensor, training: bool) -> tuple[Tensor, dict[str, Tensor]]:
        maps = self.backbone(ops.cast(images, "float32"), training=training)
        pooled = ops.mean(maps[self.endpoint], axis=(1, 2))
        return self.head(self.dropout(pooled, training=training)), maps

    def objective(self, batch: Mapping[str, Tensor]) -> Objective:
        labels, smoothing = batch["labels"], self.settings.label_smoothing
        logits, maps = self._forward(batch["images"], training=True)
        losses = {"class": class_loss(logits, labels, smoothing)}
        if side := self.settings.auxiliary():
            loss = class_loss(self.auxiliary(maps[side], training=True), labels, smoothing)
            losses["auxiliary"] = self.settings.auxiliary_weight * loss
        return Objective(losses, {"accuracy": class_accuracy(logits, labels)})

    def predict(self, images: Tensor) -> dict[str, Tensor]:
        return {"probabilities": tf.nn.softmax(self._forward(images, training=False)[0])}

    def signatures(self) -> dict[str, Signature]:
        return {"predict": self.image_signature(self.settings.image_size)}
