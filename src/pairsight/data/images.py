"""Finding, reading and decoding images. Ingest, training and inference share this decoder."""

import io
import os
import re
import warnings
from pathlib import Path

import numpy as np
from PIL import (
    BmpImagePlugin,
    ExifTags,
    GifImagePlugin,
    Image,
    ImageFile,
    JpegImagePlugin,
    PngImagePlugin,
    PpmImagePlugin,
    TiffImagePlugin,
    WebPImagePlugin,
)

from pairsight.errors import UserError

MAX_PIXELS = 150_000_000
FORMAT_NAMES = "JPEG, PNG, BMP, PGM, TIFF, WebP or GIF"

# Formats that cannot be decoded are here too, so that such files are reported and not overlooked.
SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".pgm", ".ppm", ".pbm", ".pnm"),
    *(".tif", ".tiff", ".webp", ".gif", ".heic", ".heif", ".avif", ".jp2", ".jxl"),
)
_CLUTTER = {"__macosx", "@eadir", "$recycle.bin", "thumbs.db", "desktop.ini"}
# Camera raw files start like a TIFF, and usually lie beside a JPEG of the same picture.
_NOT_IMAGES = (".txt", ".md", ".csv", ".json", ".xml", ".mat", ".cr2", ".nef", ".arw", ".dng")

_SIGNATURE = re.compile(
    rb"(?P<jpeg>\xff\xd8\xff)|(?P<png>\x89PNG\r\n\x1a\n)|(?P<bmp>BM.{12}.\0\0\0)|(?P<gif>GIF8[79]a)"
    rb"|(?P<pbm>P[14]\s)|(?P<pgm>P[25]\s)|(?P<ppm>P[36]\s)"
    rb"|(?P<tiff>II[*+]\0|MM\0[*+])|(?P<webp>RIFF.{4}WEBP)",
    re.DOTALL,
)
# Naming the plugin skips Pillow's lazy registry, and keeps its other parsers out of reach.
_PLUGINS: dict[str, type[ImageFile.ImageFile]] = {
    "jpeg": JpegImagePlugin.JpegImageFile,
    "png": PngImagePlugin.PngImageFile,
    "bmp": BmpImagePlugin.BmpImageFile,
    "gif": GifImagePlugin.GifImageFile,
    "tiff": TiffImagePlugin.TiffImageFile,
    "webp": WebPImagePlugin.WebPImageFile,
    **dict.fromkeys(("pbm", "pgm", "ppm"), PpmImagePlugin.PpmImageFile),
}
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_EMBEDDED = re.compile(r"#(\d+):(\d+)\Z")

# MAX_PIXELS is the limit here; Pillow would warn about smaller TIFFs and GIFs.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class ImageError(UserError):
    """An image that cannot be read. Only `load` adds the file's name to the cause."""


def embedded_reference(file: str | Path, offset: int, length: int) -> str:
    """The reference to an image that lies inside another file."""
    return f"{file}#{offset}:{length}"


def source_file(reference: str) -> str:
    """The file on disk behind a reference."""
    embedded = _EMBEDDED.search(reference)
    return reference[: embedded.start()] if embedded else reference


def read_source(reference: str) -> bytes:
    """The encoded image. Raises ImageError with a short cause."""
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


def image_format(content: bytes) -> str:
    """`jpeg`, `png`, `bmp`, `pbm`, `pgm`, `ppm`, `tiff`, `webp` or `gif`, from the first bytes."""
    match = _SIGNATURE.match(content)
    if match and match.lastgroup:
        return match.lastgroup
    if not content:
        raise ImageError("the file is empty")
    if content.startswith(b"version https://git-lfs"):
        raise ImageError("a Git LFS pointer, whose image `git lfs pull` fetches")
    raise ImageError(f"not a {FORMAT_NAMES} image")


def decode(content: bytes) -> np.ndarray:
    """Upright RGB pixels, (height, width, 3) uint8, of the first frame."""
    name = image_format(content)
    too_large = f"more than the limit of {MAX_PIXELS:,} pixels"
    try:
        image = _PLUGINS[name](io.BytesIO(content))
        if image.width * image.height > MAX_PIXELS:
            raise ImageError(f"{image.width} x {image.height} is {too_large}")
        return upright_rgb(image)
    except (ImageError, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise ImageError(too_large) from None
    except Exception as error:  # Pillow's parsers raise many types on damaged input.
        raise ImageError(f"a damaged or truncated {name.upper()} ({error})") from None


def upright_rgb(image: Image.Image) -> np.ndarray:
    """What `decode` gives, for an image that Pillow has opened."""
    image.load()
    return np.array(_rgb(_upright(image)))


def _upright(image: Image.Image) -> Image.Image:
    # Pillow turns a TIFF while it loads it.
    if "exif" not in image.info or image.format == "TIFF":
        return image
    try:
        turn = _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # Viewers show a picture whose EXIF block is damaged, unturned.
        return image
    return image if turn is None else image.transpose(turn)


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


def _is_image(entry: os.DirEntry[str]) -> bool:
    if has_image_suffix(entry.name):
        return True
    if entry.name.lower().endswith(_NOT_IMAGES) or not entry.is_file():
        return False
    with open(entry.path, "rb") as stream:
        return bool(_SIGNATURE.match(stream.read(32)))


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
            elif _is_image(entry):
                images.append(entry.path.removeprefix("./"))

    try:
        visit(os.path.normpath(folder), frozenset())
    except OSError as error:
        raise UserError(f"{error.filename}: {error.strerror}. Check the folder.") from None
    return images, folders


def list_images(folder: str | Path) -> list[Path]:
    """Every image under a folder, sorted. Hidden files and other kinds of file are skipped."""
    return [Path(path) for path in walk_images(folder)[0]]
