"""A pair model: `encode(images)`, then `compare(features_a, features_b)`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from pairsight.backbones.build import build_backbone
from pairsight.backbones.catalog import get_backbone
from pairsight.backbones.halves import cut_in_two
from pairsight.backbones.normalization import NormSettings
from pairsight.core.network import Network, Objective, Signature
from pairsight.core.replicas import Tensor
from pairsight.core.scopes import in_scope
from pairsight.files import Json
from pairsight.tasks.reid import encoding
from pairsight.tasks.reid.matchers import MATCHERS
from pairsight.tasks.reid.matchers.base import Comparison, Context, Features, Matcher
from pairsight.tasks.reid.models.trained.settings import TrainedRun


def endpoints_of(settings: TrainedRun, detail: bool) -> list[str]:
    """The top endpoint and, for `detail`, the end of the stage before it."""
    backbone, top = get_backbone(settings.backbone), settings.top_endpoint()
    finer = [name for name in backbone.pyramid if backbone.stride(name) < backbone.stride(top)]
    return [top, *finer[-1:]] if detail else [top]


def _cuts(settings: TrainedRun, finest: str) -> list[str]:
    """The endpoints whose maps could be kept. Those of finer strides are too large."""
    backbone = get_backbone(settings.backbone)
    names = list(backbone.endpoints)
    names = names[: names.index(finest) + 1] if settings.may_keep_maps() else []
    return [name for name in names if backbone.stride(name) >= 8 or name == finest]


class MatchingNetwork(Network):
    """A network whose `matcher` compares the features that its `encode` gives."""

    matcher: Matcher
    image_size: tuple[int, int]

    def _complete(self, features: Features) -> None:
        """Given some images' features, make the variables that are still missing."""
        self._feature_shapes = {name: tuple(value.shape[1:]) for name, value in features.items()}
        self._feature_types = {name: value.dtype.name for name, value in features.items()}
        self._compare(features, features)
        for loss in self.matcher.criteria:
            loss.build((None, *self._feature_shapes["embedding"]))

    def decays(self, name: str) -> bool:
        return super().decays(name) or (name.startswith("matcher/") and name.endswith("/bias"))

    def _sides(self, a: Features, b: Features) -> tuple[Features, Features]:
        return self.matcher.side(a, "a"), self.matcher.side(b, "b")

    def _compare(self, a: Features, b: Features) -> Comparison:
        return self.matcher.compare(*self._sides(self._native(a), self._native(b)), False)

    def _native(self, features: Features) -> Features:
        """Cached features are float32, whatever precision made them."""
        return {
            name: ops.cast(values, self._feature_types[name]) for name, values in features.items()
        }

    def explain(self, a: Features, b: Features) -> Features:
        """The score and, if the matcher has them, the maps `attention_a` and `attention_b`."""
        result = self._compare(a, b)
        maps = zip(("attention_a", "attention_b"), result.attention or (), strict=False)
        return {"score": result.score, **dict(maps)}

    def build(self, *_: object) -> None:
        """The constructor has made every variable."""

    def signatures(self) -> dict[str, Signature]:
        def features(side: str) -> dict[str, tf.TensorSpec]:
            needed = self._needed_on(side)
            return {n: tf.TensorSpec((None, *self._feature_shapes[n]), tf.float32) for n in needed}

        return {
            "encode": self.image_signature(self.image_size),
            "compare": {"a": features("a"), "b": features("b")},
        }

    def _needed_on(self, side: str) -> list[str]:
        """The features that `compare` reads of an image on this side."""
        names = list(self._feature_shapes)
        if self.matcher.two_sided:
            return [name for name in names if name.startswith(f"{side}_")]
        return [name for name in names if name != "embedding" or self.matcher.has_embedding]


