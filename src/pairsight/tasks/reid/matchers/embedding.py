"""The contrastive model: one pooled unit vector per image."""

from keras import ops

from pairsight.core.replicas import Tensor
from pairsight.tasks.reid.matchers.base import Comparison, Features, Matcher, unit_length


class Contrastive(Matcher):
    has_embedding = True
    rescores = False

    def embed(self, maps: Tensor, training: bool) -> Tensor:
        return unit_length(ops.mean(maps, axis=(1, 2)))

    def encode(self, maps: Tensor, training: bool) -> Features:
        return {"embedding": self.embed(maps, training)}

    def compare(self, a: Features, b: Features, training: bool) -> Comparison:
        squares = ops.sum(ops.square(a["embedding"] - b["embedding"]), axis=-1)
        # The root has no derivative at zero.
        return Comparison(-ops.sqrt(squares + 1e-12))

    def pair_loss(self, scores: Tensor, labels: Tensor) -> Tensor:
        margin = 1.0 if self.options.margin is None else self.options.margin
        return labels * ops.square(scores) + (1 - labels) * ops.square(ops.relu(margin + scores))
