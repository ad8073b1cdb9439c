"""Finding, reading and decoding images. Ingest, training and inference share this decoder."""

import io
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import (  # noqa: F401 (the plugins register)
    AvifImagePlugin,
    ExifTags,
    Image,
    ImageOps,
    TiffImagePlugin,
    WebPImagePlugin,
)

from pairsight.errors import UserError, reading

MAX_PIXELS = 150_000_000
FORMAT_NAMES = "JPEG, PNG, BMP, PGM, TIFF, WebP, AVIF, HEIC or GIF"

# Formats that cannot be decoded are here too, so that such files are reported and not overlooked.
SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".pgm", ".ppm", ".pbm", ".pnm"),
    *(".tif", ".tiff", ".webp", ".gif", ".heic", ".heif", ".avif", ".jp2", ".jxl"),
)
_CLUTTER = {"__macosx", "@eadir", "$recycle.bin", "thumbs.db", "desktop.ini"}
# Camera raw files start like a TIFF, and usually lie beside a JPEG of the same picture.
_NOT_IMAGES = (".txt", ".md", ".csv", ".json", ".xml", ".mat", ".cr2", ".nef", ".arw", ".dng")

# Pillow's other parsers stay out of reach.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")
_NETPBM = {b"P1": "pbm", b"P4": "pbm", b"P2": "pgm", b"P5": "pgm"}
_EMBEDDED = re.compile(r"#(\d+):(\d+)\Z")
_BOX = re.compile(r"#xywh=(percent:)?(-?[\d.]+),(-?[\d.]+),([\d.]+),([\d.]+)\Z")
# An AVIF file may start like one too, but then lists `avif` among its brands.
_HEIC = re.compile(rb"....ftyp(?:he[iv][cxms]|(?:mif1|msf1)(?!.{0,28}avi[fs]))", re.DOTALL)

Image.preinit()
# MAX_PIXELS is the limit here; Pillow would warn about smaller TIFFs and GIFs.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class ImageError(UserError):
    """An image that cannot be read. Only `load` adds the file's name to the cause."""


def embedded_reference(file: str | Path, offset: int, length: int) -> str:
    """The reference to an image that lies inside another file."""
    return f"{file}#{offset}:{length}"


def box_reference(path: str, corners: Sequence[float], fractions: bool) -> str:
    """The reference to a box in an image, as a media fragment: `a.jpg#xywh=4,8,30,60`."""
    left, top, right, bottom = (value * (100 if fractions else 1) for value in corners)
    numbers = (f"{v:.4f}".rstrip("0").rstrip(".") for v in (left, top, right - left, bottom - top))
    return f"{path}#xywh={'percent:' * fractions}{','.join(numbers)}"


def is_box(reference: str) -> bool:
    return bool(_BOX.search(reference))


def without_box(reference: str) -> str:
    return _BOX.sub("", reference)


def source_file(reference: str) -> str:
    """The file on disk behind a reference."""
    part = _EMBEDDED.search(reference) or _BOX.search(reference)
    return reference[: part.start()] if part else reference


def read_source(reference: str) -> bytes:
    """The encoded image; for a box, its pixels as a PNG. Raises ImageError with a short cause."""
    if box := _BOX.search(reference):
        return _crop(_frame(read_source(reference[: box.start()])), box)
    embedded = _EMBEDDED.search(reference)
    try:
        with open(source_file(reference), "rb") as stream:
            if not embedded:
                return stream.read()
            stream.seek(int(embedded[1]))
            content = stream.read(int(embedded[2]))
    except FileNotFoundError:
        raise ImageError("no such file") from None
    except OSError as error:
        raise ImageError((error.strerror or str(error)).lower()) from None
    except ValueError:
        raise ImageError("not a valid file name") from None
    if len(content) < int(embedded[2]):
        raise ImageError("the record file is cut short")
    return content


@lru_cache(maxsize=4)
def _frame(content: bytes) -> np.ndarray:
    """The boxes of one frame are read in a row."""
    return decode(content)


def _crop(pixels: np.ndarray, box: re.Match[str]) -> bytes:
    size = np.array(pixels.shape[1::-1])
    origin, extent = np.array(box.groups()[1:], float).reshape(2, 2) * (size / 100 if box[1] else 1)
    corners = np.floor(np.array([origin, origin + extent]) + 0.5).clip(0, size).astype(int)
    left, top, right, bottom = corners.ravel()
    if right <= left or bottom <= top:
        raise ImageError(f"the box lies outside the image of {size[0]} x {size[1]} pixels")
    stream = io.BytesIO()
    Image.fromarray(pixels[top:bottom, left:right]).save(stream, "PNG", compress_level=1)
    return stream.getvalue()


