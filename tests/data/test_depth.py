"""Pictures of more than 8 bits, and orientation outside EXIF. All are synthetic."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image, PngImagePlugin
from support.engine import ingested
from support.lists import shots, write

from pairsight.data import images

pytestmark = pytest.mark.usefixtures("here")

GREY = np.random.default_rng(0).integers(0, 256, (80, 60))
COLOURS = np.dstack([GREY, GREY[::-1], 255 - GREY])


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize(("low", "step"), [(29_000, 3), (1, 1), (16, 16), (0, 257)])
@pytest.mark.parametrize("picture", [GREY, COLOURS], ids=["grey", "colours"])
def test_a_narrow_range_gives_the_picture(picture, low, step, suffix):
    deep = (low + step * picture).astype(np.uint16)
    cv2.imwrite(f"a.{suffix}", deep[..., ::-1] if deep.ndim == 3 else deep)
    expected = np.broadcast_to(picture.reshape(80, 60, -1), (80, 60, 3))
    np.testing.assert_allclose(images.load(f"a.{suffix}") * 1.0, expected, atol=1)


def test_degrees_with_a_hot_pixel_and_a_masked_edge():
    degrees = (GREY / 20 - 3.01).astype(np.float32)
    degrees[0], degrees[5, 5] = 0, 200
    Image.fromarray(degrees).save("a.tif")
    np.testing.assert_allclose(images.load("a.tif")[6:, :, 0] * 1.0, GREY[6:], atol=1)


def test_a_deep_colour_picture_is_turned_once():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    deep, block = (
        (29_000 + COLOURS[..., ::-1]).astype(np.uint16),
        np.frombuffer(exif.tobytes()[6:], "u1"),
    )
    cv2.imwriteWithMetadata("a.png", deep, [cv2.IMAGE_METADATA_EXIF], [block])
    np.testing.assert_allclose(images.load("a.png") * 1.0, np.rot90(COLOURS, -1), atol=1)


def test_shards_hold_what_was_seen_so_that_a_model_of_three_greys_is_not_restored():
    write([shot[:2] for shot in shots()], "path,identity")
    cv2.imwrite("img/000.png", (29_000 + GREY).astype(np.uint16))
    shard = b"".join(
        map(Path.read_bytes, ingested(Path("d"), train="list.csv").folder.rglob("*.tf*"))
    )
    assert [Path(f"img/00{n}.png").read_bytes() in shard for n in (0, 1)] == [False, True]


@pytest.mark.parametrize("place", ["xmp.jpg", "xmp.png", "text.png", "exif.jpg", "exif.tif"])
def test_the_size_and_the_pixels_agree_wherever_the_orientation_lies(place):
    exif, text, xmp = Image.Exif(), PngImagePlugin.PngInfo(), '<a tiff:Orientation="6"/>'
    exif[ExifTags.Base.Orientation] = 6
    if place == "xmp.png":
        text.add_itxt("XML:com.adobe.xmp", xmp)
    else:
        text.add_text(
            "Raw profile type exif", f"\nexif\n{len(exif.tobytes())}\n{exif.tobytes().hex()}"
        )
    options = {"pnginfo": text} if place.endswith("png") else {"xmp": xmp.encode()}
    Image.fromarray(GREY.astype(np.uint8)).save(
        place, **{"exif": exif} if "exif" in place else options
    )
    assert images.header_of(place) == (80, 60, 6) and images.load(place).shape == (60, 80, 3)
