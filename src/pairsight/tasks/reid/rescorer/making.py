"""From a finished run to its rescorer: encode each training image once, and train the matcher."""

import copy

import numpy as np

from pairsight.core.model import Model
from pairsight.core.workshop import Product, Workshop
from pairsight.data import augment
from pairsight.data.store.dataset import Dataset
from pairsight.tasks.reid.rescorer.stages import below_the_top
from pairsight.tasks.reid.scoring import encode
from pairsight.tasks.reid.settings import ReidRun

SEEN = (
    "The fit of {} has seen the validation images, so the matcher's weight may be too low and the "
    "threshold too high. Give that run `fit: {{holds_out: true}}`."
)


def _cached(model: Model[ReidRun], data: Dataset) -> dict[str, np.ndarray]:
    """The training images' features, followed by those of their mirror images if they flip."""
    images = data.arrays["train_images"]

    def load(row: int) -> np.ndarray:
        pixels = data.images.load(images[row % len(images)])
        return augment.flip(pixels) if row >= len(images) else pixels

    rows = np.arange(len(images) * (1 + model.settings.augment.flip))
    return {f"frozen_{name}": v for name, v in encode(model, load, rows, "frozen").items()}


def make_rescorer(workshop: Workshop, settings: ReidRun, data: Dataset) -> Product[ReidRun]:
    base: Model[ReidRun] = workshop.miner()
    weights = {f"base/{name}": array for name, array in workshop.weights(base).items()}
    assert settings.base
    own = {
        "backbone": base.settings.backbone,
        "image_size": base.settings.framing()[0],
        "base": below_the_top(settings.base, base.settings),
    }
    settings, data = settings.model_copy(update=own), copy.copy(data)
    data.meta = data.meta | {
        "base": base.settings.model_dump(mode="json"),
        "base_identities": base.meta["identities"],
    }
    encoder = workshop.start(settings, data)
    workshop.assign(encoder, weights)
    data.arrays = data.arrays | _cached(encoder, data)
    model = workshop.train(settings, data, weights=weights)
    if base.settings.fit and not base.settings.fit.holds_out:
        model.calibration["warnings"].append(SEEN.format(settings.mining_run()))
    return Product(model, learner=model)
