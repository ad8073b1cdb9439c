"""Training batches: augmented images with their label maps."""

import numpy as np

from pairsight.data.dataset import Dataset
from pairsight.errors import UserError
from pairsight.tasks.text.augment import augment
from pairsight.tasks.text.labels import label_maps
from pairsight.tasks.text.settings import TextRun
from pairsight.tasks.text.words import Split, rectangle_sides
from pairsight.training.sampling import Batch, Part, Sampler, shuffled_rows, slot_rng
from pairsight.training.schedules import fit_batch_size

USUAL_BATCH = 24


class TextSampler(Sampler):
    def __init__(self, settings: TextRun, data: Dataset) -> None:
        self.settings, self.data = settings, data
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

    def batch(self, number: int, part: Part) -> Batch:
        settings, split, examples = self.settings, self.split, []
        rows = shuffled_rows(settings.seed, number, self.batch_size, len(split.images))
        for slot in part.of(self.batch_size).tolist():
            rng, row = slot_rng(settings.seed, number, slot), rows[slot]
            image = self.data.images.load(split.images[row])
            image, words = augment(image, split.words[row], settings, rng)
            maps = label_maps(words, settings.image_size, settings.grid(settings.image_size))
            examples.append({"images": image} | maps)
        return {key: np.stack([example[key] for example in examples]) for key in examples[0]}
