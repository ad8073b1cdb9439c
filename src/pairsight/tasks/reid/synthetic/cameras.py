"""Each camera's street, light and lens: all that differs between two pictures of one person."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from PIL import Image, ImageDraw, ImageFilter

from pairsight.tasks.reid.synthetic.pen import Colour, Pen, blend, shade
from pairsight.tasks.reid.synthetic.people import WHITE, Person, draw_person

WIDTH, HEIGHT = 64, 128
# Pillow draws hard edges; drawing larger and shrinking smooths them.
OVERSAMPLING = 2
LEAF: Colour = (84, 138, 84)
SIGNS = ((214, 92, 80), (70, 130, 190), (240, 200, 96), (60, 132, 116), (52, 56, 72), WHITE)


def _trees(pen: Pen, wall: Colour, x: float) -> None:
    pen.box((122, 96, 74), x - 2.5, -34, x + 2.5, 0)
    pen.oval(shade(LEAF, 0.1), x, -48, 19, 22)
    pen.oval(blend(LEAF, wall, 0.25), x - 5, -53, 12, 13)


def _windows(pen: Pen, wall: Colour, x: float) -> None:
    for y in (-84, -46):
        pen.box(blend(wall, WHITE, 0.6), x - 12, y - 2, x + 12, y + 28)
        pen.box((110, 140, 164), x - 10, y, x + 10, y + 25)
        pen.line(blend(wall, WHITE, 0.6), 1.5, (x, y), (x, y + 25))


def _columns(pen: Pen, wall: Colour, x: float) -> None:
    pen.box(blend(wall, WHITE, 0.3), x - 7, -HEIGHT, x + 7, 0)
    pen.box(blend(wall, WHITE, 0.15), x - 9, -7, x + 9, 0)
    pen.box((250, 232, 170), x + 18, -56, x + 34, -53)


def _shops(pen: Pen, wall: Colour, x: float) -> None:
    pen.box(shade(wall, 0.55), x - 18, -48, x + 18, -8)
    for stripe in range(6):
        left = x - 21 + 7 * stripe
        pen.box(WHITE if stripe % 2 else (196, 110, 96), left, -60, left + 7, -46)


def _fence(pen: Pen, wall: Colour, x: float) -> None:
    pen.oval(blend(wall, WHITE, 0.6), x, -58, 16, 6)
    pen.box(shade(wall, 0.45), x - 26, -24, x + 26, -22)
    for post in range(-26, 26, 13):
        pen.box(shade(wall, 0.45), x + post, -28, x + post + 2, 0)


def _hedge(pen: Pen, wall: Colour, x: float) -> None:
    pen.line(shade(wall, 0.5), 2, (x, 0), (x, -58))
    pen.oval((252, 236, 180), x, -60, 4.5, 4.5)
    for bush in (-17, 0, 17):
        pen.dome(shade(LEAF, 0.35), x + bush, 0, 13, 20)


@dataclass(frozen=True)
class Camera:
    scenery: Callable[[Pen, Colour, float], None]
    wall: Colour
    ground: Colour
    cast: tuple[float, float, float]
    blur: float
    front_share: float


CAMERAS = (
    Camera(_trees, (188, 220, 236), (150, 176, 116), (1.0, 1.03, 0.96), 0.0, 0.85),
    Camera(_windows, (178, 112, 92), (186, 180, 172), (1.07, 1.0, 0.9), 0.4, 0.7),
    Camera(_columns, (72, 88, 106), (176, 184, 194), (0.92, 0.99, 1.07), 0.55, 0.5),
    Camera(_shops, (232, 212, 172), (112, 110, 118), (1.04, 1.0, 0.95), 0.0, 0.75),
    Camera(_fence, (150, 196, 226), (224, 204, 166), (1.0, 1.0, 1.04), 0.7, 0.55),
    Camera(_hedge, (112, 100, 148), (98, 96, 114), (0.95, 0.9, 1.0), 0.45, 0.7),
)


def _street(canvas: ImageDraw.ImageDraw, camera: Camera, random: Random) -> None:
    """A random stretch of the camera's view, with y = 0 where the ground begins."""
    horizon = random.uniform(56, 96)
    pen = Pen(canvas, (0, horizon * OVERSAMPLING), OVERSAMPLING, OVERSAMPLING)
    start = random.uniform(-26, 26)
    for repeat in (-1, 0, 1, 2):
        camera.scenery(pen, camera.wall, start + 52 * repeat)
    pen.box(camera.ground, 0, 0, WIDTH, HEIGHT)
    for y in (0, 12, 30, 56):
        pen.line(shade(camera.ground, 0.1), 1, (0, y), (WIDTH, y))
    if random.random() < 0.6:
        _kiosk(pen, random)


