"""The words of an image, as quadrilaterals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import shapely


@dataclass(frozen=True, eq=False)
class Words:
    corners: np.ndarray
    """(words, 4, 2): x and y, where pixel (0, 0) spans 0 to 1. They may lie outside the image."""
    ignored: np.ndarray
    """True for a word that counts neither for nor against a detector."""


def polygons(corners: np.ndarray) -> np.ndarray:
    """Shapely shapes. Corners given in a crossing order stand for their convex hull."""
    shapes = shapely.polygons(np.reshape(corners, (-1, 4, 2)))
    invalid = ~shapely.is_valid(shapes)
    shapes[invalid] = shapely.convex_hull(shapes[invalid])
    return np.asarray(shapes)


def rectangle_sides(corners: np.ndarray) -> np.ndarray:
    """(words, 2): the short and long side of each word's minimum-area rectangle."""
    import cv2  # Here, so that scoring files does not load OpenCV.

    sides = [sorted(cv2.minAreaRect(word)[1]) for word in corners.astype(np.float32)]
    return np.reshape(sides, (-1, 2))


@dataclass(frozen=True)
class Split:
    """The images of a split, each with its name and words."""

    images: np.ndarray
    names: np.ndarray
    """Such as `img_1`, for which results go to `res_img_1.txt`."""
    words: Sequence[Words]

    def to_arrays(self, split: str) -> dict[str, np.ndarray]:
        return {
            f"{split}_images": self.images,
            f"{split}_names": self.names,
            f"{split}_counts": np.array([len(words.ignored) for words in self.words]),
            f"{split}_corners": np.concatenate([words.corners for words in self.words]),
            f"{split}_ignored": np.concatenate([words.ignored for words in self.words]),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], split: str) -> Self:
        cuts = np.cumsum(arrays[f"{split}_counts"])[:-1]
        parts = (np.split(arrays[f"{split}_{key}"], cuts) for key in ("corners", "ignored"))
        return cls(arrays[f"{split}_images"], arrays[f"{split}_names"], list(map(Words, *parts)))

    def counted(self) -> np.ndarray:
        """The corners of all the words that are not ignored."""
        return np.concatenate([words.corners[~words.ignored] for words in self.words])
