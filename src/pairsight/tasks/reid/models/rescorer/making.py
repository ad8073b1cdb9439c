"""From a finished run to its rescorer: encode each training image once, and train the matcher."""

import copy

import numpy as np

from pairsight.core.engine import Engine, TrainingResult
from pairsight.core.model import Model
from pairsight.data import augment
from pairsight.data.store.dataset import Dataset
from pairsight.tasks.reid.models.fitted.settings import FittedRun
from pairsight.tasks.reid.models.rescorer.settings import RescorerRun
from pairsight.tasks.reid.models.rescorer.stages import below_the_top
from pairsight.tasks.reid.models.trained.settings import TrainedRun

SEEN = (
    "The fit of {} has seen the validation images, so the matcher's weight may be too low and the "
    "threshold too high. Give that run `fit: {{holds_out: true}}`."
)


def _cached(model: Model[RescorerRun], data: Dataset) -> dict[str, np.ndarray]:
    """The training images' features, followed by those of their mirror images if they flip."""
    images = data.arrays["train_images"]

    def load(row: int) -> np.ndarray:
        pixels = data.images.load(images[row % len(images)])
        return augment.flip(pixels) if row >= len(images) else pixels

    rows = np.arange(len(images) * (1 + model.settings.augment.flip))
    return {f"frozen_{name}": v for name, v in model.collect("frozen", load, rows).items()}


def make_rescorer(
    engine: Engine, settings: RescorerRun, data: Dataset
) -> TrainingResult[RescorerRun]:
    base: Model[TrainedRun] = engine.miner()
    weights = {f"base/{name}": array for name, array in engine.weights(base).items()}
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
    encoder = engine.start(settings, data)
    engine.assign(encoder, weights)
    data.arrays = data.arrays | _cached(encoder, data)
    model = engine.train(settings, data, weights=weights)
    if isinstance(base.settings, FittedRun) and not base.settings.fit.holds_out:
        model.calibration["warnings"].append(SEEN.format(settings.mining_run()))
    return TrainingResult(model, learner=model)
