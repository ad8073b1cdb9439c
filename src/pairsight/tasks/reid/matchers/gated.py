"""Branches that each weigh the cells of both maps with a gate, and compare what is left."""

from typing import Any

from keras import ops

from pairsight.core.replicas import Tensor
from pairsight.tasks.reid.matchers.base import Comparison, Context, Features, Matcher
from pairsight.tasks.reid.matchers.blocks import (
    Block,
    Convs,
    Decision,
    batch_norm,
    convolution,
    join,
    stem,
    subtracting,
)
from pairsight.tasks.reid.matchers.settings import GatedSettings


class Gate(Block):
    def __init__(self, context: Context, name: str) -> None:
        super().__init__(name=name)
        self.hidden = Convs(context, (3, 3), "hidden")
        self.logit = convolution(1, 1, "logit")
        self.norm = batch_norm(context)

    def call(self, maps: Tensor, training: bool = False) -> Tensor:
        logits = self.logit(self.hidden(maps, training=training))
        return ops.sigmoid(self.norm(logits, training=training))


class Branch(Block):
    def __init__(self, context: Context, name: str) -> None:
        super().__init__(name=name)
        self.kind = context.settings.matcher.gate
        self.gate = Gate(context, "gate")
        if self.kind != "own":
            self.gate_b = Gate(context, "gate_b")
        if self.kind == "joint":
            self.joint = stem(context, "joint")
        self.query = Convs(context, (3, 3), "query")
        self.comparison = subtracting(context, stem(context, "compare"))

    def encode(self, maps: Tensor, training: bool) -> tuple[Tensor, Tensor]:
        """The gate and the query of an image whose gate depends on it alone."""
        gate = self.gate(maps, training=training)
        return gate, self.query(maps * gate, training=training)

    def compare(self, a: Features, b: Features, training: bool) -> tuple[Tensor, Tensor, Tensor]:
        """The compared maps, and the gates of a and b."""
        gate, query = f"{self.name}_gate", f"{self.name}_query"
        if self.kind == "own":
            gate_a, query_a, gate_b, query_b = a[gate], a[query], b[gate], b[query]
        elif self.kind == "joint":
            both = self.joint(join(a["map"], b["map"]), training=training)
            gate_a, gate_b = (
                self.gate(both, training=training),
                self.gate_b(both, training=training),
            )
            gated = ops.concatenate([a["map"] * gate_a, b["map"] * gate_b])
            query_a, query_b = ops.split(self.query(gated, training=training), 2)
        else:
            gate_a, query_a = a[gate], a[query]
            guide = ops.max(query_a, axis=(1, 2), keepdims=True) + ops.zeros_like(b["map"])
            gate_b = self.gate_b(join(guide, b["map"]), training=training)
            query_b = self.query(b["map"] * gate_b, training=training)
        return self.comparison(join(query_a, query_b), training=training), gate_a, gate_b


class Gated(Matcher):
    def __init__(self, context: Context, **kwargs: Any) -> None:
        super().__init__(context, **kwargs)
        self.form = self.options.own(GatedSettings)
        count = self.form.branches
        self.two_sided = self.form.gate == "guided"
        self.stem = stem(context, "stem")
        self.branches = [Branch(context, f"branch{index}") for index in range(count)]
        merges = count - 1 if self.form.merge == "chain" else min(1, count - 1)
        self.merges = [stem(context, f"merge{index}") for index in range(merges)]
        self.decision = Decision(context)

    def _gated(self, maps: Tensor, training: bool) -> Features:
        features: Features = {}
        for branch in self.branches:
            gate, query = branch.encode(maps, training)
            features |= {f"{branch.name}_gate": gate, f"{branch.name}_query": query}
        return features

    def encode(self, maps: Tensor, training: bool) -> Features:
        maps = self.stem(maps, training=training)
        return self._gated(maps, training) if self.form.gate == "own" else {"map": maps}

    def encode_side(self, features: Features, side: str, training: bool) -> Features:
        return (
            self._gated(features["map"], training) if self.two_sided and side == "a" else features
        )

    def compare(self, a: Features, b: Features, training: bool) -> Comparison:
        results = [branch.compare(a, b, training) for branch in self.branches]
        compared, gates_a, gates_b = zip(*results, strict=True)
        merged = compared[0]
        if self.form.merge == "chain":
            for merge, following in zip(self.merges, compared[1:], strict=True):
                merged = merge(join(merged, following), training=training)
        elif self.merges:
            merged = self.merges[0](join(*compared), training=training)
        penalty = None
        if self.form.gate_penalty:
            gates = ops.cast(join(*gates_a, *gates_b), "float32")
            penalty = self.form.gate_penalty * ops.sum(gates, axis=(1, 2, 3))
        attention = ops.mean(join(*gates_a), axis=-1), ops.mean(join(*gates_b), axis=-1)
        return Comparison(self.decision(merged, training=training), penalty, attention)
