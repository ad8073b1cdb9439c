"""A finished run's network, frozen, with a matcher on its backbone's maps."""

from collections.abc import Mapping
from dataclasses import replace

import tensorflow as tf

from pairsight.backbones.normalization import NormSettings
from pairsight.backbones.resampling import part_weights
from pairsight.core.network import Objective
from pairsight.core.replicas import Tensor
from pairsight.files import Json
from pairsight.tasks.reid import encoding
from pairsight.tasks.reid.matchers import MATCHERS
from pairsight.tasks.reid.matchers.base import Context, Features
from pairsight.tasks.reid.models.fitted.network import FittedNetwork
from pairsight.tasks.reid.models.fitted.settings import FittedRun
from pairsight.tasks.reid.models.rescorer.settings import RescorerRun
from pairsight.tasks.reid.models.rescorer.stages import MOST_CELLS
from pairsight.tasks.reid.models.trained.network import MatchingNetwork, PairNetwork, endpoints_of
from pairsight.tasks.reid.models.trained.settings import TrainedRun
from pairsight.tasks.reid.retrieval.scorer import blended

LOGIT_SCALE = 32.0
"""A matcher's logit is divided by this, which brings it near the range of a cosine."""


class Rescorer(MatchingNetwork):
    """The score is the base's cosine plus `weight` times the matcher's."""

    def __init__(self, settings: RescorerRun, meta: Json, norm: NormSettings) -> None:
        super().__init__(name="network")
        kind = FittedRun if "fit" in meta["base"] else TrainedRun
        base, self.image_size = kind.model_validate(meta["base"]), settings.image_size
        self.stages = tuple(settings.base.stages or reversed(endpoints_of(base, detail=True)))
        self.base = (
            FittedNetwork(base, norm, "base", self.stages)
            if isinstance(base, FittedRun)
            else PairNetwork(base, meta["base_identities"], norm, "base", self.stages)
        )
        self.base.trainable = False
        self.flips, blank = settings.augment.flips(), tf.zeros((2, *self.image_size, 3), tf.uint8)
        ((embedding, maps),) = self.base.embed_with_maps(blank)
        height, width = min(tuple(maps[stage].shape[1:3]) for stage in self.stages)
        while height * width > MOST_CELLS:
            height, width = -(-height // 2), -(-width // 2)
        self.grid = settings.base.grid or (height, width)
        joined = self._joined(maps)
        context = Context(
            *(settings, replace(norm, frozen=False), tuple(joined.shape[1:])),
            *(meta["identities"], joined.shape[-1]),
        )
        self.matcher = MATCHERS.resolve(settings.matcher.name)(context, name="matcher")
        self.weight = self.add_weight((), "ones", trainable=False, name="weight", autocast=False)
        self._complete(self.matcher.features(joined) | {"embedding": embedding})

    def traits(self) -> frozenset[str]:
        return frozenset([encoding.HAS_EMBEDDING, encoding.RESCORES, encoding.WEIGHTED])

    def adopt(self, calibration: Json) -> None:
        self.weight.value.assign(calibration["matcher_weight"])

    def _joined(self, maps: Features) -> Tensor:
        """All stages on one grid."""
        cells = []
        for stage in self.stages:
            _, height, width, channels = maps[stage].shape
            flat = tf.reshape(tf.cast(maps[stage], tf.float32), (-1, height * width, channels))
            cells.append(part_weights([self.grid], height, width) @ flat)
        joined = tf.concat(cells, -1)
        return tf.cast(tf.reshape(joined, (-1, *self.grid, joined.shape[-1])), self.compute_dtype)

    def frozen(self, images: Tensor) -> Features:
        """All that training needs of an image: itself, and then its mirror image if they flip."""
        sides = self.base.embed_with_maps(images, self.flips)
        return {
            "embedding": tf.stack([embedding for embedding, _ in sides], 1),
            "maps": tf.stack([self._joined(maps) for _, maps in sides], 1),
        }

    def objective(self, batch: Mapping[str, Tensor]) -> Objective:
        return self.matcher.objective(tf.cast(batch["maps"], self.compute_dtype), batch)

    def embed(self, images: Tensor) -> Features:
        return self.base.embed(images)

    def encode(self, images: Tensor) -> Features:
        ((embedding, maps),) = self.base.embed_with_maps(images)
        return self.matcher.features(self._joined(maps)) | {"embedding": embedding}

    def _parts(self, a: Features, b: Features, logits: Tensor) -> Features:
        cosine = tf.reduce_sum(a["embedding"] * b["embedding"], -1)
        return {"cosine": cosine, "match": tf.cast(logits, tf.float32) / LOGIT_SCALE}

    def score_parts(self, a: Features, b: Features) -> Features:
        return self._parts(a, b, self._compare(a, b).score)

    def explain(self, a: Features, b: Features) -> Features:
        found = super().explain(a, b)
        parts = self._parts(a, b, found["score"])
        return found | {"score": blended(**parts, weight=self.weight)}

    def compare(self, a: Features, b: Features) -> Features:
        return {"score": self.explain(a, b)["score"]}

    def call(self, images_a: Tensor, images_b: Tensor) -> Tensor:
        return self.compare(self.encode(images_a), self.encode(images_b))["score"]

    def _needed_on(self, side: str) -> list[str]:
        return list(dict.fromkeys([*super()._needed_on(side), "embedding"]))
