"""Synthetic scenes: tilted lines of made-up words among shapes that are not text."""

import math
import string
from functools import cache
from pathlib import Path
from random import Random

import numpy as np
import shapely
from PIL import Image, ImageDraw, ImageFont

from pairsight.files import write_text
from pairsight.tasks.text.icdar import DONT_CARE

SIZE = (192, 144)
SPLITS = {"train": 800, "val": 80, "test": 160}
ALPHABETS = (string.ascii_uppercase, string.ascii_lowercase, string.digits)
# Words in a smaller font are marked don't care, as illegible ones are in ICDAR.
LEGIBLE = 10
MARGIN = 2

README = """\
These scenes are synthetic: Pairsight draws them for its demo. Scores on them show that the
workflow runs and learns, not how a detector does on photographs.

train/, val/ and test/ hold img_N.jpg and gt_img_N.txt, as ICDAR 2015 does.
"""

Word = tuple[np.ndarray, str]


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Pillow's own font, so that no system font is needed."""
    return ImageFont.load_default(size)


def _colour(random: Random, low: int, high: int) -> tuple[int, ...]:
    return tuple(random.randint(low, high) for _ in range(3))


def _background(random: Random, tones: tuple[int, int]) -> Image.Image:
    patches = np.array([_colour(random, *tones) for _ in range(12)], np.uint8).reshape(3, 4, 3)
    scene = Image.fromarray(patches).resize(SIZE, Image.Resampling.BICUBIC)
    pen = ImageDraw.Draw(scene)
    for _ in range(random.randint(4, 9)):
        x, y = random.randrange(SIZE[0]), random.randrange(SIZE[1])
        box = (x, y, x + random.randint(8, 70), y + random.randint(8, 50))
        shape = random.choice([pen.rectangle, pen.ellipse])
        if random.random() < 0.5:
            shape(box, fill=_colour(random, *tones))
        elif random.random() < 0.6:
            shape(box, outline=_colour(random, 0, 255), width=random.randint(1, 2))
        else:
            pen.line(box, fill=_colour(random, 0, 255), width=random.randint(1, 3))
    return scene


def _line(random: Random) -> tuple[Image.Image, list[Word]]:
    """The ink of one or two words, tilted, and their corners in it."""
    size = random.randint(6, 8) if random.random() < 0.12 else random.randint(15, 26)
    ink, words, x = Image.new("L", (size * 14, size * 2 + 2 * MARGIN)), [], MARGIN + 1
    pen, alphabet, bold = ImageDraw.Draw(ink), random.choice(ALPHABETS), random.choice([0, 0, 0.5])
    for _ in range(random.randint(1, 2)):
        text = "".join(random.choices(alphabet, k=random.randint(3, 6)))
        pen.text((x, MARGIN), text, 255, _font(size), stroke_width=bold)
        bounds = pen.textbbox((x, MARGIN), text, _font(size), stroke_width=bold)
        left, top, right, bottom = np.add(bounds, (-1, -MARGIN, 1, MARGIN))
        corners = np.array([(left, top), (right, top), (right, bottom), (left, bottom)])
        words.append((corners, text if size >= LEGIBLE else DONT_CARE))
        x = right + round(size * random.uniform(0.5, 0.9))
    ink = ink.crop((0, 0, right + 1, ink.height))
    degrees = random.triangular(-40, 40)
    tilted = ink.rotate(degrees, Image.Resampling.BICUBIC, expand=True)
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    turn = np.array([(cos, -sin), (sin, cos)])
    before, after = np.divide(ink.size, 2), np.divide(tilted.size, 2)
    return tilted, [((corners - before) @ turn + after, text) for corners, text in words]


def draw_scene(random: Random) -> tuple[Image.Image, list[Word]]:
    dark = random.random() < 0.5
    scene = _background(random, (0, 125) if dark else (130, 255))
    placed: list[Word] = []
    taken = shapely.Polygon()
    for _ in range(random.choice([0, *[7] * 19])):
        ink, words = _line(random)
        corners = np.concatenate([corners for corners, _ in words])
        low, high = np.ceil(-corners.min(axis=0)), np.floor(SIZE - corners.max(axis=0))
        if (low > high).any():
            continue
        x, y = (random.randint(int(a), int(b)) for a, b in zip(low, high, strict=True))
        outline = shapely.MultiPoint(np.add(corners, (x, y))).convex_hull
        if not outline.intersects(taken):
            taken = taken.union(outline.buffer(3))
            scene.paste(_colour(random, *((170, 255) if dark else (0, 85))), (x, y), ink)
            placed += [(np.add(corners, (x, y)), text) for corners, text in words]
    noise = np.random.default_rng(random.getrandbits(32)).integers(-8, 9, (*SIZE[::-1], 3))
    pixels = np.asarray(scene) + noise
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), placed


def write_scenes(folder: Path, count: int, seed: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    random = Random(seed)
    for number in range(1, count + 1):
        scene, words = draw_scene(random)
        scene.save(folder / f"img_{number}.jpg", quality=90)
        rows = [[*np.rint(corners).astype(int).ravel(), text] for corners, text in words]
        lines = [",".join(map(str, row)) + "\n" for row in rows]
        (folder / f"gt_img_{number}.txt").write_bytes("".join(lines).encode())


def draw_scenes(folder: Path) -> None:
    """Write the demo data set into `folder`, the same bytes every time."""
    for split, count in SPLITS.items():
        write_scenes(folder / split, count, seed=split)
    write_text(folder / "README.txt", README)
