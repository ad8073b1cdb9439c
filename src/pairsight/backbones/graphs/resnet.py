"""`nets/resnet.py` as ONNX, in float32 or in eight bits."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from pairsight.backbones.graphs.builder import FLOAT, IMAGE, WEIGHT_LEVELS, Builder, Frozen, Grid
from pairsight.backbones.graphs.session import Session
from pairsight.data.heaps import HEAPS, heap

EPSILON, HEADROOM = 1e-5, 1.3
_FIRST, _LAST = (0, 3, 1, 2), (0, 2, 3, 1)
"""The orders of axes that put the channels there."""


class Maps(NamedTuple):
    """(images, `width`, rows, columns). In eight bits, a value is (its byte - `zero`) * `scale`."""

    name: str
    width: int
    scale: float = 1
    zero: int = 0


def _rounded(kernel: np.ndarray) -> np.ndarray:
    """Each window keeps its sum. Neighbouring cells are alike, so most of the error cancels."""
    exact = kernel.reshape(-1, kernel.shape[-1] ** 2)
    whole, rows = np.rint(exact), np.arange(len(exact))
    for _ in range(2):
        lacking = np.rint((rest := exact - whole).sum(axis=1)).clip(-1, 1)
        whole[rows, (rest * lacking[:, None]).argmax(axis=1)] += lacking
    return np.asarray(whole.clip(-WEIGHT_LEVELS, WEIGHT_LEVELS).reshape(kernel.shape), np.int8)


class ResNet:
    """With `ranges`, the largest size of each of the `probed` tensors, it works in eight bits."""

    def __init__(self, op: Builder, frozen: Frozen, ranges: Mapping[str, float] | None = None):
        self.op, self.frozen, self.weights, self.ranges = op, frozen, frozen.weights, ranges
        self.probed: dict[str, str] = {}

    def _unit(self, x: Maps, conv: str, bn: str, stride: int, relu: bool) -> Maps:
        gamma, beta, mean, variance = (
            self.weights[f"{bn}/{n}"] for n in ("gamma", "beta", "moving_mean", "moving_variance")
        )
        factor = gamma / np.sqrt(variance + np.float32(EPSILON))
        kernel = (self.weights[f"{conv}/kernel"] * factor).transpose(3, 2, 0, 1)
        bias, op = beta - mean * factor, self.op
        shape = {"strides": [stride] * 2, "pads": [kernel.shape[-1] // 2] * 4}
        if self.ranges is None:
            found = op("Conv", x.name, kernel, bias, **shape)
            self.probed[conv] = op("Relu", found) if relu else found
            return Maps(self.probed[conv], len(bias))
        scale, zero = (self.ranges[conv] / 255, 0) if relu else (self.ranges[conv] / 127, 128)
        # A channel that has died keeps its bias, which must still fit in 32 bits.
        steps = np.abs(kernel).max(axis=(1, 2, 3)) / WEIGHT_LEVELS
        steps = np.maximum(steps, np.abs(bias) / np.float32(x.scale * 2**29) + np.float32(1e-20))
        whole = _rounded(kernel / steps[:, None, None, None]), steps, np.zeros(len(steps), np.int8)
        offsets = np.rint(bias / x.scale / steps).astype(np.int32)
        given = x.name, x.scale, np.uint8(x.zero), *whole, scale, np.uint8(zero), offsets
        return Maps(op("QLinearConv", *given, **shape), len(bias), scale, zero)

    def _added(self, x: Maps, y: Maps, scope: str) -> Maps:
        if self.ranges is None:
            self.probed[scope] = self.op("Relu", self.op("Add", x.name, y.name))
            return Maps(self.probed[scope], y.width)
        a, b = ((own.name, own.scale, np.uint8(own.zero)) for own in (x, y))
        scale = self.ranges[scope] / 255
        return Maps(self.op("QLinearAdd", *a, *b, scale, np.uint8(0)), y.width, scale)

    def _numbered(self, pattern: str) -> list[str]:
        names = (pattern.format(number) for number in range(40))
        return [n for n in names if {f"{n}/kernel", f"{n}/conv1/kernel"} & self.weights.keys()]

    def _block(self, x: Maps, scope: str, stride: int) -> Maps:
        convolutions, y = self._numbered(scope + "/conv{}"), x
        for number, conv in enumerate(convolutions, 1):
            left = len(convolutions) - number
            y = self._unit(y, conv, f"{scope}/bn{number}", stride if left == 1 else 1, left > 0)
        if (down := f"{scope}/downsample") + "/0/kernel" in self.weights:
            x = self._unit(x, f"{down}/0", f"{down}/1", stride, False)
        return self._added(x, y, scope)

    def _scaled(self, image: str) -> Maps:
        op, (mean, std) = self.op, self.frozen.scaling()
        if self.ranges is None:
            return Maps(op("Transpose", op("Div", op("Sub", image, mean), std), perm=_FIRST), 3)
        # Three numbers at a time would take a tenth of the whole network's time.
        means, spreads = (np.tile(own, (self.frozen.size[1], 1)) for own in (mean, std))
        scaled = op("Div", op("Sub", image, means), spreads)
        low, high = float((mean / std).max()), float(((255 - mean) / std).max())
        scale, zero = (low + high) / 255, round(255 * low / (low + high))
        whole = op("QuantizeLinear", scaled, scale, np.uint8(zero))
        return Maps(op("Transpose", whole, perm=_FIRST), 3, scale, zero)

    def _pooled(self, maps: str) -> str:
        op, window = self.op, {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}
        if self.ranges is None:
            return op("MaxPool", maps, **window)
        # On bytes, the plain one takes a third of the whole network's time.
        pooled = op("NhwcMaxPool", op("Transpose", maps, perm=_LAST), **window)
        return op("Transpose", pooled, perm=_FIRST)

    def stages(self, image: str) -> Iterator[tuple[str, Maps, int]]:
        """Each endpoint, with its maps and their stride."""
        x, stride = self._unit(self._scaled(image), "stem/conv1", "stem/bn1", 2, True), 4
        yield "stem", x, 2
        x = x._replace(name=self._pooled(x.name))
        for stage, step in enumerate((1, 2, 2, self.frozen.last_stride), 1):
            for number, block in enumerate(self._numbered(f"layer{stage}/{{}}")):
                x = self._block(x, block, 1 if number else step)
            yield f"layer{stage}", x, (stride := stride * step)

    def cells(self, x: Maps) -> str:
        """(images, cells, channels), in float32."""
        flat = self.op("Reshape", self.op("Transpose", x.name, perm=_LAST), (0, -1, x.width))
        return self.op("DequantizeLinear", flat, x.scale) if self.ranges else flat


def _ranges(frozen: Frozen) -> dict[str, float]:
    """From drawn pictures, so that features depend on no dataset. Rounding hides the CPU's part."""
    op, pictures = Builder(), [heap(seed)[None, ::2, ::2].copy() for seed in range(HEAPS)]
    net = ResNet(op, frozen)
    list(net.stages(op("Cast", IMAGE, to=FLOAT)))
    tops = {name: op("ReduceMax", op("Abs", own), keepdims=0) for name, own in net.probed.items()}
    session = Session(op.model(tops), threads=1)
    found = [session({IMAGE: picture}) for picture in pictures]
    logs = {name: np.log2(HEADROOM * max(own[name] for own in found) + 1e-3) for name in tops}
    return {name: 2 ** (round(4 * float(value)) / 4) for name, value in logs.items()}


def grids(op: Builder, image: str, frozen: Frozen) -> Iterator[Grid]:
    """`image` is (images, height, width, 3), in 0..255."""
    net = ResNet(op, frozen, _ranges(frozen) if frozen.int8 else None)
    for endpoint, maps, stride in net.stages(image):
        height, width = (-(-side // stride) for side in frozen.size)
        yield Grid(endpoint, net.cells(maps), (height, width))
