"""The modern embedding, plus a light matcher that looks for each cell in the other image."""

from typing import Any, cast

import keras
import tensorflow as tf
from keras import ops

from pairsight.backbones.normalization import BatchNorm
from pairsight.core.replicas import Tensor
from pairsight.tasks.reid.matchers import BUILT_IN
from pairsight.tasks.reid.matchers.base import (
    Comparison,
    Context,
    Features,
    Outputs,
    gathered,
    take,
    unit_length,
)
from pairsight.tasks.reid.matchers.blocks import convolution, height_prior
from pairsight.tasks.reid.matchers.metric import Metric
from pairsight.tasks.reid.retrieval.scorer import blended

SHARPNESS = 10.0
LOGIT_SCALE = 16.0
RELUCTANCE = 32.0


class Hybrid(Metric):
    """The score is the embeddings' cosine plus `weight` times the matcher's similarity."""

    rescores = True
    wants_detail = True
    design = BUILT_IN["hybrid"]

    def __init__(self, context: Context, **kwargs: Any) -> None:
        super().__init__(context, **kwargs)
        channels = context.settings.width
        self.cells = convolution(channels, 1, "cells")
        self.cell_norm = BatchNorm(context.norm, scale=True, epsilon=1e-5, name="cell_norm")
        self.importance = keras.layers.Dense(1, kernel_initializer="zeros", name="importance")
        self.prior = height_prior(self, context, RELUCTANCE)
        self.difference = keras.layers.Dense(channels // 2, "relu", name="difference")
        self.verdict = keras.layers.Dense(
            1, use_bias=False, kernel_initializer="zeros", name="verdict"
        )
        self.weight = self.add_weight((), "ones", trainable=False, name="weight", autocast=False)

    def _local(self, maps: Tensor, training: bool) -> Features:
        height, width, _ = self.context.shape
        cells = self.cell_norm(self.cells(maps), training=training)
        cells = ops.reshape(cells, (-1, height * width, cells.shape[-1]))
        importance = ops.softmax(ops.cast(self.importance(cells)[..., 0], "float32"))
        return {"cells": unit_length(cells), "importance": importance}

    def encode(self, maps: Tensor, training: bool) -> Features:
        return super().encode(maps, training) | self._local(maps, training)

    def _one_way(self, similarity: Tensor, source: Features, target: Features) -> Tensor:
        """Each source cell's importance times how well the target holds it."""
        attention = ops.softmax(SHARPNESS * similarity + self.prior)
        found = ops.matmul(attention, target["cells"])
        squares = ops.square(source["cells"] - found) * source["cells"].shape[-1]
        correction = (
            ops.cast(self.verdict(self.difference(squares))[..., 0], "float32") / LOGIT_SCALE
        )
        return (ops.sum(attention * similarity, axis=-1) + correction) * source["importance"]

    def _match(self, a: Features, b: Features) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        similarity = tf.matmul(a["cells"], b["cells"], transpose_b=True)
        on_a = self._one_way(similarity, a, b)
        on_b = self._one_way(ops.transpose(similarity, (0, 2, 1)), b, a)
        grid = (-1, *self.context.shape[:2])
        return ops.sum(on_a + on_b, axis=-1) / 2, (ops.reshape(on_a, grid), ops.reshape(on_b, grid))

    def parts(self, a: Features, b: Features) -> Features:
        return {"cosine": super().compare(a, b, False).score, "match": self._match(a, b)[0]}

    def compare(self, a: Features, b: Features, training: bool) -> Comparison:
        match, (on_a, on_b) = self._match(a, b)
        attention = ops.abs(on_a), ops.abs(on_b)  # a cell counts for the match or against it
        cosine = super().compare(a, b, training).score
        return Comparison(blended(cosine, match, self.weight), attention=attention)

    def match_sides(self, outputs: Outputs) -> tuple[Features, Features]:
        if Hybrid not in outputs.made:
            outputs.made[Hybrid] = self._local(outputs.maps, True)
        return (cast(Features, outputs.made[Hybrid]),) * 2

    def match_rows(self, outputs: Outputs, own: Tensor, others: Tensor) -> Tensor:
        cells = self.match_sides(outputs)[0]
        return LOGIT_SCALE * self._match(take(cells, own), take(gathered(cells), others))[0]
