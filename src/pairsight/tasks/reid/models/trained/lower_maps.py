"""Running a backbone's frozen layers once for each image, and training from their maps."""

import copy
import logging
import shutil
import tempfile

import numpy as np

from pairsight.core.budget import budget
from pairsight.core.engine import Engine
from pairsight.core.model import Model
from pairsight.core.sampling import Part
from pairsight.data import augment
from pairsight.data.store.dataset import Dataset
from pairsight.tasks.reid.encoding import SPLITS
from pairsight.tasks.reid.models.trained.samplers import make_sampler
from pairsight.tasks.reid.models.trained.settings import TrainedRun

MOST_BYTES = 8 << 30

log = logging.getLogger(__name__)


def _saves_work(settings: TrainedRun, data: Dataset, count: int) -> bool:
    sampler = make_sampler(settings, data)
    steps = budget(settings, sampler.batch_size, sampler.batches_per_epoch).steps
    return steps * settings.accumulate * len(sampler.plan(0, Part()).images) > count


def with_lower_maps(engine: Engine, settings: TrainedRun, data: Dataset) -> Dataset:
    """`data`, with the maps of its training and validation images if they are worth keeping.

    The rows of `lower_maps` are those of `lower_images`, and then of `lower_mirrored`.
    """
    if not settings.may_keep_maps():
        return data
    arrays, pairs = data.arrays, data.arrays.get("train_pairs", np.empty((0, 2), int))
    training = np.union1d(arrays["train_images"], pairs[:, :2])
    images = np.union1d(training, np.union1d(arrays["val_images"], arrays["val_pairs"][:, :2]))
    mirrored = training if settings.augment.flips() else training[:0]
    ids = np.concatenate([images, mirrored])
    if not _saves_work(settings, data, len(training) + len(mirrored)):
        return data
    model: Model[TrainedRun] = engine.start(settings, data)
    if SPLITS not in model.runner.traits:
        return data

    def load(row: int) -> np.ndarray:
        pixels = data.images.load(ids[row])
        return augment.flip(pixels) if row >= len(images) else pixels

    size = len(ids) * model.collect("lower", load, [0])["maps"].nbytes
    # Nodes differ in their free space, and must all take the same way.
    free = shutil.disk_usage(tempfile.gettempdir()).free if settings.nodes == 1 else 0
    if size > min(MOST_BYTES, free / 2):
        log.info("The frozen layers run in every step: their maps would take %.1f GB.", size / 1e9)
        return data
    log.info("The frozen layers run once, for %s images (%.1f GB).", f"{len(ids):,}", size / 1e9)
    maps = model.collect("lower", load, np.arange(len(ids)))["maps"]
    data = copy.copy(data)
    data.arrays = arrays | {"lower_maps": maps, "lower_images": images, "lower_mirrored": mirrored}
    return data
