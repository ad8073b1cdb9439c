"""Multi-head attention between two maps. Heads are (images, heads, cells, channels)."""

import math
from typing import Any

import keras
import numpy as np
from keras import ops

from pairsight.core.replicas import Tensor
from pairsight.tasks.reid.matchers.base import Context
from pairsight.tasks.reid.matchers.blocks import Block, Convs, batch_norm, join


def sinusoids(height: int, width: int, channels: int) -> np.ndarray:
    """A quarter of the channels each for the sine and cosine of the row and of the column."""
    count = channels // 4
    frequencies = 10000.0 ** (-np.arange(count) / max(1, count - 1))
    rows, columns = np.indices((height, width))[..., None] * frequencies
    signal = np.concatenate([np.sin(rows), np.cos(rows), np.sin(columns), np.cos(columns)], -1)
    return np.pad(signal, [(0, 0), (0, 0), (0, channels % 4)]).astype(np.float32)


def add_positions(maps: Tensor, context: Context) -> Tensor:
    if not context.settings.matcher.positions:
        return maps
    return maps + ops.cast(sinusoids(*maps.shape[1:]), maps.dtype)


class HeadConvolution(keras.layers.Layer):
    """A 3x3 convolution within each head's channels.

    TensorFlow's grouped convolution has no gradient on a CPU, so the heads go one by one.
    """

    def __init__(self, heads: int, channels: int, name: str) -> None:
        super().__init__(name=name)
        self.heads, size = heads, channels // heads
        limit = math.sqrt(6 / (2 * 9 * size))  # Glorot's, for one head
        initializer = keras.initializers.RandomUniform(-limit, limit)
        self.kernel = self.add_weight((3, 3, size, channels), initializer, name="kernel")

    def call(self, maps: Tensor) -> Tensor:
        kernels = ops.split(ops.cast(self.kernel, maps.dtype), self.heads, axis=-1)
        parts = zip(ops.split(maps, self.heads, axis=-1), kernels, strict=True)
        return join(*(ops.conv(part, kernel, padding="same") for part, kernel in parts))


class Projection(Block):
    """Every head's queries, keys or values, from one fused layer."""

    def __init__(self, context: Context, kind: str, channels: int, name: str) -> None:
        super().__init__(name=name)
        self.kind, self.heads = kind, context.settings.matcher.heads
        if kind == "dense":
            self.fused: Any = keras.layers.Dense(channels, "relu", name="dense")
        else:
            self.fused = Convs(context, (1,), "point", channels)
        if kind == "local":
            self.local = HeadConvolution(self.heads, channels, "local")
            self.local_norm = batch_norm(context, "local_norm")

    def call(self, maps: Tensor, training: bool = False) -> Tensor:
        maps = self.fused(maps, training=training)
        if self.kind == "local":
            maps = ops.relu(self.local_norm(self.local(maps), training=training))
        _, height, width, channels = maps.shape
        heads = ops.reshape(maps, (-1, height * width, self.heads, channels // self.heads))
        return ops.transpose(heads, (0, 2, 1, 3))


class Attention(Block):
    """The projections of one attention, each callable apart so that images can cache theirs."""

    def __init__(
        self, context: Context, kind: str, channels: int, name: str, tied: bool = False
    ) -> None:
        super().__init__(name=name)
        self.query = Projection(context, kind, channels, "query")
        self.key = None if tied else Projection(context, kind, channels, "key")
        self.value = Projection(context, kind, channels, "value")

    def project(self, maps: Tensor, training: bool, parts: str = "qkv") -> dict[str, Tensor]:
        """Any of `q`, `k` and `v`. A tied attention has no `k`: its keys are its queries."""
        layers: dict[str, Any] = {"q": self.query, "k": self.key, "v": self.value}
        return {p: layers[p](maps, training=training) for p in parts if layers[p] is not None}


def attend(
    source: dict[str, Tensor], target: dict[str, Tensor], context: Context
) -> tuple[Tensor, Tensor]:
    """The target's values on the source's grid, and how much attention each target cell drew."""
    height, width, _ = context.shape
    query, key = source["q"], target["k" if "k" in target else "q"]
    logits = ops.matmul(query * query.shape[-1] ** -0.5, ops.transpose(key, (0, 1, 3, 2)))
    weights = ops.softmax(logits)
    heads = ops.transpose(ops.matmul(weights, target["v"]), (0, 2, 1, 3))
    maps = ops.reshape(heads, (-1, height, width, heads.shape[2] * heads.shape[3]))
    return maps, ops.reshape(ops.mean(weights, axis=(1, 2)), (-1, height, width))
