"""A frozen backbone as a function from prepared images to the means of its maps' parts."""

import hashlib
import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pkgutil import resolve_name
from typing import Any

import numpy as np

from pairsight.backbones.catalog import get_backbone
from pairsight.backbones.graphs.builder import FLOAT, IMAGE, Builder, Frozen
from pairsight.backbones.graphs.session import Session
from pairsight.backbones.resampling import part_weights
from pairsight.backbones.sizes import Size

Arrays = dict[str, np.ndarray]

PIXELS_AT_ONCE = 1 << 16
"""With fewer, a convolution mostly waits for its kernel."""


def weights_digest(weights: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha1(usedforsecurity=False)
    for name, array in sorted(weights.items()):
        digest.update(f"{name} {array.shape}".encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def in_threads(graph: bytes, threads: int, most: int = 1) -> Callable[[np.ndarray], Arrays]:
    """Each thread takes up to `most` images through the whole graph, which wastes no core."""
    session = Session(graph, threads=1)

    def run(images: np.ndarray) -> Arrays:
        count = min(len(images), threads * -(-len(images) // (most * threads)))
        with ThreadPoolExecutor(threads) as pool:
            rows = list(pool.map(lambda own: session({IMAGE: own}), np.array_split(images, count)))
        return {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}

    return run


@dataclass(frozen=True)
class Encoder:
    """It gives (images, rows, columns, channels) for each stage, and runs no layer above them."""

    frozen: Frozen
    input_size: Size
    stages: Sequence[str]
    parts: Size | None
    """The rows and columns that a map is averaged to. By default it stays whole."""
    threads: int
    tensorflow: bool = False

    def _with_onnx(self) -> Callable[[np.ndarray], Arrays]:
        op, known, outputs = Builder(), get_backbone(self.frozen.name), {}
        image = op.resized(op("Cast", IMAGE, to=FLOAT), self.input_size, self.frozen.size)
        for grid in resolve_name(str(known.graph))(op, image, self.frozen):
            if grid.endpoint in self.stages:
                cells = grid.cells
                if self.parts:
                    cells = op("MatMul", part_weights([self.parts], *grid.shape), cells)
                outputs[grid.endpoint] = op("Reshape", cells, (0, *(self.parts or grid.shape), -1))
            if len(outputs) == len(self.stages):
                break
        most = PIXELS_AT_ONCE // math.prod(self.frozen.size) if known.patch == 1 else 1
        return in_threads(op.model(outputs), self.threads, max(most, 1))

    def _with_tensorflow(self) -> Callable[[np.ndarray], Arrays]:
        import tensorflow as tf

        from pairsight.backbones.build import build_backbone, named_variables, resized
        from pairsight.backbones.normalization import NormSettings

        frozen = self.frozen
        shape: dict[str, Any] = {"image_size": frozen.size, "last_stride": frozen.last_stride}
        model = build_backbone(
            frozen.name,
            endpoints=self.stages,
            norm=NormSettings(),
            weights=frozen.conventions,
            **shape,
        )
        for name, variable in named_variables(model).items():
            variable.assign(frozen.weights[name])

        def pooled(maps: Any) -> Any:
            if not self.parts:
                return maps
            _, height, width, channels = maps.shape
            cells = tf.reshape(maps, (-1, height * width, channels))
            means = part_weights([self.parts], height, width) @ cells
            return tf.reshape(means, (-1, *self.parts, channels))

        def encode(images: Any) -> dict[str, Any]:
            found = model(resized(tf.cast(images, "float32"), frozen.size), training=False)
            return {stage: pooled(maps) for stage, maps in found.items()}

        given = [tf.TensorSpec((None, *self.input_size, 3), tf.uint8)]
        traced = tf.function(encode, given, autograph=False)
        return lambda images: {name: own.numpy() for name, own in traced(images).items()}

    @cached_property
    def _run(self) -> Callable[[np.ndarray], Arrays]:
        return self._with_tensorflow() if self.tensorflow else self._with_onnx()

    def __call__(self, images: np.ndarray) -> Arrays:
        kind = np.float16 if self.frozen.int8 and self.parts else np.float32
        return {name: own.astype(kind, copy=False) for name, own in self._run(images).items()}
