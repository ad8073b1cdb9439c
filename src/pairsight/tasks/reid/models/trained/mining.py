"""The second round: a trained model picks the negatives of the next run."""

import numpy as np
import pandas as pd

from pairsight.core.model import Model
from pairsight.core.photos import photos_of
from pairsight.data.store.dataset import Dataset
from pairsight.tasks.reid.data.identities import Members, as_pairs, strangers
from pairsight.tasks.reid.encoding import Encoded
from pairsight.tasks.reid.models.trained import lookalikes
from pairsight.tasks.reid.models.trained.samplers import listed_pairs
from pairsight.tasks.reid.settings import ReidRun


def mine(
    model: Model[ReidRun], settings: ReidRun, data: Dataset
) -> tuple[dict[str, np.ndarray], pd.DataFrame]:
    """The listed positives, and for each image its hardest and a few random negatives."""
    options, rng = settings.hard_negatives, np.random.default_rng(settings.seed)
    if options is None:
        found = model.collect("embed", photos_of(data), data.arrays["train_images"])
        return lookalikes.mine(np.asarray(found["embedding"]), data)
    members, listed = Members.from_arrays(data.arrays, "train"), listed_pairs(settings, data)
    positives = listed[listed[:, 2] == 1]
    # The recipe's P: an image has P + P/3 positives.
    per_image = max(1, round(0.77 * len(positives) / len(members)))
    hardest = options.hardest or 2 * per_image
    random = per_image // 2 if options.random is None else options.random

    anchors = np.repeat(np.arange(len(members))[:, None], options.candidates, axis=1)
    candidates = np.sort(strangers(members, anchors, rng), axis=1)
    fresh = np.diff(candidates, axis=1, prepend=-1) != 0
    scores = np.full(candidates.shape, -np.inf, np.float32)
    encoded = Encoded(model, photos_of(data), members.images)
    scores[fresh] = encoded.scores(
        members.images[anchors[fresh]], members.images[candidates[fresh]]
    )

    ranks = np.argsort(np.argsort(-scores, axis=1, kind="stable"), axis=1)
    lots = np.where((ranks >= hardest) & fresh, rng.random(ranks.shape), np.inf)
    lucky = np.argsort(np.argsort(lots, axis=1), axis=1) < random
    chosen = fresh & ((ranks < hardest) | lucky)
    pairs = np.concatenate([positives, as_pairs(members, anchors[chosen], candidates[chosen], 0)])
    names = {"image_a": data.names[pairs[:, 0]], "image_b": data.names[pairs[:, 1]]}
    return {"train_pairs": pairs}, pd.DataFrame(names | {"label": pairs[:, 2]})
