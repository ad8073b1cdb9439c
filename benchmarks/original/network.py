"""`MultiHeadAttentionBaseModel_set_share_softmax` with two towers and a convolution per head."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pairsight.tasks.reid.matchers.attention import sinusoids
from pairsight.tasks.reid.settings import ReidRun
from pairsight.training.optimizers import Optimizer

Tensor = Any
BLOCKS = ("3b", "3c", "4b", "4c", "4d", "4e", "4f")
HEADS = 8


class Original:
    """Starts from the weights of Pairsight's model, so that the two are the same function."""

    def __init__(
        self, weights: Mapping[str, np.ndarray], settings: ReidRun, momentum: float = 0.9
    ) -> None:
        self.settings, self.momentum, self.variables = settings, momentum, {}
        self.dropout = 0.5 if settings.dropout is None else settings.dropout
        for name, value in weights.items():
            parts = {name: value}
            if name.startswith("matcher/cross/"):
                heads = enumerate(np.split(value, HEADS, axis=-1))
                parts = {name.replace("cross", f"head{head}"): part for head, part in heads}
            for key, part in parts.items():
                learns = key.endswith(("kernel", "bias", "beta"))
                self.variables[key] = keras.Variable(part, trainable=learns)
        self.optimizer = Optimizer(
            settings, self.variables, lambda name: name.endswith(("kernel", "bias"))
        )
        self.step = tf.function(self._step, autograph=False)
        self.score = tf.function(self._scores, autograph=False)

    def _get(self, name: str) -> Any:
        return self.variables[name].value

    def _unit(self, x: Tensor, conv: str, norm: str, training: bool, stride: int = 1) -> Tensor:
        x = tf.nn.conv2d(x, self._get(f"{conv}/kernel"), stride, "SAME")
        stored = [self._get(f"{norm}/moving_{name}") for name in ("mean", "variance")]
        x, *updated = tf.raw_ops.FusedBatchNormV3(
            x=x,
            scale=tf.ones(x.shape[-1]),
            offset=self._get(f"{norm}/beta"),
            mean=stored[0],
            variance=stored[1],
            epsilon=1e-3,
            exponential_avg_factor=1 - self.momentum,
            is_training=training,
        )[:3]
        for variable, value in zip(stored, updated, strict=True) if training else ():
            variable.assign(value)
        return tf.nn.relu(x)

    def _tower(self, images: Tensor, training: bool) -> Tensor:
        def conv(x: Tensor, name: str, stride: int = 1) -> Tensor:
            return self._unit(x, f"backbone/{name}", f"backbone/{name}/BatchNorm", training, stride)

        x = tf.nn.max_pool2d(conv(images / 127.5 - 1, "Conv2d_1a_7x7", 2), 3, 2, "SAME")
        x = conv(conv(x, "Conv2d_2b_1x1"), "Conv2d_2c_3x3")
        for block in BLOCKS:
            x = tf.nn.max_pool2d(x, 3, 2, "SAME") if block.endswith("b") else x
            scope = f"Mixed_{block}/Branch_"
            branches = [conv(x, f"{scope}{branch}/Conv2d_0a_1x1") for branch in range(3)]
            for branch in (1, 2):
                branches[branch] = conv(branches[branch], f"{scope}{branch}/Conv2d_0b_3x3")
            branches.append(conv(tf.nn.max_pool2d(x, 3, 1, "SAME"), f"{scope}3/Conv2d_0b_1x1"))
            x = tf.concat(branches, -1)
            if f"Mixed_{block}" == self.settings.endpoint:
                break
        x = self._three("stem", training, x)
        return x + sinusoids(*x.shape[1:])

    def _three(self, scope: str, training: bool, *maps: Tensor) -> Tensor:
        x = tf.concat(maps, -1)
        for layer in range(3):
            names = (f"matcher/{scope}/{kind}{layer}" for kind in ("conv", "norm"))
            x = self._unit(x, *names, training)
        return x

    def _heads(self, maps: Tensor, training: bool) -> list[list[Tensor]]:
        """Each head's queries, which are also its keys, and its values."""

        def project(scope: str) -> Tensor:
            x = self._unit(maps, f"{scope}/point/conv0", f"{scope}/point/norm0", training)
            x = self._unit(x, f"{scope}/local", f"{scope}/local_norm", training)
            return tf.reshape(x, (-1, x.shape[1] * x.shape[2], x.shape[3]))

        return [
            [project(f"matcher/head{head}/{part}") for part in ("query", "value")]
            for head in range(HEADS)
        ]

    def _scores(self, images_a: Tensor, images_b: Tensor, training: bool = False) -> Tensor:
        maps = [self._tower(images, training) for images in (images_a, images_b)]
        a, b = (self._heads(side, training) for side in maps)

        def attend(source: Any, target: Any) -> Tensor:
            heads = []
            for (query, _), (key, value) in zip(source, target, strict=True):
                logits = tf.matmul(query * query.shape[-1] ** -0.5, key, transpose_b=True)
                heads.append(tf.matmul(tf.nn.softmax(logits), value))
            return tf.reshape(tf.concat(heads, -1), (-1, *maps[0].shape[1:]))

        u = self._three("compare_sides", training, attend(a, a), attend(a, b))
        v = self._three("compare_sides", training, attend(b, b), attend(b, a))
        x = self._three("compare_both", training, u, v)
        x = tf.reshape(x, (-1, x.shape[1:].num_elements()))
        for layer in ("dense0", "dense1", "logits"):
            kernel, bias = (self._get(f"matcher/decision/{layer}/{n}") for n in ("kernel", "bias"))
            x = tf.nn.bias_add(tf.matmul(x, kernel), bias)
            if layer != "logits":
                x = tf.nn.dropout(tf.nn.relu(x), self.dropout if training else 0)
        return x[:, 1] - x[:, 0]

    def _step(self, a: Tensor, b: Tensor, labels: Tensor, rate: Tensor, step: Tensor) -> Tensor:
        with tf.GradientTape() as tape:
            scores = self._scores(a, b, True)
            loss = tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(labels, scores))
        self.optimizer.apply(tape.gradient(loss, list(self.optimizer.trained.values())), rate, step)
        return loss
