"""A pair model: `encode(images)`, then `compare(features_a, features_b)`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import tensorflow as tf
from keras import ops

from pairsight.backbones.build import build_backbone
from pairsight.backbones.normalization import NormSettings
from pairsight.tasks.reid.matchers import matcher_class
from pairsight.tasks.reid.matchers.base import Comparison, Context, Features, Matcher
from pairsight.tasks.reid.settings import ReidRun
from pairsight.training.network import Network, Objective
from pairsight.training.replicas import Tensor


class PairNetwork(Network):
    def __init__(self, settings: ReidRun, identities: int, norm: NormSettings) -> None:
        super().__init__(name="network")
        self.endpoint, self.image_size = settings.top_endpoint(), settings.image_size
        self.backbone = build_backbone(
            settings.backbone,
            endpoints=[self.endpoint],
            image_size=settings.image_size,
            norm=norm,
            last_stride=settings.last_stride,
        )
        top = self.backbone.output[self.endpoint]
        # Freezing keeps pretrained statistics, and the matcher has none.
        context = Context(settings, replace(norm, frozen=False), tuple(top.shape[1:]), identities)
        self.matcher: Matcher = matcher_class(settings.matcher.name)(context, name="matcher")
        features = self.matcher.features(tf.zeros((1, *top.shape[1:]), top.dtype))
        self._feature_shapes = {name: tuple(value.shape[1:]) for name, value in features.items()}
        self._feature_types = {name: value.dtype.name for name, value in features.items()}
        self._compare(features, features)

    def pretrained_parts(self) -> list[Any]:
        return [self.backbone]

    def decays(self, name: str) -> bool:
        return super().decays(name) or (name.startswith("matcher/") and name.endswith("/bias"))

    def _maps(self, images: Tensor, training: bool = False) -> Tensor:
        return self.backbone(ops.cast(images, "float32"), training=training)[self.endpoint]

    def objective(self, batch: Mapping[str, Tensor]) -> Objective:
        return self.matcher.objective(self._maps(batch["images"], training=True), batch)

    def embed(self, images: Tensor) -> Features:
        return {"embedding": self.matcher.embed(self._maps(images), False)}

    def encode(self, images: Tensor) -> Features:
        return self.matcher.features(self._maps(images))

    def _sides(self, a: Features, b: Features) -> tuple[Features, Features]:
        return self.matcher.side(a, "a"), self.matcher.side(b, "b")

    def _compare(self, a: Features, b: Features) -> Comparison:
        return self.matcher.compare(*self._sides(self._native(a), self._native(b)), False)

    def _native(self, features: Features) -> Features:
        """Cached features are float32, whatever precision made them."""
        return {
            name: ops.cast(values, self._feature_types[name]) for name, values in features.items()
        }

    def compare(self, a: Features, b: Features) -> Features:
        return {"score": self._compare(a, b).score}

    def score_parts(self, a: Features, b: Features) -> Features:
        return dict(self.matcher.parts(*self._sides(a, b)))

    def explain(self, a: Features, b: Features) -> Features:
        """The score and, if the matcher has them, the maps `attention_a` and `attention_b`."""
        result = self._compare(a, b)
        maps = zip(("attention_a", "attention_b"), result.attention or (), strict=False)
        return {"score": result.score, **dict(maps)}

    def call(self, images_a: Tensor, images_b: Tensor) -> Tensor:
        """Scores straight from two batches of images."""
        a = self.matcher.features(self._maps(images_a), "a")
        b = self.matcher.features(self._maps(images_b), "b")
        return self._compare(a, b).score

    def signatures(self) -> dict[str, dict[str, Any]]:
        def features(side: str) -> dict[str, Any]:
            needed = self.needed_on(side)
            return {n: tf.TensorSpec((None, *self._feature_shapes[n]), tf.float32) for n in needed}

        return {
            "encode": {"images": tf.TensorSpec((None, *self.image_size, 3), tf.uint8)},
            "compare": {"a": features("a"), "b": features("b")},
        }

    def needed_on(self, side: str) -> list[str]:
        """The features that `compare` reads of an image on this side."""
        names = list(self._feature_shapes)
        if self.matcher.two_sided:
            return [name for name in names if name.startswith(f"{side}_")]
        return [name for name in names if name != "embedding" or self.matcher.has_embedding]