def _identify(content: bytes) -> str:
    """Pillow's name for the format, from the first bytes."""
    if _HEIC.match(content):
        return "HEIF"
    for name in _FORMATS:
        accepts = Image.OPEN[name][1]
        if accepts and accepts(content[:16]):
            return name
    if not content:
        raise ImageError("the file is empty")
    if content.startswith(b"version https://git-lfs"):
        raise ImageError("a Git LFS pointer, whose image `git lfs pull` fetches")
    raise ImageError(f"not a {FORMAT_NAMES} image")


def image_format(content: bytes) -> str:
    """`jpeg`, `png`, `bmp`, `pbm`, `pgm`, `ppm`, `tiff`, `webp`, `avif`, `heif` or `gif`."""
    return _NETPBM.get(content[:2]) or _identify(content).lower()


def _register_heic() -> None:
    try:
        from pillow_heif import register_heif_opener
    except ImportError:
        raise ImageError("a HEIC image, which needs `pip install 'pairsight[heic]'`") from None
    register_heif_opener()


def decode(content: bytes) -> np.ndarray:
    """Upright RGB pixels, (height, width, 3) uint8, of the first frame."""
    with opened(content) as image:
        return upright_rgb(image)


def upright_size(reference: str) -> tuple[int, int]:
    """Width and height, from the header."""
    with opened(read_source(reference)) as image:
        turned = image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation, 1) > 4
        return (image.height, image.width) if turned else image.size


@contextmanager
def opened(content: bytes) -> Iterator[Image.Image]:
    name = _identify(content)
    if name == "HEIF":
        _register_heic()
    too_large = f"more than the limit of {MAX_PIXELS:,} pixels"
    try:
        image = Image.OPEN[name][0](io.BytesIO(content), "")
        if image.width * image.height > MAX_PIXELS:
            raise ImageError(f"{image.width} x {image.height} is {too_large}")
        yield image
    except (ImageError, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise ImageError(too_large) from None
    except Exception as error:  # Pillow's parsers raise many types on damaged input.
        raise ImageError(f"a damaged or truncated {name} ({error})") from None


def upright_rgb(image: Image.Image) -> np.ndarray:
    """What `decode` gives, for an image that Pillow has opened."""
    image.load()
    if "exif" in image.info and image.format != "TIFF":  # Pillow turns a TIFF while it loads it.
        image = image.copy()
        with suppress(Exception):  # Viewers show a picture whose EXIF block is damaged.
            ImageOps.exif_transpose(image, in_place=True)
    return np.array(_rgb(image))


def _rgb(image: Image.Image) -> Image.Image:
    if image.mode[0] in "IF":
        image = _eight_bit(image)
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _eight_bit(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips deep grey values at 255."""
    values = np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=0, neginf=0)
    # Floats and 32-bit integers declare no range: take the smallest usual one that holds them.
    ranges = (1, 255, 65535) if image.mode == "F" else (65535,)
    peak = float(values.max())
    white = next((top for top in ranges if peak <= top), peak)
    return Image.fromarray(np.rint(values.clip(0) * (255 / white)).astype(np.uint8))


def load(reference: str) -> np.ndarray:
    """Read and decode. An error names the file and the remedy."""
    remedy = "Check the path."
    try:
        content = read_source(reference)
        remedy = "Replace the file, or save it again as a JPEG or PNG."
        return decode(content)
    except ImageError as error:
        raise ImageError(f"{reference}: {error}. {remedy}") from None


def has_image_suffix(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def is_clutter(name: str) -> bool:
    """Whether a file or folder is hidden, or left behind by a file manager."""
    return name.startswith(".") or name.lower() in _CLUTTER


def is_image(path: str) -> bool:
    """By its suffix, or else by its content. A damaged image counts, so that it is reported."""
    if has_image_suffix(path) or not os.path.isfile(path):
        return has_image_suffix(path)
    with open(path, "rb") as stream, suppress(ImageError, OSError, SyntaxError, ValueError):
        name = _identify(stream.peek(64))
        # Two letters are all the signature of these, and a text may start with them.
        return name not in ("BMP", "PPM") or bool(Image.OPEN[name][0](stream, ""))
    return False


def walk_images(folder: str | Path) -> tuple[list[str], list[Path]]:
    """The sorted image paths under a folder, and every folder that was listed."""
    images: list[str] = []
    folders: list[Path] = []

    def visit(path: str, above: frozenset[str]) -> None:
        real = os.path.realpath(path)
        if real in above:  # A link back to a parent.
            return
        folders.append(Path(path))
        with os.scandir(path) as listing:
            entries = [entry for entry in listing if not is_clutter(entry.name)]
        for entry in sorted(entries, key=lambda entry: entry.name):
            if entry.is_dir():
                visit(entry.path, above | {real})
            elif not entry.name.lower().endswith(_NOT_IMAGES) and is_image(entry.path):
                images.append(entry.path.removeprefix("./"))

    with reading(folder):
        visit(os.path.normpath(folder), frozenset())
    return images, folders
