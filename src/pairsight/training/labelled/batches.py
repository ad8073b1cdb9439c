"""Images as the network takes them, and batches of them with their classes."""

import numpy as np

from pairsight.data import augment
from pairsight.data.dataset import Dataset
from pairsight.training.labelled.settings import LabelledRun
from pairsight.training.sampling import Batch, Part, Sampler, shuffled_rows, slot_rng
from pairsight.training.schedules import fit_batch_size


def framed_image(
    image: np.ndarray, settings: LabelledRun, rng: np.random.Generator | None = None
) -> np.ndarray:
    """The central window, or a random one if `rng` is given, at the network's size."""
    sides = np.array(image.shape[:2])
    # Rounded as tf.image.central_crop does, so that the window is exactly central.
    margins = ((sides - sides * settings.central_fraction) / 2).astype(int)
    top, left = margins if rng is None else rng.integers(2 * margins + 1)
    height, width = sides - 2 * margins
    return augment.resize(image[top : top + height, left : left + width], settings.image_size)


def training_image(
    image: np.ndarray, settings: LabelledRun, rng: np.random.Generator
) -> np.ndarray:
    image = framed_image(image, settings, rng if settings.augment.crop else None)
    if settings.augment.flip and rng.random() < 0.5:
        image = augment.flip(image)
    return augment.random_colour(image, rng) if settings.augment.colour else image


class LabelledSampler(Sampler):
    """Each training row once in an epoch, shuffled over the whole list."""

    def __init__(self, settings: LabelledRun, data: Dataset, usual_size: int) -> None:
        self.settings, self.data = settings, data
        self.images = data.arrays["train_images"]
        self.batch_size = fit_batch_size(settings, usual_size, len(self.images))
        self.batches_per_epoch = len(self.images) / self.batch_size

    def targets(self, rows: np.ndarray) -> Batch:
        labels = self.data.arrays.get("train_labels")
        return {} if labels is None else {"labels": labels[rows]}

    def batch(self, number: int, part: Part) -> Batch:
        seed, slots = self.settings.seed, part.of(self.batch_size)
        rows = shuffled_rows(seed, number, self.batch_size, len(self.images))[slots]
        images = [
            training_image(
                self.data.images.load(image), self.settings, slot_rng(seed, number, slot)
            )
            for image, slot in zip(self.images[rows].tolist(), slots.tolist(), strict=True)
        ]
        return {"images": np.stack(images)} | self.targets(rows)
