"""Batches of images with their classes."""

import numpy as np

from pairsight.core.budget import fit_batch_size
from pairsight.core.preprocessing import Preprocessing
from pairsight.core.sampling import Batch, BatchPlan, Part, Sampler, shuffled_rows
from pairsight.data import augment
from pairsight.data.store.dataset import Dataset
from pairsight.tasks.labelled.settings import LabelledRun


def training_image(
    image: np.ndarray, settings: LabelledRun, rng: np.random.Generator
) -> np.ndarray:
    options = settings.augment
    image = Preprocessing(*settings.framing())(image, rng if options.crop else None)
    if options.flip and rng.random() < 0.5:
        image = augment.flip(image)
    return augment.random_colour(image, rng) if options.colour else image


class LabelledSampler(Sampler):
    """Each training row once in an epoch, shuffled over the whole list."""

    def __init__(self, settings: LabelledRun, data: Dataset, usual_size: int) -> None:
        self.settings, self.data, self.seed = settings, data, settings.seed
        self.images = data.arrays["train_images"]
        self.batch_size = fit_batch_size(settings, usual_size, len(self.images))
        self.batches_per_epoch = len(self.images) / self.batch_size

    def targets(self, rows: np.ndarray) -> Batch:
        labels = self.data.arrays.get("train_labels")
        return {} if labels is None else {"labels": labels[rows]}

    def plan(self, number: int, part: Part) -> BatchPlan:
        slots = part.of(self.batch_size)
        rows = shuffled_rows(self.seed, number, self.batch_size, len(self.images))[slots]
        return BatchPlan(self.images[rows], slots, self.targets(rows))

    def example(self, image: np.ndarray, row: int, rng: np.random.Generator) -> Batch:
        return {"images": training_image(image, self.settings, rng)}
