"""From a finished run to its rescorer: encode each training image once, and train the matcher."""

import copy

import numpy as np

from pairsight.core.engine import Engine, TrainingResult
from pairsight.core.model import Model
from pairsight.core.seen import Seen
from pairsight.data import augment
from pairsight.data.store.dataset import Dataset
from pairsight.tasks.reid.data.identities import Members
from pairsight.tasks.reid.models.rescorer.settings import RescorerRun
from pairsight.tasks.reid.models.rescorer.stages import below_the_top
from pairsight.tasks.reid.models.trained.settings import TrainedRun


def _with_unseen_validation(data: Dataset, seen: Seen | None) -> dict[str, np.ndarray]:
    """Arrays by which validation takes its cosines from a fit of the base that has not seen it."""
    if seen is None or "validation_fold" not in seen.arrays:
        return {}
    rows = seen.rows(data.facts["signatures"])
    vectors = seen.arrays["by_fold"][seen.arrays["validation_fold"]].astype(np.float32)
    usable, pairs = (rows >= 0) & (rows < len(vectors)), data.arrays["val_pairs"]
    members = Members.from_arrays(data.arrays, "val")
    members, pairs = members.where(usable[members.images]), pairs[usable[pairs[:, :2]].all(axis=1)]
    if len(members.groups) < 2 or len({*pairs[:, 2].tolist()}) < 2:
        return {}
    embeddings = vectors[np.where(usable, rows, 0)]
    return members.to_arrays("val") | {"val_pairs": pairs, "unseen_embeddings": embeddings}


def _cached(model: Model[RescorerRun], data: Dataset) -> dict[str, np.ndarray]:
    """The training images' features, followed by those of their mirror images if they flip."""
    images = data.arrays["train_images"]

    def load(row: int) -> np.ndarray:
        pixels = data.images.load(images[row % len(images)])
        return augment.flip(pixels) if row >= len(images) else pixels

    rows = np.arange(len(images) * (1 + model.settings.augment.flips()))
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
        "base": base.settings.model_dump(mode="json", exclude={"local"}),
        "base_identities": base.meta["identities"],
    }
    encoder = engine.start(settings, data)
    # Of a base that also matches cells, it takes the embedding alone.
    weights = {name: weights[name] for name in weights.keys() & engine.weights(encoder)}
    engine.assign(encoder, weights)
    data.arrays = data.arrays | _cached(encoder, data) | _with_unseen_validation(data, base.seen)
    model = engine.train(settings, data, weights=weights)
    learnt = np.isin(np.arange(len(data.sizes)), data.arrays["train_images"])
    if base.seen:
        learnt |= base.seen.rows(data.facts["signatures"]) >= 0
    model.seen = Seen.of(data, np.flatnonzero(learnt))
    return TrainingResult(model, learner=model)
