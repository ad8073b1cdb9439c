"""Finding, reading and decoding images. Ingest, training and inference share this decoder."""

import io
import os
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from PIL import (  # noqa: F401 (the plugins register)
    AvifImagePlugin,
    ExifTags,
    Image,
    ImageFile,
    TiffImagePlugin,
    WebPImagePlugin,
)

from pairsight.data import clips, spool
from pairsight.data.depth import eight_bit
from pairsight.data.references import (
    EMBEDDED,
    corners,
    frame_number,
    is_box,
    source_file,
    without_box,
)
from pairsight.errors import UserError, reading

MAX_PIXELS = 150_000_000
FORMAT_NAMES = "JPEG, PNG, BMP, PGM, TIFF, WebP, AVIF, HEIC or GIF"

# Formats that cannot be decoded are here too, so that such files are reported and not overlooked.
SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".pgm", ".ppm", ".pbm", ".pnm"),
    *(".tif", ".tiff", ".webp", ".gif", ".heic", ".heif", ".avif", ".jp2", ".jxl"),
)
_CLUTTER = re.compile(
    r"\..*|__macosx|@eadir|@__thumb|thumbs\.db|desktop\.ini|lost\+found|system volume information"
    r"|[#@$]recycle|(?-i:RECYCLE[RD])|[#@$_]?recycle[-_. ]?bin|[#@~](?:recently-)?snapshots?"
    r"|network trash folder|deleted items",
    re.IGNORECASE | re.DOTALL,
)
# Camera raw files start like a TIFF, and usually lie beside a JPEG of the same picture.
_NOT_IMAGES = (".txt", ".md", ".csv", ".json", ".xml", ".mat")
RAW_SUFFIXES = (".cr2", ".cr3", ".nef", ".arw", ".dng", ".orf", ".raf", ".rw2", ".pef")

# Pillow's other parsers stay out of reach.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")
_NETPBM = {b"P1": "pbm", b"P4": "pbm", b"P2": "pgm", b"P5": "pgm"}
# An AVIF file may start like one too, but then lists `avif` among its brands.
_HEIC = re.compile(rb"....ftyp(?:he[iv][cxms]|(?:mif1|msf1)(?!.{0,28}avi[fs]))", re.DOTALL)

_T = Image.Transpose
_TURNS = {2: _T.FLIP_LEFT_RIGHT, 3: _T.ROTATE_180, 4: _T.FLIP_TOP_BOTTOM, 5: _T.TRANSPOSE}
_TURNS |= {6: _T.ROTATE_270, 7: _T.TRANSVERSE, 8: _T.ROTATE_90}

Image.preinit()
# MAX_PIXELS is the limit here; Pillow would warn about smaller TIFFs and GIFs.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class ImageError(UserError):
    """An image that cannot be read. Only `load` adds the file's name to the cause."""


def cut_out(pixels: np.ndarray, reference: str) -> bytes:
    """The reference's box in its image's pixels, as a PNG."""
    height, width = pixels.shape[:2]
    left, top, right, bottom = corners(reference, (width, height)) or (0, 0, width, height)
    if right <= left or bottom <= top:
        raise ImageError(f"the box lies outside the image of {width} x {height} pixels")
    return lossless(pixels[top:bottom, left:right])


def read_source(reference: str) -> bytes:
    """The encoded image; a PNG for a box or a frame. Raises ImageError with a short cause."""
    if (number := frame_number(reference)) is not None or is_box(reference):
        file = source_file(reference)
        if content := spool.get(file, reference):
            return content
        try:
            whole = without_box(reference)
            pixels = _frame(read_source(whole)) if number is None else clips.frame(file, number)
        except clips.ClipError as error:
            raise ImageError(str(error)) from None
        return cut_out(pixels, reference)
    embedded = EMBEDDED.search(reference)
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


def spool_frames(references: Iterable[str]) -> None:
    """Decode each clip once, for all that will be read of it. A fault shows when that is read."""
    wanted = defaultdict[str, defaultdict[int, list[str]]](lambda: defaultdict(list))
    for reference in references:
        number = frame_number(reference)
        if number is not None and not spool.has(file := source_file(reference), reference):
            wanted[file][number].append(reference)
    for file, numbers in wanted.items():
        with suppress(clips.ClipError), closing(clips.Clip(file)) as clip:
            for number, pixels in islice(clip.frames(numbers.__contains__), len(numbers)):
                for reference in numbers[number]:
                    with suppress(ImageError):
                        spool.put(file, reference, cut_out(pixels, reference))


def lossless(pixels: np.ndarray) -> bytes:
    Image.fromarray(pixels).save(stream := io.BytesIO(), "PNG", compress_level=1)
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
    if clips.is_container(content):
        raise ImageError(
            "a clip, in which `--find animal` or `--find person` looks for individuals"
        )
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


class Decoded(NamedTuple):
    pixels: np.ndarray
    """Upright RGB, (height, width, 3) uint8, of the first frame."""
    unusual: bool
    """Whether it was stretched, or turned by another record than EXIF, as few programs would."""
    size: tuple[int, ...]
    """The height and the width of the whole upright picture."""


class Header(NamedTuple):
    width: int
    height: int
    """Both of the upright picture."""
    orientation: int
    """From 1 to 8, as in EXIF."""


