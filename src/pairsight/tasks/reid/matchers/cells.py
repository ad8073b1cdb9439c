"""Max-pooled cell similarity: each cell's best match in the other image."""

from typing import Any

import keras
import tensorflow as tf
from keras import ops

from pairsight.backbones.normalization import BatchNorm
from pairsight.core.replicas import Dropout, Tensor
from pairsight.tasks.reid.matchers import BUILT_IN
from pairsight.tasks.reid.matchers.base import Comparison, Context, Features, Matcher, unit_length
from pairsight.tasks.reid.matchers.blocks import height_prior

LOGIT_SCALE, VERDICT_SCALE, VERDICT_WIDTH = 32.0, 2.0, 64
DROPOUT, RELUCTANCE = 0.2, 3.0
SCENE_WIDTH, SCENE_SCALE, SCENE_START = 32, 8.0, 0.3


class Cells(Matcher):
    """A weighted mean of the best matches, plus a dense layer's verdict on where they are good.

    Light and background make any two images of one scene look alike. A cosine cannot count a
    likeness against a pair, so a learnt summary of each whole map is compared and subtracted.
    """

    design = BUILT_IN["cells"]

    def __init__(self, context: Context, **kwargs: Any) -> None:
        super().__init__(context, **kwargs)
        (height, width, _), settings = context.shape, context.settings
        self.norm = BatchNorm(context.norm, scale=False, center=False, epsilon=1e-5, name="norm")
        rate = DROPOUT if settings.dropout is None else settings.dropout
        self.dropout = Dropout(rate, name="drop")
        self.cells = keras.layers.Dense(settings.width, use_bias=False, name="cells")
        self.cell_norm = BatchNorm(context.norm, scale=True, epsilon=1e-5, name="cell_norm")
        self.importance = keras.layers.Dense(
            1, use_bias=False, kernel_initializer="zeros", name="importance", dtype="float32"
        )
        self.places = self.add_weight((height * width,), "zeros", name="places", autocast=False)
        self.prior = height_prior(self, context, RELUCTANCE)
        hidden = settings.dense_width or VERDICT_WIDTH
        self.hidden = keras.layers.Dense(hidden, "relu", name="hidden", dtype="float32")
        self.verdict = keras.layers.Dense(
            1, use_bias=False, kernel_initializer="zeros", name="verdict", dtype="float32"
        )
        self.scene_norm = BatchNorm(
            context.norm, scale=False, center=False, epsilon=1e-5, name="scene_norm"
        )
        self.scene = keras.layers.Dense(SCENE_WIDTH, use_bias=False, name="scene")
        start = keras.initializers.Constant(SCENE_START)
        self.discount = self.add_weight((), start, name="discount", autocast=False)

    def _scene(self, maps: Tensor, training: bool) -> Tensor:
        mean, variance = tf.nn.moments(ops.cast(maps, "float32"), (1, 2))
        summary = ops.concatenate([mean, ops.sqrt(variance + 1e-8)], axis=-1)
        return unit_length(self.scene(self.scene_norm(summary, training=training)))

    def encode(self, maps: Tensor, training: bool) -> Features:
        scene = self._scene(maps, training)
        maps = self.dropout(self.norm(maps, training=training), training=training)
        cells = self.cell_norm(self.cells(maps), training=training)
        cells = ops.reshape(cells, (-1, self.places.shape[0], cells.shape[-1]))
        importance = ops.softmax(self.importance(cells)[..., 0] + self.places)
        return {"cells": unit_length(cells), "importance": importance, "scene": scene}

    def _one_way(self, best: Tensor, importance: Tensor) -> tuple[Tensor, Tensor]:
        shares = best * importance
        seen = ops.concatenate([best, shares * shares.shape[-1]], axis=-1)
        verdict = self.verdict(self.hidden(seen))[:, 0]
        return LOGIT_SCALE * ops.sum(shares, axis=-1) / 2 + VERDICT_SCALE * verdict, shares

    def compare(self, a: Features, b: Features, training: bool) -> Comparison:
        similarity = tf.matmul(a["cells"], b["cells"], transpose_b=True)
        similarity += (self.prior + ops.transpose(self.prior)) / 2
        from_a, on_a = self._one_way(ops.max(similarity, axis=2), a["importance"])
        from_b, on_b = self._one_way(ops.max(similarity, axis=1), b["importance"])
        grid = (-1, *self.context.shape[:2])
        attention = ops.reshape(ops.relu(on_a), grid), ops.reshape(ops.relu(on_b), grid)
        shared = SCENE_SCALE * self.discount * ops.sum(a["scene"] * b["scene"], axis=-1)
        return Comparison(from_a + from_b - shared, attention=attention)
