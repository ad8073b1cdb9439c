"""The DCSL matcher: convolutions over both maps, joined by channel."""

import math
from typing import Any

import keras

from pairsight.tasks.reid.matchers.base import Comparison, Context, Features, Matcher
from pairsight.tasks.reid.matchers.blocks import Match, convolution, difference_start, starting_at


class Concat(Matcher):
    """The first convolution is linear, so each image's half of it belongs to `encode`."""

    two_sided = True

    def __init__(self, context: Context, **kwargs: Any) -> None:
        super().__init__(context, **kwargs)
        width = context.settings.width
        self.halves = {side: convolution(width, 3, f"first_{side}") for side in "ab"}
        limit = math.sqrt(6 / (9 * (2 * context.shape[2] + width)))  # Glorot's, for the whole
        for half in self.halves.values():
            half.kernel_initializer = keras.initializers.RandomUniform(-limit, limit)
        if (start := difference_start(context, (3, 3, context.shape[2], width))) is not None:
            for half, sign in zip(self.halves.values(), (1, -1), strict=True):
                half.kernel_initializer = starting_at(sign * start)
        self.match = Match(context, split=True)

    def encode_side(self, features: Features, side: str, training: bool) -> Features:
        return {"half": self.halves[side](features["map"])}

    def compare(self, a: Features, b: Features, training: bool) -> Comparison:
        return Comparison(self.match(a["half"] + b["half"], training=training))