class PairNetwork(MatchingNetwork):
    def __init__(
        self,
        settings: TrainedRun,
        identities: int,
        norm: NormSettings,
        name: str = "network",
        shown: Sequence[str] = (),
    ) -> None:
        """`shown` are further endpoints, for `embed_with_maps`."""
        super().__init__(name=name)
        matcher: type[Matcher] = MATCHERS.resolve(settings.matcher.name)
        self.image_size = settings.image_size
        self.endpoints = endpoints_of(settings, matcher.wants_detail)
        cuts = _cuts(settings, self.endpoints[-1])
        self.backbone = build_backbone(
            settings.backbone,
            endpoints=list(dict.fromkeys([*self.endpoints, *shown, *cuts])),
            image_size=(None, None) if settings.grows() else settings.image_size,
            norm=norm,
            last_stride=settings.final_stride(),
            weights=settings.weights,
        )
        self.halves = cut_in_two(
            *(self.backbone, cuts, self.endpoints),
            lambda name: any(in_scope(f"backbone/{name}", scope) for scope in settings.freeze),
        )
        maps = self.backbone.output
        if settings.grows():
            maps = self.backbone(keras.Input((*settings.image_size, 3)))
        outputs = [maps[endpoint] for endpoint in self.endpoints]
        _, height, width, _ = outputs[-1].shape
        shape = (height, width, sum(output.shape[3] for output in outputs))
        # Freezing keeps pretrained statistics, and the matcher has none.
        norm = replace(norm, frozen=False)
        context = Context(settings, norm, shape, identities, outputs[0].shape[3])
        self.matcher = matcher(context, name="matcher")
        self._complete(self.matcher.features(tf.zeros((2, *shape), outputs[0].dtype)))

    def traits(self) -> frozenset[str]:
        has = {
            encoding.HAS_EMBEDDING: self.matcher.has_embedding,
            encoding.RESCORES: self.matcher.rescores,
            encoding.WEIGHTED: type(self.matcher).parts is not Matcher.parts,
            encoding.SPLITS: self.halves is not None,
        }
        return frozenset(filter(has.get, has))

    def adopt(self, calibration: Json) -> None:
        if encoding.WEIGHTED in self.traits():
            self.matcher.weight.value.assign(calibration["matcher_weight"])

    def pretrained_parts(self) -> list[keras.Model]:
        return [self.backbone]

    def label_scopes(self) -> tuple[str, ...]:
        return ("matcher/identities", "matcher/cosine_margin")

    def _maps(self, images: Tensor, training: bool = False) -> Tensor:
        return self._joined(self.backbone(ops.cast(images, "float32"), training=training))

    def _joined(self, outputs: Features) -> Tensor:
        top, finest = outputs[self.endpoints[0]], outputs[self.endpoints[-1]]
        if len(self.endpoints) == 1:
            return top
        for axis in (1, 2):
            nearest = np.arange(finest.shape[axis]) * top.shape[axis] // finest.shape[axis]
            top = tf.gather(top, nearest, axis=axis)
        return ops.concatenate([top, finest], axis=-1)

    def objective(self, batch: Mapping[str, Tensor]) -> Objective:
        if "lower_maps" in batch:
            return self.matcher.objective(self._onwards(batch["lower_maps"], True), batch)
        return self.matcher.objective(self._maps(batch["images"], training=True), batch)

    def lower(self, images: Tensor) -> Features:
        assert self.halves
        return {"maps": self.backbone(ops.cast(images, "float32"), training=False)[self.halves.cut]}

    def _onwards(self, lower: Tensor, training: bool) -> Tensor:
        assert self.halves
        return self._joined(self.halves.onwards(lower, training))

    def encode_lower(self, lower: Tensor) -> Features:
        return self.matcher.features(self._onwards(lower, False))

    def embed(self, images: Tensor) -> Features:
        return {"embedding": self.matcher.embed(self._maps(images), False)}

    def embed_with_maps(self, images: Tensor, both: bool = False) -> list[tuple[Tensor, Features]]:
        """Of the images, and if `both`, of their mirror images."""
        sides = [ops.cast(images, "float32")]
        sides += [ops.flip(sides[0], 2)] if both else []
        found = (self.backbone(side, training=False) for side in sides)
        return [(self.matcher.embed(self._joined(maps), False), maps) for maps in found]

    def encode(self, images: Tensor) -> Features:
        return self.matcher.features(self._maps(images))

    def compare(self, a: Features, b: Features) -> Features:
        return {"score": self._compare(a, b).score}

    def score_parts(self, a: Features, b: Features) -> Features:
        return dict(self.matcher.parts(*self._sides(a, b)))

    def call(self, images_a: Tensor, images_b: Tensor) -> Tensor:
        """Scores straight from two batches of images."""
        a = self.matcher.features(self._maps(images_a), "a")
        b = self.matcher.features(self._maps(images_b), "b")
        return self._compare(a, b).score
