"""Inception v2 (BN-Inception) as TF-slim defines it."""

from keras import KerasTensor, layers

from pairsight.backbones.nets.inception_v1 import STEM_TAIL
from pairsight.backbones.nets.parts import Endpoints
from pairsight.backbones.nets.slim import Conv, Mixed, Pool, chain, pooled, run
from pairsight.backbones.normalization import NormSettings


def _block(label: str, one: int, two: tuple[int, int], three: tuple[int, int], pool: int) -> Mixed:
    return Mixed(
        f"Mixed_{label}",
        chain(one),
        chain(two[0], ("3x3", two[1])),
        chain(three[0], ("3x3", three[1]), ("3x3", three[1])),
        pooled(pool, "Max" if label == "5c" else "Avg"),
    )


def _reduction(label: str, one: tuple[int, int], two: tuple[int, int]) -> Mixed:
    return Mixed(
        f"Mixed_{label}",
        [*chain(one[0]), Conv("1a_3x3", one[1], 2)],
        [*chain(two[0], ("3x3", two[1])), Conv("1a_3x3", two[1], 2)],
        [Pool("MaxPool_1a_3x3", 2)],
    )


def build(images: KerasTensor, norm: NormSettings, last_stride: int) -> Endpoints:
    # The published weights have a bias here, and no batch norm.
    x = layers.SeparableConv2D(
        64,
        7,
        strides=2,
        padding="same",
        depth_multiplier=8,
        activation="relu",
        name="Conv2d_1a_7x7",
    )(images)
    yield "Conv2d_1a_7x7", x
    steps: list[Conv | Pool | Mixed] = [
        *STEM_TAIL,
        _block("3b", 64, (64, 64), (64, 96), 32),
        _block("3c", 64, (64, 96), (64, 96), 64),
        _reduction("4a", (128, 160), (64, 96)),
        _block("4b", 224, (64, 96), (96, 128), 128),
        _block("4c", 192, (96, 128), (96, 128), 128),
        _block("4d", 160, (128, 160), (128, 160), 96),
        _block("4e", 96, (128, 192), (160, 192), 96),
        _reduction("5a", (128, 192), (192, 256)),
        _block("5b", 352, (192, 320), (160, 224), 128),
        _block("5c", 352, (192, 320), (192, 224), 128),
    ]
    yield from run(x, steps, norm)
