"""Training batches: augmented images with their label maps."""

import numpy as np

from pairsight.core.budget import fit_batch_size
from pairsight.core.sampling import Batch, BatchPlan, Part, Sampler, shuffled_rows
from pairsight.data.store.dataset import Dataset
from pairsight.errors import UserError
from pairsight.tasks.text.augment import augment
from pairsight.tasks.text.labels import label_maps
from pairsight.tasks.text.settings import TextRun
from pairsight.tasks.text.words import Split, Words, rectangle_sides

USUAL_BATCH = 24


class TextSampler(Sampler):
    def __init__(self, settings: TextRun, data: Dataset) -> None:
        self.settings, self.data, self.seed = settings, data, settings.seed
        self.split = Split.from_arrays(data.arrays, "train")
        self.batch_size = fit_batch_size(settings, USUAL_BATCH, len(self.split.images))
        self.batches_per_epoch = len(self.split.images) / self.batch_size
        if not settings.train_on_ignored:
            self._check_words()

    def _check_words(self) -> None:
        """Refuse a run in which every word would be ignored, as it would learn only background."""
        source, settings = self.data.manifest["sources"]["train"], self.settings
        if not len(self.split.counted()):
            raise UserError(f"{source} has no word other than ###. Check its ground truth.")
        for image, words in zip(self.split.images, self.split.words, strict=True):
            height, width = self.data.sizes[image]
            whole = max(settings.image_size[0] / height, settings.image_size[1] / width)
            sides = rectangle_sides(words.corners[~words.ignored])[:, 0]
            if (sides * whole / np.sqrt(settings.crop_area[0]) >= settings.min_word_side).any():
                return
        raise UserError(
            f"{source}: at this `image_size` every word is under {settings.min_word_side:g} pixels "
            "high, and so is ignored. Enlarge `image_size`, or lower `min_word_side`."
        )

    def plan(self, number: int, part: Part) -> BatchPlan:
        slots = part.of(self.batch_size)
        rows = shuffled_rows(self.seed, number, self.batch_size, len(self.split.images))[slots]
        return BatchPlan(self.split.images[rows], slots, rows=rows)

    def example(self, image: np.ndarray, row: int, rng: np.random.Generator) -> Batch:
        size, words = self.settings.image_size, self.split.words[row]
        if image.shape[:2] != tuple(original := self.data.sizes[self.split.images[row]]):
            words = Words(words.corners * (image.shape[:2] / original)[::-1], words.ignored)
        image, words = augment(image, words, self.settings, rng)
        return {"images": image} | label_maps(words, size, self.settings.grid(size))
