"""A cheap look at a few photos, with cells that have learnt nothing: do patterns repeat here?"""

import logging
from functools import cached_property

import numpy as np

from pairsight.core.engine import Engine
from pairsight.core.runner import DirectRunner
from pairsight.data.store.dataset import Dataset
from pairsight.tasks.reid.models.correspondence import foreground, judging
from pairsight.tasks.reid.models.correspondence.settings import DescriptorRun, size_for_cells
from pairsight.tasks.reid.models.fitted.sample import Fold, pooled_members
from pairsight.tasks.reid.models.fitted.solve import unit
from pairsight.tasks.reid.retrieval.cells import Features

IMAGES, PIXELS, WIDTH = 72, 256 * 384, 64
LEAD, FEWER_ERRORS = 0.1, 0.3
"""Either will do. Matching gains a little on any subject, but not as much as a fit does."""
TURNED_IMAGES, UPRIGHT = 24, 0.55
"""If subjects lie at any angle, a quarter of the pairs match best as they are."""

log = logging.getLogger(__name__)


class Probe:
    def __init__(self, engine: Engine, run: DescriptorRun, data: Dataset) -> None:
        pixels = min(PIXELS, run.image_size[0] * run.image_size[1])
        size = size_for_cells(np.array([run.image_size]), pixels)
        self.model = engine.start(run.model_copy(update={"image_size": size}))
        if isinstance(self.model.runner, DirectRunner):  # Nothing of a probe is kept.
            self.model.runner.int8 = frozenset([run.backbone])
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
        """Whether matching the cells clearly beats averaging them."""
        matched = self.fold.precisions_by(self._strengths)[:, 0].mean()
        pooled = self.fold.precisions(self.pooled)[:, 0].mean()
        log.info(
            "On %d photos, matching untrained cells gives mAP %.1f, and averaging them %.1f.",
            *(len(self.pooled), 100 * matched, 100 * pooled),
        )
        return bool(matched - pooled > min(LEAD * pooled, FEWER_ERRORS * (1 - pooled)))

    def _turned(self, rows: np.ndarray, quarters: int) -> Features:
        def load(image: int) -> np.ndarray:
            return np.rot90(self.load(image), quarters).copy()

        raw = self.model.collect("untrained", load, self.fold.members.images[rows])
        return judging.whitened(raw, *self._whitening)

    def upright(self) -> bool:
        """Whether photos match their individuals better as they are than after quarter turns."""
        rows = np.flatnonzero(self.fold.asked)[:TURNED_IMAGES]
        turned = [self.judge.strengths(self._turned(rows, n), self.features) for n in (1, 2, 3)]
        every = np.array([self._strengths[rows], *turned])
        true = every[:, self.fold.matches[rows]]
        # A pair that hardly matches at any turn has its best one by chance.
        strong = true[:, true.max(axis=0) >= np.quantile(true.max(axis=0), 2 / 3)]
        share = np.mean(strong.argmax(axis=0) == 0)
        log.info("%.0f%% of the clearest true pairs match best without a turn.", 100 * share)
        return bool(share > UPRIGHT)
