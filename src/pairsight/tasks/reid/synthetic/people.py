"""What makes an identity, and how it is drawn. A figure spans y = -54 (crown) to 54 (soles)."""

from dataclasses import dataclass
from random import Random

from pairsight.tasks.reid.synthetic.pen import Colour, Pen, Point, blend, shade

INK, WHITE = (42, 40, 52), (240, 238, 230)
RED, ORANGE, YELLOW, GREEN = (208, 62, 60), (238, 138, 52), (242, 204, 72), (66, 154, 92)
TEAL, BLUE, PURPLE, PINK = (56, 176, 184), (60, 104, 200), (134, 84, 176), (238, 142, 176)
NAVY, DENIM, KHAKI, BROWN = (44, 56, 104), (98, 140, 190), (202, 178, 128), (118, 78, 52)

# Few colours, so that many people share a shirt or trousers and only details tell them apart.
TOPS = (RED, ORANGE, YELLOW, GREEN, TEAL, BLUE, PURPLE, PINK, WHITE, INK)
BOTTOMS = (INK, NAVY, DENIM, KHAKI, BROWN, WHITE, (150, 48, 62), (84, 118, 70))
ACCENTS = (RED, YELLOW, BLUE, GREEN, WHITE, INK)
SKINS = ((250, 214, 186), (230, 180, 140), (186, 130, 90), (128, 84, 58))
HAIRS = ((38, 32, 34), (96, 60, 38), (226, 188, 106), (182, 84, 44), (200, 200, 204))


@dataclass(frozen=True)
class Person:
    half_width: float
    height: float
    skin: Colour
    hair: Colour
    haircut: str
    top: Colour
    pattern: str
    trim: Colour
    long_sleeves: bool
    bottom: Colour
    legwear: str
    shoes: Colour
    bag: str | None
    hat: str | None
    accent: Colour


def crowd(size: int, random: Random) -> list[Person]:
    """People who may look alike, but of whom no two wear quite the same clothes."""
    people: dict[tuple[object, ...], Person] = {}
    while len(people) < size:
        top = random.choice(TOPS)
        person = Person(
            half_width=random.uniform(9.5, 13),
            height=random.uniform(0.93, 1.03),
            skin=random.choice(SKINS),
            hair=random.choice(HAIRS),
            haircut=random.choice(("short", "short", "long", "bun", "curls")),
            top=top,
            pattern=random.choice(("plain", "plain", "stripes", "band", "dots", "jacket")),
            trim=random.choice([colour for colour in (WHITE, WHITE, NAVY, INK) if colour != top]),
            long_sleeves=random.random() < 0.55,
            bottom=random.choice(BOTTOMS),
            legwear=random.choice(("trousers", "trousers", "trousers", "shorts", "skirt")),
            shoes=random.choice((INK, WHITE, BROWN, RED)),
            bag=random.choice((None, None, "backpack", "satchel", "tote")),
            hat=random.choice((None, None, None, "cap", "beanie", "brimmed")),
            accent=random.choice([colour for colour in ACCENTS if colour != top]),
        )
        people.setdefault((top, person.pattern, person.bottom, person.legwear), person)
    return list(people.values())


def _legs(pen: Pen, person: Person, stride: float, spread: float) -> None:
    half = person.half_width
    for side in (-1, 1):
        lift = max(0, side * stride) * 5
        hip = (side * half * 0.46, 6)
        knee = (side * (half * 0.46 + spread * 0.6) + lift * 0.3, 28 - lift * 0.5)
        ankle = (side * (half * 0.46 + spread), 48 - lift)
        cloth = shade(person.bottom, 0.1) if lift else person.bottom
        if person.legwear == "trousers":
            pen.limb(cloth, half * 0.8, hip, knee, ankle)
        else:
            pen.limb(person.skin, half * 0.56, hip, knee, ankle)
            if person.legwear == "shorts":
                pen.line(cloth, half * 0.9, hip, (knee[0], knee[1] - 3))
        pen.oval(person.shoes, ankle[0] + side, ankle[1] + 3.5, 5.2, 3)
    pen.box(person.bottom, -half * 0.9, 2, half * 0.9, 12)
    if person.legwear == "skirt":
        hem = half + 3.5
        pen.shape(person.bottom, (-half * 0.9, 2), (half * 0.9, 2), (hem, 28), (-hem, 28))


def _torso(pen: Pen, person: Person, front: bool) -> None:
    half, trim = person.half_width, person.trim
    pen.box(shade(person.skin, 0.12), -2.6, -36, 2.6, -28)
    pen.dome(person.top, 0, -25, half, 6)
    pen.box(person.top, -half, -25, half, 4)
    if person.pattern == "stripes":
        for y in (-23, -15, -7):
            pen.box(trim, -half, y, half, y + 3)
    elif person.pattern == "band":
        pen.box(trim, -half, -19, half, -10)
    elif person.pattern == "dots":
        for x, y in ((-0.5, -22), (0.5, -22), (0, -13), (-0.5, -4), (0.5, -4)):
            pen.oval(trim, x * half, y, 2.2, 2.2)
    elif person.pattern == "jacket":
        pen.box(trim, -half, 1, half, 4)
        if front:
            pen.box(trim, -3, -30, 3, 4)
        else:
            pen.dome(trim, 0, -26, 6.5, 5)
    if front:
        pen.oval(shade(person.skin, 0.12), 0, -31, 3.2, 3)


