"""`nets/dinov2.py` as ONNX."""

from collections.abc import Iterator

import numpy as np

from pairsight.backbones.graphs.builder import Builder, Frozen, Grid
from pairsight.backbones.resampling import bicubic

PATCH, HEAD_CHANNELS, EPSILON = 14, 64, 1e-6


def grids(op: Builder, image: str, frozen: Frozen) -> Iterator[Grid]:
    """`image` is (1, height, width, 3), in 0..255. Two would share the scales of eight bits."""
    weights, int8, (mean, std) = frozen.weights, frozen.int8, frozen.scaling()
    height, width = (side // PATCH for side in frozen.size)
    image = op("Div", op("Sub", image, mean), std)
    first, positions = weights["tokens/class"], weights["tokens/positions"]
    channels = len(first)

    def layer(scope: str) -> tuple[np.ndarray, np.ndarray]:
        scale = weights.get(f"{scope}/scale", np.float32(1))
        return weights[f"{scope}/kernel"] * scale, weights[f"{scope}/bias"] * scale

    def after_norm(rows: str, scope: str, kernel: np.ndarray, bias: np.ndarray) -> str:
        """The norm's scales differ widely. The rows and the kernel each take their root."""
        gamma, beta = weights[f"{scope}/gamma"], weights[f"{scope}/beta"]
        root = np.sqrt(np.abs(gamma).clip(1e-6))
        normed = op("LayerNormalization", rows, gamma / root, epsilon=EPSILON)
        return op.dense(normed, kernel * root[:, None], bias + beta @ kernel, int8)

    cut = op("Transpose", op("Reshape", image, (-1, PATCH, width, 3 * PATCH)), perm=(0, 2, 1, 3))
    patches = op.dense(op("Reshape", cut, (1, height * width, -1)), *layer("tokens/patches"))
    down, across = (bicubic(len(positions), cells) for cells in (height, width))
    offsets = across @ np.tensordot(down, positions, 1)
    patches = op("Add", patches, offsets.reshape(-1, channels))
    rows = op("Concat", first.reshape(1, 1, -1), patches, axis=1)
    for block in (f"block{n}" for n in range(1, 100) if f"block{n}/fc1/bias" in weights):
        sides = zip(*(layer(f"{block}/{name}") for name in ("query", "key", "value")), strict=True)
        all3 = after_norm(rows, f"{block}/norm1", *map(np.hstack, sides))
        three = (op("Slice", all3, (n * channels,), ((n + 1) * channels,), (2,)) for n in range(3))
        found = op("MultiHeadAttention", *three, num_heads=channels // HEAD_CHANNELS)
        rows = op("Add", rows, op.dense(found, *layer(f"{block}/output"), int8))
        wide = op("Gelu", after_norm(rows, f"{block}/norm2", *layer(f"{block}/fc1")))
        rows = op("Add", rows, op.dense(wide, *layer(f"{block}/fc2"), int8))
        cells = op("Slice", rows, (1,), (1 + height * width,), (1,))
        final = weights["norm/gamma"], weights["norm/beta"]
        cells = op("LayerNormalization", cells, *final, epsilon=EPSILON)
        yield Grid(block, cells, (height, width))
