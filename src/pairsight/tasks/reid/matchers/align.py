"""Compares each image with the other one, warped onto its grid by attention."""

from typing import Any

from keras import ops

from pairsight.core.replicas import Tensor
from pairsight.tasks.reid.matchers.attention import Attention, add_positions, attend
from pairsight.tasks.reid.matchers.base import Comparison, Context, Features, Matcher
from pairsight.tasks.reid.matchers.blocks import Compare, Decision, ResidualStem, join, stem
from pairsight.tasks.reid.matchers.settings import AlignSettings


class Align(Matcher):
    def __init__(self, context: Context, **kwargs: Any) -> None:
        super().__init__(context, **kwargs)
        self.form = self.options.own(AlignSettings)
        options, width = self.form, context.settings.width
        self.stem = (ResidualStem if options.residual else stem)(context, "stem", options.dilation)
        self.cross = Attention(context, "local", width, "cross", options.tied)
        self.own = (
            None if options.shared else Attention(context, "local", width, "self", options.tied)
        )
        if options.residual:
            self.after_own = ResidualStem(context, "after_self")
            self.after_cross = ResidualStem(context, "after_cross")
        self.compare_sides = Compare(context, "compare_sides")
        self.compare_both = stem(context, "compare_both")
        self.decision = Decision(context)

    def encode(self, maps: Tensor, training: bool) -> Features:
        maps = add_positions(self.stem(maps, training=training), self.context)
        features = self.cross.project(maps, training)
        heads = features if self.own is None else self.own.project(maps, training)
        own = attend(heads, heads, self.context)[0]
        if self.form.residual:
            own, features["map"] = self.after_own(own + maps, training=training), maps
        return features | {"own": self.compare_sides.half(own, 0)}

    def compare(self, a: Features, b: Features, training: bool) -> Comparison:
        a_to_b, on_b = attend(a, b, self.context)
        b_to_a, on_a = attend(b, a, self.context)
        # Both directions share their weights, so they go through as one batch.
        warped = ops.concatenate([a_to_b, b_to_a])
        if self.form.residual:
            warped += ops.concatenate([a["map"], b["map"]])
            warped = self.after_cross(warped, training=training)
        halves = ops.concatenate([a["own"], b["own"]]) + self.compare_sides.half(warped, 1)
        sides = ops.split(self.compare_sides(halves, training=training), 2)
        both = self.compare_both(join(*sides), training=training)
        return Comparison(self.decision(both, training=training), attention=(on_a, on_b))