def _arm(pen: Pen, person: Person, side: int, swing: float, waving: bool) -> Point:
    """Returns where the hand is."""
    half = person.half_width
    shoulder = (side * (half + 0.3), -24.5)
    elbow = (side * (half + 3.5 + swing), -10)
    hand = (side * (half + 3.5 + 3 * swing), 5 - 3 * abs(swing))
    if waving:
        elbow, hand = (side * (half + 7), -17), (side * (half + 9), -32)
    sleeve = shade(person.top, 0.12)
    pen.limb(person.skin, 4.4, shoulder, elbow, hand)
    if person.long_sleeves:
        cuff = (0.25 * elbow[0] + 0.75 * hand[0], 0.25 * elbow[1] + 0.75 * hand[1])
        pen.limb(sleeve, 5.8, shoulder, elbow, cuff)
    else:
        pen.limb(sleeve, 6.2, shoulder, (0.4 * shoulder[0] + 0.6 * elbow[0], -18))
    pen.oval(person.skin, *hand, 2.6, 2.6)
    return hand


def _bag(pen: Pen, person: Person, front: bool, hand: Point) -> None:
    half, colour = person.half_width, person.accent
    if person.bag == "backpack" and front:
        for side in (-1, 1):
            pen.line(colour, 2.6, (side * half * 0.6, -30), (side * half * 0.8, -8))
    elif person.bag == "backpack":
        pen.dome(colour, 0, -21, 6.8, 6)
        pen.box(colour, -6.8, -21, 6.8, -4)
        pen.box(shade(colour), -4.4, -14, 4.4, -7)
    elif person.bag == "satchel":
        pen.line(colour, 2, (-half * 0.6, -30), (half, 2))
        pen.box(colour, half - 5, 0, half + 6, 11)
        pen.box(shade(colour), half - 5, 0, half + 6, 4)
    elif person.bag == "tote":
        x, y = hand
        pen.line(shade(colour), 1, (x - 3, y + 8), (x, y), (x + 3, y + 8))
        pen.shape(colour, (x - 5, y + 7), (x + 5, y + 7), (x + 6, y + 21), (x - 6, y + 21))


def _head(pen: Pen, person: Person, front: bool, gaze: float) -> None:
    hair, hat = person.hair, person.accent
    if person.haircut == "curls":
        for x, y in ((-8, -42), (-6.5, -49), (0, -52), (6.5, -49), (8, -42)):
            pen.oval(hair, x, y, 4.6, 4.6)
    elif person.haircut == "bun" and not person.hat:
        pen.oval(hair, 0, -55, 4.2, 4)
    elif person.haircut == "long":
        for x in (-7.2, 7.2) if front else (-6, 0, 6):
            pen.limb(hair, 5.5 if front else 7.5, (x, -45), (x * 1.05, -28))
    pen.oval(person.skin, 0, -42.5, 8.8, 9.6)
    if front:
        pen.dome(hair, 0, -45.5, 9.4, 8.4)
        pen.oval(hair, -4.5, -46.5, 5, 2.8)
        for side in (-1, 1):
            pen.oval(INK, gaze + side * 3.4, -41.6, 0.9, 1.2)
            pen.oval(blend(person.skin, RED, 0.22), gaze + side * 5.2, -38.4, 1.5, 1)
        smile = ((gaze - 2.2, -37.6), (gaze - 1, -36.5), (gaze + 1, -36.5), (gaze + 2.2, -37.6))
        pen.line(shade(blend(person.skin, RED, 0.5), 0.45), 0.9, *smile)
    else:
        pen.oval(hair, 0, -44.8, 9.4, 9)
    if person.hat:
        pen.dome(hat, 0, -47, 9.8, 8.6)
    if person.hat == "cap":
        pen.oval(shade(hat), 4 if front else 0, -47, 9.5, 1.5)
    elif person.hat == "beanie":
        pen.limb(shade(hat), 3.4, (-8.4, -47.5), (8.4, -47.5))
        pen.oval(hat, 0, -57, 2.6, 2.6)
    elif person.hat == "brimmed":
        pen.oval(shade(hat, 0.1), 0, -47.5, 15, 2.2)


def draw_person(pen: Pen, person: Person, front: bool, random: Random) -> None:
    """Draw `person` in a random walking pose."""
    stride = random.uniform(-1, 1)
    _legs(pen, person, stride, spread=random.uniform(0, 4))
    _torso(pen, person, front)
    hand = _arm(pen, person, -1, stride, waving=False)
    _arm(pen, person, 1, -stride, waving=random.random() < 0.08)
    _bag(pen, person, front, hand)
    _head(pen, person, front, gaze=random.uniform(-1.5, 1.5))
