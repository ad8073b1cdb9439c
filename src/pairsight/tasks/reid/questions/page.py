"""Strips of pictures as one HTML page that needs no other file and no script.

A browser lays out only the parts that are open, so a page of thousands of pictures stays quick.
"""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import jinja2

from pairsight.data import images
from pairsight.evaluation import drawing
from pairsight.evaluation.results import Picture
from pairsight.files import atomic_file
from pairsight.progress import progress

PART_TILES = 400
MOST_TILES = 50_000
MOST_WARNINGS = 5
SMALL_PAGE = 1000
"""Up to this many pictures, they are larger and each is a plain image."""


@dataclass(frozen=True)
class Tile:
    image: str
    caption: str = ""
    detail: str = ""
    look: Literal["", "subject", "match", "doubt"] = ""
    marks: Sequence[Sequence[float]] = ()
    """Places as shares of the width and the height. The same one has one colour on two tiles."""


@dataclass(frozen=True)
class Strip:
    title: str
    tiles: list[Tile]
    note: str = ""


@dataclass(frozen=True)
class Sheet:
    title: str
    note: str
    sections: dict[str, list[Strip]]
    warnings: list[str]


@dataclass(frozen=True)
class _Thumbnail:
    jpeg: str
    width: int


def _parts(title: str, strips: list[Strip]) -> Iterator[tuple[str, list[Strip], bool]]:
    """A section in parts of bounded size, of which the first is open."""
    parts: list[list[tuple[int, Strip]]] = []
    room = 0
    for number, strip in enumerate(strips, 1):
        for start in range(0, len(strip.tiles), PART_TILES):
            piece = replace(strip, tiles=strip.tiles[start : start + PART_TILES])
            if len(piece.tiles) > room:
                parts.append([])
                room = PART_TILES
            parts[-1].append((number, replace(piece, note="continued") if start else piece))
            room -= len(piece.tiles)
    for part in parts:
        span = f"{part[0][0]:,} to {part[-1][0]:,} of " * (len(parts) > 1)
        yield f"{title}: {span}{len(strips):,}", [strip for _, strip in part], part is parts[0]


def _thumbnails(references: list[str], height: int) -> dict[str, _Thumbnail]:
    def make(reference: str) -> _Thumbnail:
        pixels = drawing.thumbnail(images.load(reference, 4 * height), height)
        return _Thumbnail(Picture.of(pixels).jpeg, pixels.shape[1])

    made = {}
    images.spool_frames(references)
    with (
        ThreadPoolExecutor(min(16, os.cpu_count() or 1)) as pool,
        progress("Pictures", len(references), "image") as bar,
    ):
        for reference, thumbnail in zip(references, pool.map(make, references), strict=True):
            made[reference] = thumbnail
            bar.update()
    return made


def _shorten(reference: str) -> str:
    """The whole path shows on hovering."""
    return reference if len(reference) <= 40 else "/".join(reference.split("/")[-2:])


def write_page(path: Path, sheet: Sheet) -> None:
    warnings, parts, uses = sheet.warnings[:MOST_WARNINGS], [], Counter[str]()
    if more := len(sheet.warnings) - len(warnings):
        warnings.append(f"The command gave {more:,} more warnings.")
    for part in (part for section in sheet.sections.items() for part in _parts(*section)):
        if uses.total() >= MOST_TILES:
            warnings.append(
                f"This page ends after {uses.total():,} pictures. `--output` and `--json` give all."
            )
            break
        parts.append(part)
        uses.update(tile.image for strip in part[1] for tile in strip.tiles)
    small = uses.total() <= SMALL_PAGE
    height = 160 if small else 96
    # A picture that recurs is stored once, as a style.
    recurring = [] if small else [image for image, count in uses.items() if count > 1]
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters["shorten"] = _shorten
    template = environment.from_string(Path(__file__).with_suffix(".html").read_text("utf-8"))
    text = template.stream(
        sheet=sheet,
        warnings=warnings,
        parts=parts,
        height=height,
        lazy=not small,
        pictures=_thumbnails(list(uses), height),
        shared={image: number for number, image in enumerate(recurring)},
    )
    with atomic_file(path) as partial:
        text.dump(str(partial), "utf-8", "backslashreplace")
