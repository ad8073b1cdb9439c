"""Batches of crops and their warped copies, in which each cell's place is known without a label."""

import cv2
import numpy as np

from pairsight.core.sampling import Batch, BatchPlan, Part, Sampler, shuffled_rows
from pairsight.data import augment
from pairsight.data.store.dataset import Dataset
from pairsight.tasks.reid.models.correspondence.settings import FINE, DescriptorRun

CROP = 128
TURN, STRETCH = 15, 0.3
"""Between the two: in degrees, and as the log of a scale."""
BEND, SHIFT = 2.8, 12
"""In pixels."""
GREY = (110, 110, 110)


def _linear(rng: np.random.Generator, degrees: float, stretch: float, zoom: float) -> np.ndarray:
    """A body that turns away narrows more than it shortens."""
    angle = np.radians(rng.uniform(-degrees, degrees))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    shape = rng.uniform(-stretch, stretch, (2, 2)) * [[1, 0.6], [0.4, 0.6]]
    np.fill_diagonal(shape, np.exp(shape.diagonal()))
    return np.asarray(turn @ shape * np.exp(rng.uniform(-zoom, zoom)))


def _field(values: np.ndarray, side: int) -> np.ndarray:
    return np.asarray(
        cv2.resize(values.astype(np.float32), (side, side), None, 0, 0, cv2.INTER_CUBIC)
    )


def _another_day(crop: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Other blur, colour, light and grain."""
    side = len(crop)
    if rng.random() < 0.6:
        small = (round(side / rng.uniform(1, 2.6)),) * 2
        crop = cv2.resize(cv2.resize(crop, small, interpolation=cv2.INTER_AREA), (side, side))
    values = crop / np.float32(255)
    grey = values.mean(axis=2, keepdims=True)
    values = (grey + (values - grey) * rng.uniform(0, 1.2)).clip(0, 1) ** np.exp(rng.normal(0, 0.3))
    shade = _field(rng.normal(-0.15, 0.3, (4, 4)), side)[..., None] + rng.normal(0, 0.1, 3)
    values = values * np.exp(shade) * rng.uniform(0.4, 1.1) + rng.uniform(0, 0.15)
    values += rng.normal(0, rng.uniform(0, 0.02), (side, side, 1))
    return np.asarray((255 * values).clip(0, 255).astype(np.uint8))


class Warping(Sampler):
    """`data` has the `foreground` maps of its `warped_images`."""

    def __init__(self, settings: DescriptorRun, data: Dataset) -> None:
        self.data, self.seed, self.size = data, settings.seed, settings.image_size
        self.images, self.maps = data.arrays["warped_images"], data.arrays["foreground"]
        self.batch_size, self.side = settings.batch_size or 8, min(CROP, *self.size)
        self.batches_per_epoch = len(self.images) / self.batch_size
        self.turn = TURN if settings.upright else 180

    def plan(self, number: int, part: Part) -> BatchPlan:
        slots = part.of(self.batch_size)
        rows = shuffled_rows(self.seed, number, self.batch_size, len(self.images))[slots]
        return BatchPlan(self.images[rows], slots, rows=rows)

    def _centre(self, foreground: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        margin = self.side // 4
        chances = foreground[margin:-margin:4, margin:-margin:4].clip(0).astype(float) ** 2 + 1e-6
        place = rng.choice(chances.size, p=chances.ravel() / chances.sum())
        return np.array(np.unravel_index(place, chances.shape)[::-1]) * 4 + margin

    def example(self, image: np.ndarray, row: int, rng: np.random.Generator) -> Batch:
        image, side = augment.resize(image, self.size), self.side
        foreground = cv2.resize(self.maps[row], self.size[::-1])
        centre, pixels = self._centre(foreground, rng), np.indices((side, side)).T - side / 2
        first = _linear(rng, 10, 0.15, 0.15) * [rng.choice([-1, 1]), 1]
        views = [(first, centre)]
        views += [
            (first @ _linear(rng, self.turn, STRETCH, 0.12), centre + rng.uniform(-SHIFT, SHIFT, 2))
        ]
        crops, places = [], []
        for matrix, middle in views:
            bend = _field(rng.normal(0, BEND, (4, 4, 2)), side)
            source = (pixels @ matrix.T + middle + bend).astype(np.float32)
            crop = cv2.remap(image, source, None, cv2.INTER_LINEAR, borderValue=GREY)
            crops.append(_another_day(crop, rng))
            places.append(source[::FINE, ::FINE].copy())
        return {
            "images": crops[0],
            "warped": crops[1],
            "places": places[0].reshape(-1, 2),
            "warped_places": places[1].reshape(-1, 2),
            "foreground": cv2.remap(foreground, places[0], None, cv2.INTER_LINEAR).ravel(),
        }
