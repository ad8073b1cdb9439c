"""Inception-ResNet-v2 as TF-slim defines it."""

from collections.abc import Sequence

from keras import KerasTensor, layers

from pairsight.backbones.nets.inception_v3 import STEM
from pairsight.backbones.nets.parts import Endpoints, convolve, relu
from pairsight.backbones.nets.slim import MAX_REDUCE, Conv, Mixed, chain, pooled, reduce, run
from pairsight.backbones.normalization import NormSettings

_BLOCK35 = ([Conv("1x1", 32)], chain(32, ("3x3", 32)), chain(32, ("3x3", 48), ("3x3", 64)))
_BLOCK17 = ([Conv("1x1", 192)], chain(128, ("1x7", 160), ("7x1", 192)))
_BLOCK8 = ([Conv("1x1", 192)], chain(192, ("1x3", 224), ("3x1", 256)))
_MIXED_5B = Mixed(
    "Mixed_5b",
    [Conv("1x1", 96)],
    chain(48, ("5x5", 64)),
    chain(64, ("3x3", 96), ("3x3", 96)),
    pooled(64),
)
_MIXED_6A = Mixed("Mixed_6a", [reduce(384)], [*chain(256, ("3x3", 256)), reduce(384)], [MAX_REDUCE])
_MIXED_7A = Mixed(
    "Mixed_7a",
    [*chain(256), reduce(384)],
    [*chain(256), reduce(288)],
    [*chain(256, ("3x3", 288)), reduce(320)],
    [MAX_REDUCE],
)


def build(images: KerasTensor, norm: NormSettings, last_stride: int) -> Endpoints:
    def residual(
        x: KerasTensor, scope: str, branches: Sequence[Sequence[Conv]], scale: float
    ) -> KerasTensor:
        mixed = Mixed(scope, *branches)(x, "", norm)
        change = convolve(mixed, f"{scope}.Conv2d_1x1", x.shape[-1], 1, use_bias=True)
        change = layers.Rescaling(scale, name=f"{scope}.scale")(change)
        return layers.Add(name=f"{scope}.add")([x, change])

    def repeat(
        x: KerasTensor, scope: str, count: int, branches: Sequence[Sequence[Conv]], scale: float
    ) -> KerasTensor:
        for index in range(1, count + 1):
            x = relu(residual(x, f"{scope}_{index}", branches, scale), f"{scope}_{index}")
        return x

    for endpoint, x in run(images, [*STEM, _MIXED_5B], norm):
        yield endpoint, x
    x = _MIXED_6A(repeat(x, "Repeat.block35", 10, _BLOCK35, 0.17), "", norm)
    yield "Mixed_6a", x
    x = repeat(x, "Repeat_1.block17", 20, _BLOCK17, 0.1)
    yield "PreAuxLogits", x
    x = _MIXED_7A(x, "", norm)
    yield "Mixed_7a", x
    x = residual(repeat(x, "Repeat_2.block8", 9, _BLOCK8, 0.2), "Block8", _BLOCK8, 1.0)
    yield from run(x, [Conv("7b_1x1", 1536)], norm)
