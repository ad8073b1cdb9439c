"""Inception v4 as TF-slim defines it."""

from keras import KerasTensor

from pairsight.backbones.nets.inception_v3 import STEM_HEAD
from pairsight.backbones.nets.parts import Endpoints
from pairsight.backbones.nets.slim import MAX_REDUCE, Conv, Fork, Mixed, chain, pooled, reduce, run
from pairsight.backbones.normalization import NormSettings


def _block35(letter: str) -> Mixed:
    return Mixed(
        f"Mixed_5{letter}",
        chain(96),
        chain(64, ("3x3", 96)),
        chain(64, ("3x3", 96), ("3x3", 96)),
        pooled(96),
    )


def _block17(letter: str) -> Mixed:
    return Mixed(
        f"Mixed_6{letter}",
        chain(384),
        chain(192, ("1x7", 224), ("7x1", 256)),
        chain(192, ("7x1", 192), ("1x7", 224), ("7x1", 224), ("1x7", 256)),
        pooled(128),
    )


def _block8(letter: str) -> Mixed:
    return Mixed(
        f"Mixed_7{letter}",
        chain(256),
        [*chain(384), Fork(Conv("0b_1x3", 256), Conv("0c_3x1", 256))],
        [*chain(384, ("3x1", 448), ("1x3", 512)), Fork(Conv("0d_1x3", 256), Conv("0e_3x1", 256))],
        pooled(256),
    )


def build(images: KerasTensor, norm: NormSettings, last_stride: int) -> Endpoints:
    unpadded = Conv("1a_3x3", 96, padding="valid")
    steps: list[Conv | Mixed] = [
        *STEM_HEAD,
        Mixed("Mixed_3a", [MAX_REDUCE], [Conv("0a_3x3", 96, 2, "valid")]),
        Mixed("Mixed_4a", [*chain(64), unpadded], [*chain(64, ("1x7", 64), ("7x1", 64)), unpadded]),
        Mixed("Mixed_5a", [reduce(192)], [MAX_REDUCE]),
        *map(_block35, "bcde"),
        Mixed("Mixed_6a", [reduce(384)], [*chain(192, ("3x3", 224)), reduce(256)], [MAX_REDUCE]),
        *map(_block17, "bcdefgh"),
        Mixed(
            "Mixed_7a",
            [*chain(192), reduce(192)],
            [*chain(256, ("1x7", 256), ("7x1", 320)), reduce(320)],
            [MAX_REDUCE],
        ),
        *map(_block8, "bcd"),
    ]
    return run(images, steps, norm)
