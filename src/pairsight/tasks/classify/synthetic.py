"""The demo's dataset: coloured shapes at any angle, on a speckled ground."""

import math
from pathlib import Path
from random import Random

from PIL import Image, ImageDraw

from pairsight.files import write_text

SIDE, OVERSAMPLING, EACH = 64, 3, 200
# The distances of each outline's corners from its centre, at even angles.
SHAPES = {
    "circle": [0.9] * 36,
    "triangle": [1.1] * 3,
    "square": [1.0] * 4,
    "diamond": [1.1, 0.5] * 2,
    "sparkle": [1.1, 0.4] * 4,
    "star": [1.1, 0.5] * 5,
    "sun": [1.05, 0.7] * 10,
    "propeller": [1.1, 1.1, 0.25] * 3,
}
README = """\
These shapes are synthetic: Pairsight draws them for its demo.
Scores on them show that the workflow runs and learns, not how a model does on photographs.
"""


def _colour(random: Random, low: int, high: int) -> tuple[int, ...]:
    return tuple(random.randint(low, high) for _ in range(3))


def _picture(reaches: list[float], random: Random) -> Image.Image:
    side = SIDE * OVERSAMPLING
    image = Image.new("RGB", (side, side), _colour(random, 0, 110))
    pen = ImageDraw.Draw(image)
    for _ in range(14):
        centre = (random.uniform(0, side), random.uniform(0, side))
        pen.circle(centre, random.uniform(0.01, 0.05) * side, _colour(random, 0, 200))
    x, y = (random.uniform(0.38, 0.62) * side for _ in range(2))
    radius, start = random.uniform(0.18, 0.3) * side, random.uniform(0, math.tau)
    angles = [start + math.tau * corner / len(reaches) for corner in range(len(reaches))]
    corners = [
        (x + radius * reach * math.cos(angle), y + radius * reach * math.sin(angle))
        for reach, angle in zip(reaches, angles, strict=True)
    ]
    pen.polygon(corners, _colour(random, 120, 255))
    return image.reduce(OVERSAMPLING)


def draw_shapes(folder: Path) -> None:
    """Write `images/<class>/` and `labels.csv`, the same bytes every time."""
    random, rows = Random(0), ["path,label"]
    for shape, reaches in SHAPES.items():
        (folder / "images" / shape).mkdir(parents=True)
        for number in range(EACH):
            path = f"images/{shape}/{number:03}.jpg"
            _picture(reaches, random).save(folder / path, quality=90)
            rows.append(f"{path},{shape}")
    write_text(folder / "labels.csv", "\n".join([*rows, ""]))
    write_text(folder / "README.txt", README)
