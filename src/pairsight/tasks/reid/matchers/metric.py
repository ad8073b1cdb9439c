"""The modern embedding: GeM pooling and BNNeck."""

from typing import Any

import keras
from keras import ops

from pairsight.backbones.catalog import get_backbone
from pairsight.backbones.normalization import BatchNorm
from pairsight.core.replicas import Tensor
from pairsight.tasks.reid.matchers import BUILT_IN
from pairsight.tasks.reid.matchers.base import Comparison, Context, Features, Matcher, unit_length
from pairsight.tasks.reid.matchers.blocks import Convs


class Metric(Matcher):
    has_embedding = True
    rescores = False
    design = BUILT_IN["metric"]

    def __init__(self, context: Context, **kwargs: Any) -> None:
        super().__init__(context, **kwargs)
        start = keras.initializers.Constant(3.0)
        self.power = self.add_weight((), start, name="gem_power", autocast=False)
        channels = self.options.channels
        self.widen = Convs(context, (1,), "widen", channels) if channels else None
        self.neck = BatchNorm(
            context.norm, scale=True, center=False, epsilon=1e-5, name="neck", dtype="float32"
        )

    def _pool(self, maps: Tensor, training: bool) -> Tensor:
        top = maps[..., : self.context.top_channels]
        top = ops.cast(self.widen(top, training=training) if self.widen else top, "float32")
        if get_backbone(self.context.settings.backbone).pooling == "mean":
            return ops.mean(top, axis=(1, 2))
        power = ops.maximum(self.power, 1.0)
        logs = ops.log(ops.maximum(top, 1e-6))
        return ops.exp(ops.log(ops.mean(ops.exp(power * logs), axis=(1, 2)) + 1e-30) / power)

    def vectors(self, maps: Tensor, training: bool) -> Tensor:
        return self.neck(self._pool(maps, training), training=training)

    def embed(self, maps: Tensor, training: bool) -> Tensor:
        return unit_length(self.vectors(maps, training))

    def encode(self, maps: Tensor, training: bool) -> Features:
        return {"embedding": self.embed(maps, training)}

    def compare(self, a: Features, b: Features, training: bool) -> Comparison:
        return Comparison(ops.sum(a["embedding"] * b["embedding"], axis=-1))
