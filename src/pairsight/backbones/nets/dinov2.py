"""DINOv2's vision transformers (Oquab et al., 2023), at any size that their patches divide.

Tokens travel as one (images x tokens, channels) matrix, so that each dense layer is a single
product, into which a CPU's library fuses the bias, the activation and the residual sum.
"""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf
from keras import KerasTensor

from pairsight.backbones.nets.parts import Endpoints
from pairsight.backbones.normalization import NormSettings
from pairsight.backbones.resampling import bicubic

PATCH, TRAINED_GRID, HEAD_CHANNELS = 14, 37, 64
EPSILON = 1e-6

Shape = tuple[int | None, ...]


def _gelu(x: tf.Tensor) -> tf.Tensor:
    """TensorFlow's own is written with erfc, which ONNX lacks."""
    return 0.5 * x * (1.0 + tf.math.erf(x * 0.5**0.5))


class _Layer(keras.layers.Layer):
    def random(self, name: str, *shape: int) -> keras.Variable:
        return self.add_weight(shape, keras.initializers.TruncatedNormal(stddev=0.02), name=name)


class _Linear(_Layer):
    def __init__(self, inputs: int, outputs: int, name: str, scaled: bool = False) -> None:
        super().__init__(name=name)
        self.kernel = self.random("kernel", inputs, outputs)
        self.bias = self.add_weight((outputs,), "zeros", name="bias")
        self.scale = self.add_weight((outputs,), "ones", name="scale") if scaled else None

    def call(self, rows: tf.Tensor) -> tf.Tensor:
        kernel, bias = tf.convert_to_tensor(self.kernel), tf.convert_to_tensor(self.bias)
        if self.scale is not None:
            # The layer's weights are far fewer than its outputs.
            kernel, bias = kernel * self.scale, bias * self.scale
        return tf.nn.bias_add(tf.matmul(rows, kernel), bias)


@keras.saving.register_keras_serializable("pairsight")
class LayerNorm(_Layer):
    def __init__(self, channels: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.gamma = self.add_weight((channels,), "ones", name="gamma", autocast=False)
        self.beta = self.add_weight((channels,), "zeros", name="beta", autocast=False)

    def compute_output_shape(self, shape: Shape) -> Shape:
        return shape

    def call(self, rows: tf.Tensor) -> tf.Tensor:
        x = tf.cast(rows, tf.float32)
        centred = x - tf.reduce_mean(x, -1, keepdims=True)
        spread = tf.math.rsqrt(tf.reduce_mean(tf.square(centred), -1, keepdims=True) + EPSILON)
        return tf.cast(centred * spread * self.gamma + self.beta, rows.dtype)


@keras.saving.register_keras_serializable("pairsight")
class Tokens(_Layer):
    """The class token and the patches of each image, with their positions."""

    def __init__(self, channels: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.channels = channels
        self.patches = _Linear(PATCH * PATCH * 3, channels, "patches")
        self.first = self.random("class", channels)
        self.positions = self.random("positions", TRAINED_GRID, TRAINED_GRID, channels)

    def compute_output_shape(self, _: Shape) -> Shape:
        return None, self.channels

    def call(self, images: tf.Tensor) -> tf.Tensor:
        height, width = (side // PATCH for side in images.shape[1:3])
        cut = tf.transpose(tf.reshape(images, (-1, PATCH, width, PATCH * 3)), (0, 2, 1, 3))
        patches = self.patches(tf.reshape(cut, (-1, PATCH * PATCH * 3)))
        rows, columns = (tf.cast(bicubic(TRAINED_GRID, n), images.dtype) for n in (height, width))
        positions = rows @ tf.reshape(self.positions, (TRAINED_GRID, -1))
        positions = columns @ tf.reshape(positions, (height, TRAINED_GRID, self.channels))
        first = tf.reshape(self.first, (1, self.channels))
        offsets = tf.concat([first, tf.reshape(positions, (-1, self.channels))], 0)
        patches = tf.reshape(patches, (-1, height * width, self.channels))
        return tf.reshape(tf.pad(patches, [(0, 0), (1, 0), (0, 0)]) + offsets, (-1, self.channels))


@keras.saving.register_keras_serializable("pairsight")
class Block(_Layer):
    def __init__(self, channels: int, tokens: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.channels, self.tokens = channels, tokens
        self.norms = [LayerNorm(channels, name=f"norm{index}") for index in (1, 2)]
        self.sides = [_Linear(channels, channels, name) for name in ("query", "key", "value")]
        self.output_layer = _Linear(channels, channels, "output", scaled=True)
        self.widen = _Linear(channels, 4 * channels, "fc1")
        self.narrow = _Linear(4 * channels, channels, "fc2", scaled=True)

    def compute_output_shape(self, shape: Shape) -> Shape:
        return shape

    def _attend(self, rows: tf.Tensor) -> tf.Tensor:
        heads = (-1, self.tokens, self.channels // HEAD_CHANNELS, HEAD_CHANNELS)
        query, key, value = (
            tf.transpose(tf.reshape(side(rows), heads), (0, 2, 1, 3)) for side in self.sides
        )
        logits = tf.matmul(query, key, transpose_b=True) * HEAD_CHANNELS**-0.5
        found = tf.transpose(tf.matmul(tf.nn.softmax(logits), value), (0, 2, 1, 3))
        return tf.reshape(found, (-1, self.channels))

    def call(self, rows: tf.Tensor) -> tf.Tensor:
        rows = self.output_layer(self._attend(self.norms[0](rows))) + rows
        return self.narrow(_gelu(self.widen(self.norms[1](rows)))) + rows


@keras.saving.register_keras_serializable("pairsight")
class Grid(_Layer):
    """The patches' tokens in their places, without the class token."""

    def __init__(self, height: int, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.height, self.width = height, width

    def compute_output_shape(self, shape: Shape) -> Shape:
        return None, self.height, self.width, shape[-1]

    def call(self, rows: tf.Tensor) -> tf.Tensor:
        tokens = tf.reshape(rows, (-1, 1 + self.height * self.width, rows.shape[-1]))
        return tf.reshape(tokens[:, 1:], (-1, self.height, self.width, rows.shape[-1]))


def _builder(channels: int, depth: int) -> Callable[..., Endpoints]:
    def build(images: KerasTensor, norm: NormSettings, last_stride: int) -> Endpoints:
        """Every endpoint passes through the network's final norm."""
        height, width = (side // PATCH for side in images.shape[1:3])
        final = LayerNorm(channels, name="norm")
        rows = Tokens(channels, name="tokens")(images)
        for name in (f"block{index}" for index in range(1, depth + 1)):
            rows = Block(channels, 1 + height * width, name=name)(rows)
            yield name, Grid(height, width, name=f"{name}.grid")(final(rows))

    return build


small, base, large = _builder(384, 12), _builder(768, 12), _builder(1024, 24)
