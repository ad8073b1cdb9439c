"""Image sizes that suit a backbone and a set of images."""

import numpy as np

from pairsight.backbones.catalog import get_backbone

PIXELS = 128 * 64
CELL = 8
"""The side of a convolutional backbone's patch, as far as sizes go."""

Size = tuple[int, int]


def fitting_size(sizes: np.ndarray, pixels: float = PIXELS, multiple: int = 16) -> list[int]:
    """Height and width, with about this many pixels, at the images' usual aspect ratio."""
    ratio = float(np.clip(np.median(sizes[:, 0] / sizes[:, 1]), 1 / 8, 8))
    sides = (pixels * ratio) ** 0.5, (pixels / ratio) ** 0.5
    return [multiple * max(2, round(side / multiple)) for side in sides]


def _patch_side(backbone: str) -> int:
    patch = get_backbone(backbone).patch
    return patch if patch > 1 else CELL


def patches_in(backbone: str, size: Size) -> float:
    return size[0] * size[1] / _patch_side(backbone) ** 2


def size_for(backbone: str, sizes: np.ndarray, patches: float) -> Size:
    """A size that the backbone can take, with about this many of its patches."""
    known = get_backbone(backbone)
    multiple = known.patch if known.patch > 1 else 2 * CELL
    least = multiple * -(-known.min_size // multiple)
    height, width = fitting_size(sizes, patches * _patch_side(backbone) ** 2, multiple)
    return max(height, least), max(width, least)
