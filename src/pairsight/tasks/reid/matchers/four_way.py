"""Each image attends to itself and to the other, and the four results are matched."""

from typing import Any

from pairsight.core.replicas import Tensor
from pairsight.tasks.reid.matchers.attention import Attention, add_positions, attend
from pairsight.tasks.reid.matchers.base import Comparison, Context, Features, Matcher
from pairsight.tasks.reid.matchers.blocks import Match, join


class FourWay(Matcher):
    two_sided = True

    def __init__(self, context: Context, **kwargs: Any) -> None:
        super().__init__(context, **kwargs)
        channels = context.settings.attention_width or context.settings.width
        self.attentions = {
            way: Attention(context, "point", channels, f"{way[0]}_to_{way[1]}")
            for way in ("aa", "ba", "bb", "ab")
        }
        self.match = Match(context)

    def encode(self, maps: Tensor, training: bool) -> Features:
        return {"map": add_positions(maps, self.context)}

    def encode_side(self, features: Features, side: str, training: bool) -> Features:
        maps, other = features["map"], "b" if side == "a" else "a"
        own = self.attentions[side + side].project(maps, training)
        return {
            "own": attend(own, own, self.context)[0],
            **self.attentions[side + other].project(maps, training, "q"),
            **self.attentions[other + side].project(maps, training, "kv"),
        }

    def compare(self, a: Features, b: Features, training: bool) -> Comparison:
        a_to_b, on_b = attend(a, b, self.context)
        b_to_a, on_a = attend(b, a, self.context)
        score = self.match(join(a["own"], b_to_a, b["own"], a_to_b), training=training)
        return Comparison(score, attention=(on_a, on_b))
