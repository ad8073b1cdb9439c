"""From a finished run to its rescorer: encode each training image once, and train the matcher."""

import copy
from typing import NamedTuple

import numpy as np

from pairsight.core.engine import Engine, TrainingResult
from pairsight.core.model import Model
from pairsight.core.photos import photos_of
from pairsight.core.runner import Arrays
from pairsight.core.seen import Seen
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


class _Encoded(NamedTuple):
    base: Model[TrainedRun]
    settings: RescorerRun
    data: Dataset
    weights: Arrays


def _encoded(engine: Engine, settings: RescorerRun, data: Dataset) -> _Encoded:
    """The jobs that mine and train both come here, and the second finds the features cached."""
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
    frozen = encoder.collect("frozen", photos_of(data), data.arrays["train_images"])
    data.arrays = data.arrays | {f"frozen_{name}": values for name, values in frozen.items()}
    return _Encoded(base, settings, data, weights)


def embeddings(engine: Engine, settings: RescorerRun, data: Dataset) -> np.ndarray:
    """The base's, of the training images."""
    return np.array(_encoded(engine, settings, data).data.arrays["frozen_embedding"][:, 0])


def make_rescorer(
    engine: Engine, settings: RescorerRun, data: Dataset
) -> TrainingResult[RescorerRun]:
    base, settings, data, weights = _encoded(engine, settings, data)
    data.arrays |= _with_unseen_validation(data, base.seen)
    model = engine.train(settings, data, weights=weights)
    learnt = np.isin(np.arange(len(data.sizes)), data.arrays["train_images"])
    if base.seen:
        learnt |= base.seen.rows(data.facts["signatures"]) >= 0
    model.seen = Seen.of(data, np.flatnonzero(learnt))
    return TrainingResult(model, learner=model)
