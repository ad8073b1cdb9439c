"""Images as Python callers hold them: paths, arrays and Pillow images."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
from PIL import Image

from pairsight.data import images
from pairsight.errors import UserError

Source = str | os.PathLike[str] | np.ndarray | Image.Image
Sources = Source | Iterable[Source]


def is_single(given: Sources) -> bool:
    """A 4-D array is a batch."""
    if isinstance(given, np.ndarray):
        return given.ndim != 4 and given.dtype.kind not in "OUT"
    return isinstance(given, str | os.PathLike) or not isinstance(given, Iterable)


def as_list(given: Sources) -> list[Source]:
    sources: list[Source] = [given] if is_single(given) else list(given)  # type: ignore[list-item, arg-type]
    if not sources:
        raise UserError("No image is given. Give at least one.")
    return sources


def name_of(source: Source) -> str | None:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else None


def pixels(source: Source, side: int | None = None) -> np.ndarray:
    """Upright RGB, exactly as training would decode the same picture from a file."""
    if isinstance(source, str | os.PathLike):
        return images.load(os.path.expanduser(source), side)
    if isinstance(source, np.ndarray):
        source = _picture(source)
    if not isinstance(source, Image.Image):
        raise UserError(
            f"A {type(source).__name__} is not an image. "
            "Give a path, a uint8 array or a Pillow image."
        )
    try:
        return images.upright_rgb(source)
    except (OSError, ValueError) as error:
        raise UserError(f"A Pillow image cannot be read ({error}). Open it again.") from None


def _picture(array: np.ndarray) -> Image.Image:
    grey = array.ndim == 2 or array.shape[2:] == (1,)
    # Floats could span 0..1 or 0..255, and a wrong guess would give wrong answers quietly.
    if array.dtype != np.uint8 or not array.size or not (grey or array.shape[2:] in ((3,), (4,))):
        raise UserError(
            f"An array of {array.dtype} with shape {array.shape} is not an image. Give uint8 "
            "values from 0 to 255, as (height, width) or as (height, width, 3) in RGB order."
        )
    return Image.fromarray(array.reshape(array.shape[:2]) if grey else array)


@contextmanager
def as_files(sources: list[Source]) -> Iterator[list[str]]:
    """A path for each image, since tasks predict on files. Others are stored without loss."""
    with tempfile.TemporaryDirectory(prefix="pairsight-") as folder:

        def path_of(number: int, source: Source) -> str:
            if (name := name_of(source)) is not None:
                return os.path.expanduser(name)
            path = os.path.join(folder, f"{number}.ppm")
            Image.fromarray(pixels(source)).save(path)
            return path

        yield [path_of(number, source) for number, source in enumerate(sources)]
