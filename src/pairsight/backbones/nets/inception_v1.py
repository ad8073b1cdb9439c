"""Inception v1 (GoogLeNet) as TF-slim defines it, with 3x3 kernels for the paper's 5x5."""

from keras import KerasTensor

from pairsight.backbones.nets.parts import Endpoints
from pairsight.backbones.nets.slim import Conv, Mixed, Pool, chain, pooled, run
from pairsight.backbones.normalization import NormSettings

STEM_TAIL: tuple[Conv | Pool, ...] = (
    Pool("MaxPool_2a_3x3", 2),
    Conv("2b_1x1", 64),
    Conv("2c_3x3", 192),
    Pool("MaxPool_3a_3x3", 2),
)


def _block(label: str, one: int, two: tuple[int, int], three: tuple[int, int], pool: int) -> Mixed:
    # The published checkpoint misnames this one layer.
    last = "0a_3x3" if label == "5b" else "0b_3x3"
    return Mixed(
        f"Mixed_{label}",
        chain(one),
        chain(two[0], ("3x3", two[1])),
        [*chain(three[0]), Conv(last, three[1])],
        pooled(pool, "Max"),
    )


def build(images: KerasTensor, norm: NormSettings, last_stride: int) -> Endpoints:
    steps: list[Conv | Pool | Mixed] = [
        Conv("1a_7x7", 64, 2),
        *STEM_TAIL,
        _block("3b", 64, (96, 128), (16, 32), 32),
        _block("3c", 128, (128, 192), (32, 96), 64),
        Pool("MaxPool_4a_3x3", 2),
        _block("4b", 192, (96, 208), (16, 48), 64),
        _block("4c", 160, (112, 224), (24, 64), 64),
        _block("4d", 128, (128, 256), (24, 64), 64),
        _block("4e", 112, (144, 288), (32, 64), 64),
        _block("4f", 256, (160, 320), (32, 128), 128),
        Pool("MaxPool_5a_2x2", 2),
        _block("5b", 256, (160, 320), (32, 128), 128),
        _block("5c", 384, (192, 384), (48, 128), 128),
    ]
    return run(images, steps, norm)
