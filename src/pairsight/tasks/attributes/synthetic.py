"""The demo's dataset: one small glowing badge, off the centre of a cluttered ground.

The mark on the badge is the class. Its strokes are two pixels wide, so a view of the whole image
at a quarter of the resolution loses much of it, and a window on the badge does not.
"""

from pathlib import Path
from random import Random

from PIL import Image, ImageDraw, ImageFilter

from pairsight.files import write_text

SIDE, RADIUS, NEAREST = 64, 9, 10
SPLITS = {"train": 3000, "val": 300, "test": 600}
MARKS = {
    "cross": ("#...#", ".#.#.", "..#..", ".#.#.", "#...#"),
    "plus": ("..#..", "..#..", "#####", "..#..", "..#.."),
    "ring": (".###.", "#...#", "#...#", "#...#", ".###."),
    "bars": ("#####", ".....", "#####", ".....", "#####"),
}
BADGES = {"red": (245, 130, 120), "green": (120, 225, 130), "blue": (130, 170, 250)}
ATTRIBUTES = (*BADGES, "square")
README = """\
These badges are synthetic: Pairsight draws them for its demo.
Scores on them show that the workflow runs and learns, not how a model does on photographs.

train.csv, val.csv, test.csv  path,class,identifier,attributes, as for the original script
classes.txt, attributes.txt   the names of the indices
centres.csv                   each badge's centre in pixels, which training never reads
"""


def _ground(random: Random) -> Image.Image:
    image = Image.new("RGB", (SIDE, SIDE), (random.randint(10, 50),) * 3)
    pen = ImageDraw.Draw(image)
    for _ in range(12):
        x, y = random.randrange(SIDE), random.randrange(SIDE)
        end = (x + random.randint(-7, 7), y + random.randint(-7, 7))
        pen.line([(x, y), end], (random.randint(30, 80),) * 3, 2)
    return image


def _picture(mark: str, random: Random) -> tuple[Image.Image, list[str], tuple[int, int]]:
    image, x, y = _ground(random), SIDE // 2, SIDE // 2
    while max(abs(x - SIDE // 2), abs(y - SIDE // 2)) < NEAREST:
        x, y = (random.randint(RADIUS + 1, SIDE - RADIUS - 1) for _ in range(2))
    colour, square = random.choice(list(BADGES)), random.random() < 0.4
    # A sampler's gradient is local, so a window feels only what reaches into it.
    glow = Image.new("L", image.size)
    ImageDraw.Draw(glow).circle((x, y), 1.5 * RADIUS, 160)
    image.paste("white", mask=glow.filter(ImageFilter.GaussianBlur(RADIUS)))
    pen = ImageDraw.Draw(image)
    box = (x - RADIUS, y - RADIUS, x + RADIUS - 1, y + RADIUS - 1)
    (pen.rectangle if square else pen.ellipse)(box, BADGES[colour])
    for row, line in enumerate(MARKS[mark]):
        for left in (x - 5 + 2 * column for column, cell in enumerate(line) if cell == "#"):
            top = y - 5 + 2 * row
            pen.rectangle((left, top, left + 1, top + 1), "black")
    return image, [colour, *["square"] * square], (y, x)


def draw_badges(folder: Path) -> None:
    """Write the demo data set into `folder`, the same bytes every time."""
    random, centres = Random(0), ["path,y,x"]
    (folder / "images").mkdir(parents=True)
    for split, count in SPLITS.items():
        rows = []
        for _ in range(count):
            number, label = len(centres), random.randrange(len(MARKS))
            image, attributes, (y, x) = _picture(list(MARKS)[label], random)
            path = f"images/{number:04}.png"
            image.save(folder / path)
            indices = " ".join(str(ATTRIBUTES.index(name)) for name in attributes)
            rows.append(f"{path},{label},{number},{indices}")
            centres.append(f"{path},{y},{x}")
        write_text(folder / f"{split}.csv", "\n".join([*rows, ""]))
    for name, lines in (
        ("classes.txt", MARKS),
        ("attributes.txt", ATTRIBUTES),
        ("centres.csv", centres),
    ):
        write_text(folder / name, "\n".join([*lines, ""]))
    write_text(folder / "README.txt", README)
