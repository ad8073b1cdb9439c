import io
import os
import struct
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from pairsight.data import images
from pairsight.data.images import ImageError, decode
from pairsight.data.references import source_file
from pairsight.errors import UserError

PIXELS = np.random.default_rng(0).integers(0, 256, (24, 16, 3), dtype=np.uint8)
PICTURE = Image.fromarray(PIXELS)
FORMATS = ["jpeg", "png", "bmp", "ppm", "tiff", "webp", "gif"]


def encode(image, name, **options):
    content = io.BytesIO()
    image.save(content, name, **options)
    return content.getvalue()


@pytest.mark.parametrize("name", FORMATS)
def test_formats_are_recognised_by_content(name, tmp_path):
    content = encode(Image.new("RGB", (16, 24), (200, 100, 50)), name, lossless=True)
    (tmp_path / "wrong.jpg").write_bytes(content)
    pixels = images.load(str(tmp_path / "wrong.jpg"))
    assert images.image_format(content) == name
    assert (pixels.shape, pixels.dtype) == ((24, 16, 3), np.uint8)
    assert np.abs(pixels - np.array([200, 100, 50])).max() <= 2


@pytest.mark.parametrize(
    ("mode", "colour", "name", "expected"),
    [
        ("L", 90, "bmp", (90, 90, 90)),
        ("L", 90, "ppm", (90, 90, 90)),
        ("1", 1, "png", (255, 255, 255)),
        ("P", (10, 20, 30), "png", (10, 20, 30)),
        ("RGBA", (0, 0, 0, 0), "png", (255, 255, 255)),
        ("RGBA", (255, 0, 0, 128), "tiff", (255, 127, 127)),
        ("LA", (0, 51), "png", (204, 204, 204)),
        ("CMYK", (255, 0, 0, 0), "jpeg", (0, 255, 255)),
        ("I;16", 257 * 100, "png", (100, 100, 100)),
        ("I;16", 257 * 100, "ppm", (100, 100, 100)),
        ("I;16B", 257 * 100, "tiff", (100, 100, 100)),
        ("F", 0.2, "tiff", (51, 51, 51)),
    ],
)
def test_colour_modes(mode, colour, name, expected):
    assert (decode(encode(Image.new(mode, (8, 8), colour), name)) == expected).all()


@pytest.mark.parametrize("name", ["png", "gif"])
def test_a_transparent_palette_entry_is_white(name):
    assert (decode(encode(Image.new("P", (4, 4), (9, 9, 9)), name, transparency=0)) == 255).all()


@pytest.mark.parametrize("name", ["jpeg", "png", "tiff", "webp"])
def test_exif_rotation_agrees_with_pillow(name):
    stored = Image.fromarray(decode(encode(PICTURE, name)))
    for orientation in range(1, 9):
        exif = stored.getexif()
        exif[0x0112] = orientation
        upright = np.array(ImageOps.exif_transpose(stored))
        assert upright.shape[0] == (24 if orientation < 5 else 16)
        assert np.array_equal(decode(encode(PICTURE, name, exif=exif)), upright), orientation


def test_damaged_exif_does_not_lose_the_picture():
    assert np.array_equal(decode(encode(PICTURE, "png", exif=b"Exif\0\0nonsense")), PIXELS)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", FORMATS)
def test_truncated_files_are_errors(name):
    content = encode(PICTURE, name)
    with pytest.raises(ImageError, match="truncated"):
        decode(content[: len(content) * 9 // 10])


def test_the_pixel_limit_is_applied_to_the_header():
    content = bytearray(encode(PICTURE, "png"))
    content[16:24] = struct.pack(">II", 15_000, 10_001)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    with pytest.raises(ImageError, match=r"15000 x 10001 .* 150,000,000"):
        decode(bytes(content))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"<html>Not found</html>", "not a JPEG"),
        (encode(PICTURE, "pcx"), "not a JPEG"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (None, "no such file. Check the path"),
    ],
    ids=["empty", "html", "pcx", "lfs", "missing"],
)
def test_load_names_the_file_and_the_cause(content, cause, tmp_path):
    if content is not None:
        (tmp_path / "a.jpg").write_bytes(content)
    with pytest.raises(ImageError, match=f"a.jpg: .*{cause}"):
        images.load(str(tmp_path / "a.jpg"))


def test_embedded_references(tmp_path):
    file = tmp_path / "take#2.tfrecord"
    file.write_bytes(b"0123456789")
    assert source_file(f"{file}#2:3") == source_file(str(file)) == str(file)
    assert images.read_source(f"{file}#2:3") == b"234"
    with pytest.raises(ImageError, match="cut short"):
        images.read_source(f"{file}#8:3")


def test_threads_decode_the_same_pixels():
    contents = [encode(PICTURE, name) for name in FORMATS] * 20
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(decode, contents)), list(map(decode, contents)))


def test_walk_images(tmp_path):
    wanted = ["a/b/2.JPG", "a/no suffix", "a/phone.heic", "z.png"]
    clutter = ["Thumbs.db", "a/._2.jpg", ".git/x.png", "__MACOSX/x.jpg", "README", "a/notes.txt"]
    for name in wanted + clutter:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(b"BMW and other cars, seen from the road")
    (tmp_path / "a/no suffix").write_bytes(encode(PICTURE, "bmp"))
    os.symlink(tmp_path, tmp_path / "a/loop")
    assert images.walk_images(tmp_path)[0] == [str(tmp_path / name) for name in wanted]
    with pytest.raises(UserError, match="absent"):
        images.walk_images(tmp_path / "absent")


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.sampled_from(FORMATS), st.integers(0, 300), st.integers(0, 255))
def test_a_changed_byte_gives_pixels_or_an_image_error(name, position, value):
    content = bytearray(encode(PICTURE, name))
    content[position % len(content)] = value
    with suppress(ImageError):
        pixels = decode(bytes(content))
        assert (pixels.shape[2:], pixels.dtype) == ((3,), np.uint8)


@pytest.mark.parametrize("name", ["avif", "heif"])
def test_a_phones_picture_is_read_upright(name):
    pytest.importorskip("pillow_heif").register_heif_opener()
    upright = np.zeros((48, 32, 3), np.uint8)
    upright[:24, :16] = 200, 40, 40
    exif = Image.Exif()
    exif[0x0112] = 6
    lying = Image.fromarray(upright).transpose(Image.Transpose.ROTATE_90)
    content = encode(lying, name, exif=exif.tobytes(), quality=95)
    assert images.image_format(content) == name
    assert np.abs(decode(content).astype(int) - upright).mean() < 4


def test_heic_without_the_extra_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(ImageError, match=r"pairsight\[heic\]"):
        decode(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