def _orientation(image: Image.Image) -> int:
    """From the EXIF block, a PNG's text or XMP. Viewers show a picture whose block is damaged."""
    with suppress(Exception):
        if (found := image.getexif().get(ExifTags.Base.Orientation)) in _TURNS:
            return int(found)
    return 1


def _stretched_colours(content: bytes) -> np.ndarray | None:
    """Pillow keeps only the upper 8 of a colour picture's 16 bits."""
    import cv2  # Here, so that reading a list does not load OpenCV.

    deep = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    if deep is None or deep.ndim != 3:
        return None
    pixels, narrow = eight_bit(deep[..., 2::-1])
    return pixels if narrow else None


def decoded(content: bytes, side: int | None = None) -> Decoded:
    """A JPEG comes at a half, a quarter or an eighth of its size, if that is still over `side`."""
    with opened(content) as image:
        if side and image.format in ("JPEG", "MPO") and max(whole := image.size) > 2 * side:
            width, height = (max(1, (side + 1) * own // max(whole)) for own in whole)
            image.draft(None, (width, height))
            found = _upright(image)
            return found._replace(size=whole if _orientation(image) > 4 else whole[::-1])
        deep = image.mode[0] not in "IF" and any(";16" in str(tile.args) for tile in image.tile)
        return _upright(image, _stretched_colours(content) if deep else None)


def decode(content: bytes) -> np.ndarray:
    return decoded(content).pixels


def header_of(path: str) -> Header | None:
    """None if the file cannot be read, which is reported when it is decoded."""
    if clips.has_clip_suffix(file := source_file(path)):
        with suppress(clips.ClipError), closing(clips.Clip(file)) as clip:
            return Header(*clip.size, 1)
        return None
    with suppress(OSError, ValueError, ImageError), open(path, "rb") as stream:  # noqa: SIM117
        with opened(stream) as image:
            turn = _orientation(image)
            # Pillow turns a TIFF itself.
            swapped = turn > 4 and image.format != "TIFF"
            return Header(*(image.size[::-1] if swapped else image.size), turn)
    return None


@contextmanager
def opened(source: bytes | IO[bytes]) -> Iterator[ImageFile.ImageFile]:
    stream = io.BytesIO(source) if isinstance(source, bytes) else source
    name = _identify(stream.read(64))
    stream.seek(0)
    if name == "HEIF":
        _register_heic()
    too_large = f"more than the limit of {MAX_PIXELS:,} pixels"
    try:
        image = Image.OPEN[name][0](stream, "")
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
    return _upright(image).pixels


def _upright(image: Image.Image, pixels: np.ndarray | None = None) -> Decoded:
    """`pixels` take the place of the image's own."""
    image.load()
    turn = 1 if image.format == "TIFF" else _orientation(image)
    unusual = pixels is not None or (turn > 1 and "exif" not in image.info)
    if image.mode[0] in "IF":  # Pillow's own conversion clips deep grey values at 255.
        pixels, narrow = eight_bit(np.asarray(image))
        unusual |= narrow
    image = image if pixels is None else Image.fromarray(pixels)
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    image = image if image.mode == "RGB" else image.convert("RGB")
    pixels = np.array(image.transpose(_TURNS[turn]) if turn > 1 else image)
    return Decoded(pixels, unusual, pixels.shape[:2])


def load(reference: str, side: int | None = None) -> np.ndarray:
    """Read and decode. An error names the file and the remedy."""
    remedy = "Check the path."
    try:
        content = read_source(reference)
        remedy = "Replace the file, or save it again as a JPEG or PNG."
        return decoded(content, side).pixels
    except ImageError as error:
        raise ImageError(f"{reference}: {error}. {remedy}") from None


def has_image_suffix(name: str) -> bool:
    return (lower := name.lower()).endswith(SUFFIXES) and lower not in SUFFIXES


def is_clutter(name: str) -> bool:
    """Whether a file or folder is hidden, or a bin or a cache of a file manager or a share."""
    return bool(_CLUTTER.fullmatch(name))


def is_image(path: str) -> bool:
    """By its suffix, or else by its content. A damaged image counts, so that it is reported."""
    if has_image_suffix(path) or not os.path.isfile(path):
        return has_image_suffix(path)
    with open(path, "rb") as stream, suppress(ImageError, OSError, SyntaxError, ValueError):
        name = _identify(stream.peek(64))
        # Two letters are all the signature of these, and a text may start with them.
        return name not in ("BMP", "PPM") or bool(Image.OPEN[name][0](stream, ""))
    return False


def walk_images(folder: str | Path, others: bool = False) -> tuple[list[str], list[Path]]:
    """The sorted image paths under a folder, and every folder that was listed.

    The `others` are clips and RAW files.
    """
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
            elif clips.has_clip_suffix(entry.name) or entry.name.lower().endswith(RAW_SUFFIXES):
                images.extend([entry.path.removeprefix("./")] * others)
            elif not entry.name.lower().endswith(_NOT_IMAGES) and is_image(entry.path):
                images.append(entry.path.removeprefix("./"))

    with reading(folder):
        visit(os.path.normpath(folder), frozenset())
    return images, folders
