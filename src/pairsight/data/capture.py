"""What a photo says of itself: when it was taken, and by which camera."""

import math
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from PIL.ExifTags import IFD, Base

from pairsight.data.images import opened


class Capture(NamedTuple):
    time: float = math.nan
    """In seconds, by the camera's own clock."""
    camera: str = ""


def capture_of(content: bytes) -> Capture:
    """The time at which a file was last edited says nothing, and is not read."""
    with opened(content) as image:
        # Asked for its EXIF block, a PNG without one decodes all its pixels.
        if "exif" not in image.info and image.format != "TIFF":
            return Capture()
        # Viewers show a picture whose EXIF block is damaged.
        with suppress(Exception):
            tags = {**image.getexif(), **image.getexif().get_ifd(IFD.Exif)}
            text = str(tags.get(Base.DateTimeOriginal) or tags[Base.DateTimeDigitized])
            taken = datetime.strptime(text[:19].replace("-", ":"), "%Y:%m:%d %H:%M:%S")
            names = (tags.get(tag, "") for tag in (Base.Make, Base.Model, Base.BodySerialNumber))
            return Capture(taken.replace(tzinfo=UTC).timestamp(), "/".join(map(str, names)))
    return Capture()
