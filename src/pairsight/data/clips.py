"""The frames of clips. They are counted from 0, by decoding: seeking can land on a neighbour."""

import os
import re
import struct
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import IO

import numpy as np

from pairsight.errors import UserError

SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".wmv", ".asf", ".mts", ".mpg", ".3gp")
FIND = "Add `--find animal` or `--find person`, or the dataset key `find`, to look for individuals."
USUAL_RATE, LEAST_SHARE = 25.0, 0.9
"""A clip with less than this share of the frames that it declares is damaged."""
# FFmpeg also follows playlists, which could name any file or address.
_CONTAINER = re.compile(
    rb"....(?:ftyp|moov|mdat|wide|free|skip)|RIFF....AVI |\x1aE\xdf\xa3|0&\xb2u|\0\0\x01\xba"
    rb"|(?:....)?G[@-_](?:.{186}|.{190})G",
    re.DOTALL,
)


class ClipError(UserError):
    """A short cause, without the file's name."""


def has_clip_suffix(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def is_container(start: bytes) -> bool:
    return bool(_CONTAINER.match(start))


class Clip:
    def __init__(self, path: str) -> None:
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
        import cv2  # Here, so that reading a list does not load OpenCV.

        try:
            with open(path, "rb") as stream:
                start = stream.read(256)
        except OSError as error:
            raise ClipError(str(error.strerror).lower().removesuffix(" or directory")) from None
        if not is_container(start):
            raise ClipError("not an MP4, MOV, AVI or other clip" if start else "the file is empty")
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
        self._video = video = cv2.VideoCapture(os.path.abspath(path), cv2.CAP_FFMPEG)
        if not video.isOpened():
            raise ClipError("a damaged or truncated clip, which cannot be opened")
        rate = video.get(cv2.CAP_PROP_FPS)
        self.rate = float(rate if 0.01 < rate < 2000 else USUAL_RATE)
        self.length = max(0, int(video.get(cv2.CAP_PROP_FRAME_COUNT)))
        self.size = (
            int(video.get(cv2.CAP_PROP_FRAME_WIDTH)),
            int(video.get(cv2.CAP_PROP_FRAME_HEIGHT)),
        )
        self._seconds = lambda: video.get(cv2.CAP_PROP_POS_MSEC) / 1000

    def close(self) -> None:
        self._video.release()

    def frames(self, wanted: Callable[[int], bool]) -> Iterator[tuple[int, np.ndarray]]:
        """The `wanted` ones, in RGB. Raises ClipError at an early end."""
        number, reached = 0, 0.0
        while self._video.grab():
            reached = max(reached, self._seconds() * self.rate)
            if wanted(number) and (pixels := self._video.retrieve()[1]) is not None:
                yield number, np.ascontiguousarray(pixels[..., ::-1])
            number += 1
        # Some containers only estimate their length, and some cameras drop frames in the dark.
        if not number or max(number, reached) + 2 < LEAST_SHARE * self.length:
            raise ClipError(
                f"a damaged or truncated clip: {number:,} of its {self.length:,} frames can be read"
            )

    def step(self, per_second: float) -> int:
        return max(1, round(self.rate / per_second))


def frame(path: str, number: int) -> np.ndarray:
    with closing(Clip(path)) as clip:
        for _, pixels in clip.frames(number.__eq__):
            return pixels
    raise ClipError(f"the clip has no frame {number:,}")


def movie_header(stream: IO[bytes], most: int = 1 << 24) -> bytes:
    """The `moov` of an MP4 or a MOV file, or nothing."""
    while len(start := stream.read(8)) == 8:
        size, kind = struct.unpack(">I4s", start)
        size = int.from_bytes(stream.read(8)) - 16 if size == 1 else size - 8
        if kind == b"moov":
            return stream.read(min(size, most))
        if not (0 <= size < 1 << 50 and kind.isalpha()):
            break
        stream.seek(size, os.SEEK_CUR)
    return b""
