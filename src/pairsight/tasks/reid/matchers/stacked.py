"""Layers of cross-attention, in which each image is rewritten from the other."""

from typing import Any

import keras
from keras import ops

from pairsight.core.replicas import Tensor
from pairsight.tasks.reid.matchers.attention import Attention, add_positions, attend
from pairsight.tasks.reid.matchers.base import Comparison, Context, Features, Matcher
from pairsight.tasks.reid.matchers.blocks import Decision, Match, join
from pairsight.tasks.reid.matchers.settings import StackedSettings


class Stacked(Matcher):
    two_sided = True

    def __init__(self, context: Context, **kwargs: Any) -> None:
        super().__init__(context, **kwargs)
        self.form = self.options.own(StackedSettings)
        width, options = context.settings.width, self.form
        channels = context.settings.attention_width or width
        # "a2" is the third layer's attention from image a, which supplies the queries.
        names = [f"{side}{layer}" for layer in range(options.layers) for side in "ab"]
        self.attentions = {
            name: Attention(context, options.projection, channels, f"from_{name}") for name in names
        }
        self.projections = {
            name: keras.layers.Dense(width, "relu", name=f"output_{name}")
            for name in (names if options.output_projection else [])
        }
        self.readout = Decision(context) if options.readout == "mean" else Match(context)

    def encode(self, maps: Tensor, training: bool) -> Features:
        return {"map": add_positions(maps, self.context)}

    def _project(self, maps: Tensor, side: str, layer: int, training: bool) -> Features:
        asking = self.attentions[f"{side}{layer}"]
        asked = self.attentions[f"{'b' if side == 'a' else 'a'}{layer}"]
        return asking.project(maps, training, "q") | asked.project(maps, training, "kv")

    def encode_side(self, features: Features, side: str, training: bool) -> Features:
        return self._project(features["map"], side, 0, training)

    def compare(self, a: Features, b: Features, training: bool) -> Comparison:
        for layer in range(self.form.layers):
            map_a, on_b = attend(a, b, self.context)
            map_b, on_a = attend(b, a, self.context)
            if layer == 0:
                attention = on_a, on_b
            if self.projections:
                map_a = self.projections[f"a{layer}"](map_a)
                map_b = self.projections[f"b{layer}"](map_b)
            if layer + 1 < self.form.layers:
                a = self._project(map_a, "a", layer + 1, training)
                b = self._project(map_b, "b", layer + 1, training)
        maps = join(map_a, map_b)
        if self.form.readout == "mean":
            maps = ops.mean(maps, axis=(1, 2))
        return Comparison(self.readout(maps, training=training), attention=attention)
