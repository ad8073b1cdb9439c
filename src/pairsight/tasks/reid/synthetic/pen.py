"""Shapes in a figure's own coordinates, so that it can be moved, scaled, mirrored and tilted."""

from dataclasses import dataclass

from PIL import ImageDraw

Colour = tuple[int, int, int]
Point = tuple[float, float]


def blend(colour: Colour, other: Colour, share: float) -> Colour:
    red, green, blue = (round(a + (b - a) * share) for a, b in zip(colour, other, strict=True))
    return red, green, blue


def shade(colour: Colour, share: float = 0.18) -> Colour:
    return blend(colour, (20, 16, 30), share)


@dataclass(frozen=True)
class Pen:
    """Puts (0, 0) at `origin`. A negative `across` mirrors; `lean` shifts x in step with y."""

    canvas: ImageDraw.ImageDraw
    origin: Point
    across: float
    down: float
    lean: float = 0

    def _at(self, x: float, y: float) -> Point:
        return self.origin[0] + (x + self.lean * y) * self.across, self.origin[1] + y * self.down

    def _bounds(self, x: float, y: float, wide: float, high: float) -> tuple[float, ...]:
        x, y = self._at(x, y)
        wide, high = wide * abs(self.across), high * self.down
        return x - wide, y - high, x + wide, y + high

    def oval(self, colour: Colour, x: float, y: float, wide: float, high: float) -> None:
        """Centred on (x, y), with radii `wide` and `high`."""
        self.canvas.ellipse(self._bounds(x, y, wide, high), colour)

    def dome(self, colour: Colour, x: float, y: float, wide: float, high: float) -> None:
        """The upper half of an oval."""
        self.canvas.chord(self._bounds(x, y, wide, high), 180, 360, colour)

    def shape(self, colour: Colour, *points: Point) -> None:
        self.canvas.polygon([self._at(*point) for point in points], colour)

    def box(self, colour: Colour, left: float, top: float, right: float, bottom: float) -> None:
        self.shape(colour, (left, top), (right, top), (right, bottom), (left, bottom))

    def line(self, colour: Colour, width: float, *points: Point) -> None:
        pixels = max(1, round(width * abs(self.across)))
        self.canvas.line([self._at(*point) for point in points], colour, pixels)

    def limb(self, colour: Colour, width: float, *points: Point) -> None:
        """A line with round joints and ends."""
        self.line(colour, width, *points)
        for x, y in points:
            self.oval(colour, x, y, width / 2 - 0.2, width / 2 - 0.2)