def _kiosk(pen: Pen, random: Random) -> None:
    """A patch of colour as large as a shirt, so that colour alone does not find the person."""
    colour, x = random.choice(SIGNS), random.choice((-1, 1)) * random.uniform(16, 36) + WIDTH / 2
    top, foot = random.uniform(-62, -36), random.uniform(4, 22)
    pen.box(colour, x - 20, top, x + 20, foot)
    pen.box(shade(colour, 0.3), x - 22, top - 4, x + 22, top)
    pen.box(blend(colour, WHITE, 0.35), x - 14, top + 7, x + 14, top + 26)


def _obstacle(canvas: ImageDraw.ImageDraw, random: Random) -> None:
    pen = Pen(canvas, (0, 0), OVERSAMPLING, OVERSAMPLING)
    x = random.choice((random.uniform(8, 22), random.uniform(42, 56)))
    top = random.uniform(88, 106)
    kind = random.choice(("bush", "post", "bollard"))
    if kind == "bush":
        for offset, drop in ((-11, 8), (11, 10), (0, 0)):
            pen.oval(shade(LEAF, drop / 50), x + offset, top + drop + 20, 14, 20)
    elif kind == "post":
        pen.box((92, 98, 108), x - 2.5, 0, x + 2.5, HEIGHT)
    else:
        pen.limb((104, 110, 120), 11, (x, top), (x, HEIGHT))
        pen.box(WHITE, x - 5.2, top + 5, x + 5.2, top + 9)


def _shadow(picture: Image.Image, random: Random) -> None:
    """A building's shadow falls aslant over the upper or the lower part."""
    edge, slant, end = random.uniform(35, 95), random.uniform(-30, 30), random.choice((0, HEIGHT))
    corners = [(0, end), (0, edge - slant), (WIDTH, edge + slant), (WIDTH, end)]
    ImageDraw.Draw(picture, "RGBA").polygon(corners, (10, 12, 30, random.randint(50, 95)))


def photograph(person: Person, camera: Camera, random: Random) -> Image.Image:
    """One 128 x 64 picture of `person`, cropped as loosely as a detector would."""
    picture = Image.new("RGB", (WIDTH * OVERSAMPLING, HEIGHT * OVERSAMPLING), camera.wall)
    canvas = ImageDraw.Draw(picture)
    _street(canvas, camera, random)
    scale = random.uniform(0.84, 1.02) * OVERSAMPLING
    centre = (WIDTH / 2 + random.uniform(-12, 12), HEIGHT / 2 + 2 + random.uniform(-6, 6))
    pen = Pen(
        canvas,
        origin=(centre[0] * OVERSAMPLING, centre[1] * OVERSAMPLING),
        across=scale * random.choice((-1, 1)) * random.uniform(0.95, 1.1),
        down=scale * person.height,
        lean=random.uniform(-0.05, 0.05),
    )
    pen.oval(shade(camera.ground, 0.22), 0, 53, 17, 4)
    draw_person(pen, person, random.random() < camera.front_share, random)
    if random.random() < 0.2:
        _obstacle(canvas, random)

    picture = picture.reduce(OVERSAMPLING)
    if random.random() < 0.55:
        _shadow(picture, random)
    if camera.blur:
        picture = picture.filter(ImageFilter.GaussianBlur(camera.blur))
    light, haze = random.uniform(0.88, 1.1), random.uniform(0, 14)
    red, green, blue = (light * gain * random.uniform(0.97, 1.03) for gain in camera.cast)
    return picture.convert("RGB", (red, 0, 0, haze, 0, green, 0, haze, 0, 0, blue, haze))
