"""What a photo or a clip says of itself: when and where it was taken, and by which camera."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import IO, Any, NamedTuple

from PIL.ExifTags import GPS, IFD, Base

from pairsight.data.clips import has_clip_suffix, movie_header
from pairsight.data.images import ImageError, opened

_MOVIE_EPOCH, _EARLIEST = -2_082_844_800, 631_152_000
"""1904 and 1990. An unset clock gives a time before the second."""
_POSITION = re.compile(rb"([-+]\d\d\.\d+)([-+]\d\d\d\.\d+)(?:[-+][\d.]+)?/")
_LOCAL_TIME = re.compile(rb"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)([-+]\d\d):?(\d\d)")
_AVI_TIME = re.compile(rb"(\d{4})[:/-](\d\d)[:/-](\d\d)[ /]+(\d\d:\d\d:\d\d)")
_AVI_WORDS = re.compile(rb"IDIT....\w{3} (\w{3} +\d+ \d\d:\d\d:\d\d \d{4})", re.DOTALL)


class Capture(NamedTuple):
    time: float = math.nan
    """In seconds, by the camera's own clock."""
    camera: str = ""
    latitude: float = math.nan
    longitude: float = math.nan
    zone: str = ""
    """Of that clock, as in `+02:00`."""


def _seconds(text: str, form: str = "%Y:%m:%d %H:%M:%S") -> float:
    return datetime.strptime(text, form).replace(tzinfo=UTC).timestamp()


def _place(gps: Mapping[int, Any]) -> tuple[float, float]:
    def degrees(value: int, side: int) -> float:
        sign = -1 if str(gps.get(side, "")).upper().startswith(("S", "W")) else 1
        return sign * sum(float(part) / 60**n for n, part in enumerate(gps[value]))

    with suppress(Exception):
        north = degrees(GPS.GPSLatitude, GPS.GPSLatitudeRef)
        east = degrees(GPS.GPSLongitude, GPS.GPSLongitudeRef)
        # A receiver without a fix writes zeros.
        if abs(north) <= 90 and abs(east) <= 180 and (north or east):
            return round(north, 7), round(east, 7)
    return math.nan, math.nan


def capture_of(source: bytes | IO[bytes]) -> Capture:
    """The time at which a file was last edited says nothing, and is not read."""
    found = Capture()
    with opened(source) as image:
        # Asked for its EXIF block, a PNG without one decodes all its pixels.
        if "exif" not in image.info and image.format != "TIFF":
            return found
        # Viewers show a picture whose EXIF block is damaged.
        with suppress(Exception):
            tags = {**image.getexif(), **image.getexif().get_ifd(IFD.Exif)}
            names = (tags.get(tag, "") for tag in (Base.Make, Base.Model, Base.BodySerialNumber))
            found = found._replace(camera="/".join(map(str, names)))
            text = str(tags.get(Base.DateTimeOriginal) or tags[Base.DateTimeDigitized])
            zone = re.match(r"(?:[-+]\d\d:\d\d)?", str(tags.get(Base.OffsetTimeOriginal)))
            found = found._replace(
                time=_seconds(text[:19].replace("-", ":")), zone=zone[0] if zone else ""
            )
        with suppress(Exception):
            north, east = _place(image.getexif().get_ifd(IFD.GPSInfo))
            found = found._replace(latitude=north, longitude=east)
    return found


def _of_clip(stream: IO[bytes]) -> Capture:
    if stream.read(4) == b"RIFF":
        start = stream.read(1 << 16).partition(b"movi")[0]
        if words := _AVI_WORDS.search(start):
            return Capture(_seconds(words[1].decode(), "%b %d %H:%M:%S %Y"))
        digits = _AVI_TIME.search(start)
        return (
            Capture(_seconds((b"%b:%b:%b %b" % digits.groups()).decode())) if digits else Capture()
        )
    stream.seek(0)
    found, header = Capture(), movie_header(stream)
    if place := _POSITION.search(header):
        found = found._replace(latitude=float(place[1]), longitude=float(place[2]))
    if local := _LOCAL_TIME.search(header):
        time, hours, minutes = (part.decode() for part in local.groups())
        return found._replace(time=_seconds(time, "%Y-%m-%dT%H:%M:%S"), zone=f"{hours}:{minutes}")
    fields = header.partition(b"mvhd")[2]
    seconds = int.from_bytes(fields[4 : 12 if fields[:1] == b"\1" else 8]) + _MOVIE_EPOCH
    return found._replace(time=float(seconds)) if _EARLIEST < seconds < 1 << 32 else found


def capture_of_file(path: str) -> Capture:
    """A fault of the file is reported when it is decoded."""
    with suppress(OSError, ValueError, ImageError), open(path, "rb") as stream:
        return _of_clip(stream) if has_clip_suffix(path) else capture_of(stream)
    return Capture()


def camera_name(camera: str) -> str:
    """Its make, model and serial number, as words."""
    return " ".join(re.findall(r"[^\s/\0]+", camera))
