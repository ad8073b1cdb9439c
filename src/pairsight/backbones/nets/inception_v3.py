"""Inception v3 as TF-slim defines it. The irregular names are those of its checkpoint."""

from keras import KerasTensor

from pairsight.backbones.nets.parts import Endpoints
from pairsight.backbones.nets.slim import (
    MAX_REDUCE,
    Conv,
    Fork,
    Mixed,
    Pool,
    chain,
    pooled,
    reduce,
    run,
)
from pairsight.backbones.normalization import NormSettings

STEM_HEAD = (reduce(32), Conv("2a_3x3", 32, padding="valid"), Conv("2b_3x3", 64))
STEM: tuple[Conv | Pool, ...] = (
    *STEM_HEAD,
    Pool("MaxPool_3a_3x3", 2, "valid"),
    Conv("3b_1x1", 80),
    Conv("4a_3x3", 192, padding="valid"),
    Pool("MaxPool_5a_3x3", 2, "valid"),
)


def _block35(label: str, pool: int, timm: bool) -> Mixed:
    wide = chain(48, ("5x5", 64))
    if label == "5c":
        wide = [Conv("0b_1x1", 48), Conv("0c_5x5", 64, name="Conv_1_0c_5x5")]
    return Mixed(
        f"Mixed_{label}",
        chain(64),
        wide,
        chain(64, ("3x3", 96), ("3x3", 96)),
        pooled(pool, counts_padding=timm),
    )


def _block17(label: str, width: int, timm: bool) -> Mixed:
    return Mixed(
        f"Mixed_{label}",
        chain(192),
        chain(width, ("1x7", width), ("7x1", 192)),
        chain(width, ("7x1", width), ("1x7", width), ("7x1", width), ("1x7", 192)),
        pooled(192, counts_padding=timm),
    )


def _block8(label: str, column: str, timm: bool) -> Mixed:
    return Mixed(
        f"Mixed_{label}",
        chain(320),
        [*chain(384), Fork(Conv("0b_1x3", 384), Conv(column, 384))],
        [*chain(448, ("3x3", 384)), Fork(Conv("0c_1x3", 384), Conv("0d_3x1", 384))],
        pooled(192, counts_padding=timm),
    )


def build(images: KerasTensor, norm: NormSettings, last_stride: int) -> Endpoints:
    timm = norm.timm_layout
    steps: list[Conv | Pool | Mixed] = [
        *STEM,
        _block35("5b", 32, timm),
        _block35("5c", 64, timm),
        _block35("5d", 64, timm),
        Mixed(
            "Mixed_6a",
            [reduce(384, "Conv2d_1a_1x1")],
            [*chain(64, ("3x3", 96)), reduce(96, "Conv2d_1a_1x1")],
            [MAX_REDUCE],
        ),
        _block17("6b", 128, timm),
        _block17("6c", 160, timm),
        _block17("6d", 160, timm),
        _block17("6e", 192, timm),
        Mixed(
            "Mixed_7a",
            [*chain(192), reduce(320)],
            [*chain(192, ("1x7", 192), ("7x1", 192)), reduce(192)],
            [MAX_REDUCE],
        ),
        _block8("7b", "0b_3x1", timm),
        _block8("7c", "0c_3x1", timm),
    ]
    return run(images, steps, norm)
