"""A cheap look at a few photos, with cells that have learnt nothing: do patterns repeat here?"""

import logging
from functools import cached_property

import numpy as np

from pairsight.backbones.sizes import fitting_size
from pairsight.core.engine import Engine
from pairsight.data.store.dataset import Dataset
from pairsight.tasks.reid.models.correspondence import foreground, judging
from pairsight.tasks.reid.models.correspondence.settings import LEAST_SIDE, DescriptorRun
from pairsight.tasks.reid.models.fitted.sample import Fold, pooled_members
from pairsight.tasks.reid.models.fitted.solve import unit
from pairsight.tasks.reid.retrieval.cells import Features

IMAGES, PIXELS, WIDTH = 72, 256 * 384, 64
TURNED_IMAGES, LEAST_TURNED = 24, 0.1

log = logging.getLogger(__name__)


class Probe:
    def __init__(self, engine: Engine, run: DescriptorRun, data: Dataset) -> None:
        pixels = min(PIXELS, run.image_size[0] * run.image_size[1])
        height, width = (
            max(n, LEAST_SIDE) for n in fitting_size(np.array([run.image_size]), pixels)
        )
        self.model = engine.start(run.model_copy(update={"image_size": (height, width)}))
        pool, self.load = pooled_members(data), data.images.load
        members = pool.where(judging.across_many_visits(pool, IMAGES))
        self.fold = Fold(members, np.ones(len(members), bool))
        maps = self.model.collect("coarse", self.load, members.images)["maps"]
        engine.assign(self.model, {"local/foreground": foreground.solve(maps)})
        raw = self.model.collect("untrained", self.load, members.images)
        pooled = [
            own.reshape(len(own), -1, own.shape[-1]).mean(axis=1) for own in (maps, raw["cells"])
        ]
        self.pooled = np.hstack([unit(own - own.mean(axis=0)) for own in pooled])
        self._whitening = judging.whitening(raw["cells"], WIDTH), pooled[1].mean(axis=0)
        self.features = judging.whitened(raw, *self._whitening)
        self.judge = judging.Judge.of(self.features, members.identities, True)

    @cached_property
    def _strengths(self) -> np.ndarray:
        return self.judge.strengths(self.features, self.features)

    def promising(self) -> bool:
        """Whether matching the cells beats averaging them."""
        matched = self.fold.precisions_by(self._strengths)[:, 0].mean()
        pooled = self.fold.precisions(self.pooled)[:, 0].mean()
        log.info(
            "On %d photos, matching untrained cells gives mAP %.1f, and averaging them %.1f.",
            *(len(self.pooled), 100 * matched, 100 * pooled),
        )
        return bool(matched > pooled)

    def _turned(self, rows: np.ndarray, quarters: int) -> Features:
        def load(image: int) -> np.ndarray:
            return np.rot90(self.load(image), quarters).copy()

        raw = self.model.collect("untrained", load, self.fold.members.images[rows])
        return judging.whitened(raw, *self._whitening)

    def upright(self) -> bool:
        """False if a photo often matches its individual best after a quarter or a half turn."""
        rows = np.flatnonzero(self.fold.asked)[:TURNED_IMAGES]
        turned = [self.judge.strengths(self._turned(rows, n), self.features) for n in (1, 2, 3)]
        every = np.array([self._strengths[rows], *turned])
        usual = judging.usual_strength([self._strengths], [self.fold.members.identities])
        true = every[:, self.fold.matches[rows]]
        strong = true.max(axis=0) > usual
        others = strong & (true.argmax(axis=0) > 0)
        return bool(others.sum() <= max(strong.sum() / 2, LEAST_TURNED * len(strong)))
