"""The convolutional and dense blocks of the original matchers."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from pairsight.backbones.convolution import Convolution
from pairsight.backbones.normalization import BatchNorm
from pairsight.core.replicas import Dropout, Tensor
from pairsight.tasks.reid.matchers.base import Context


def batch_norm(context: Context, name: str = "norm") -> BatchNorm:
    return BatchNorm(context.norm, scale=False, epsilon=1e-3, name=name)


def convolution(filters: int, size: int, name: str, dilation: int = 1) -> Any:
    return Convolution(
        filters, size, padding="same", dilation_rate=dilation, use_bias=False, name=name
    )


def difference_start(context: Context, shape: tuple[int, ...]) -> np.ndarray | None:
    """A kernel for one of two joined maps, whose negative is for the other, if the run wants it.

    From independent kernels, a matcher must first discover that it is to compare its inputs.
    """
    settings = context.settings
    if not settings.subtracts():
        return None
    limit = math.sqrt(6 / (shape[0] * shape[1] * (2 * shape[2] + shape[3])))
    return np.random.default_rng(settings.seed).uniform(-limit, limit, shape).astype(np.float32)


def starting_at(values: np.ndarray) -> Any:
    return lambda *_, **__: values


def height_prior(layer: keras.Layer, context: Context, reluctance: float) -> keras.Variable:
    """(cells, cells). People stand upright, so a cell starts by preferring its own height."""
    height, width, _ = context.shape
    rows = np.repeat(np.arange(height), width) / height
    prior = (-reluctance * (rows[:, None] - rows) ** 2).astype(np.float32)
    return layer.add_weight(prior.shape, starting_at(prior), name="prior", autocast=False)


class Block(keras.layers.Layer):
    """A layer whose own layers build themselves on the first call."""

    def build(self, *_: Any) -> None:
        self.built = True


class Convs(Block):
    """Convolution, batch norm and ReLU, once for each kernel size."""

    def __init__(
        self, context: Context, sizes: Sequence[int], name: str, width: int = 0, dilation: int = 1
    ) -> None:
        super().__init__(name=name)
        width = width or context.settings.width
        self.convolutions = [
            convolution(width, size, f"conv{index}", dilation if size > 1 else 1)
            for index, size in enumerate(sizes)
        ]
        self.norms = [batch_norm(context, f"norm{index}") for index in range(len(sizes))]

    def call(self, maps: Tensor, training: bool = False) -> Tensor:
        for layer, norm in zip(self.convolutions, self.norms, strict=True):
            maps = ops.relu(norm(layer(maps), training=training))
        return maps


def stem(context: Context, name: str, dilation: int = 1) -> Convs:
    """Also the Compare block, when it is given joined maps."""
    return Convs(context, (1, 3, 3), name, dilation=dilation)


def subtracting(context: Context, block: Convs) -> Convs:
    """A stem over two joined maps, with the `difference_start` of the run."""
    width = context.settings.width
    if (start := difference_start(context, (1, 1, width, width))) is not None:
        block.convolutions[0].kernel_initializer = starting_at(np.concatenate([start, -start], 2))
    return block


class Compare(Convs):
    """A stem over two joined maps. Its first layer is linear, so each map's half comes apart."""

    def __init__(self, context: Context, name: str) -> None:
        super().__init__(context, (1, 3, 3), name)
        subtracting(context, self).convolutions[0].build(
            (None, None, None, 2 * context.settings.width)
        )

    def half(self, maps: Tensor, index: int) -> Tensor:
        kernel = ops.split(ops.cast(self.convolutions[0].kernel, maps.dtype), 2, axis=2)[index]
        return ops.conv(maps, kernel)

    def call(self, halves: Tensor, training: bool = False) -> Tensor:
        """From the sum of the two halves."""
        maps = ops.relu(self.norms[0](halves, training=training))
        for layer, norm in zip(self.convolutions[1:], self.norms[1:], strict=True):
            maps = ops.relu(norm(layer(maps), training=training))
        return maps


def join(*maps: Tensor) -> Tensor:
    return ops.concatenate(maps, axis=-1)


class ResidualStem(Block):
    def __init__(self, context: Context, name: str, dilation: int = 1) -> None:
        super().__init__(name=name)
        self.entry = Convs(context, (1,), "entry")
        self.branch = Convs(context, (3, 3), "branch", dilation=dilation)

    def call(self, maps: Tensor, training: bool = False) -> Tensor:
        maps = self.entry(maps, training=training)
        return maps + self.branch(maps, training=training)


class Decision(Block):
    """Two dense layers and two logits. Returns the "same" logit minus the "different" one."""

    def __init__(self, context: Context, dropout: float = 0.5) -> None:
        super().__init__(name="decision")
        settings = context.settings
        width = settings.dense_width or min(1024, 4 * settings.width)
        self.flatten = keras.layers.Flatten(name="flatten")
        self.hidden = [keras.layers.Dense(width, "relu", name=f"dense{i}") for i in range(2)]
        self.dropout = Dropout(
            dropout if settings.dropout is None else settings.dropout, name="drop"
        )
        self.logits = keras.layers.Dense(2, name="logits", dtype="float32")

    def call(self, maps: Tensor, training: bool = False) -> Tensor:
        values = self.flatten(maps)
        for layer in self.hidden:
            values = self.dropout(layer(values), training=training)
        logits = self.logits(values)
        return logits[:, 1] - logits[:, 0]


class Match(Block):
    """From joined maps to a score. With `split`, the caller has applied the first convolution."""

    def __init__(self, context: Context, split: bool = False) -> None:
        super().__init__(name="match")
        wide = context.settings.matcher.readout == "wide"
        self.first = None if split else convolution(context.settings.width, 3, "first")
        self.first_norm = batch_norm(context, "first_norm")
        self.early = Convs(context, (3,), "early")
        self.late = None if wide else Convs(context, (3, 3), "late")
        self.pools = min(context.shape[:2]) >= 3
        self.decision = Decision(context, 0.5 if wide else 0.6)

    def call(self, maps: Tensor, training: bool = False) -> Tensor:
        if self.first is not None:
            maps = self.first(maps)
        maps = self.early(ops.relu(self.first_norm(maps, training=training)), training=training)
        if self.late is not None:
            maps = self.late(ops.max_pool(maps, 3, 2) if self.pools else maps, training=training)
        return self.decision(maps, training=training)
