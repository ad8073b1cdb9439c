"""The best candidate so far, the ways to vary it, and the record of all that were tried."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from pairsight.evaluation import bootstrap
from pairsight.files import Json
from pairsight.tasks.reid.models.fitted.candidates import Candidate, Score, Source, Stages, score
from pairsight.tasks.reid.models.fitted.layouts import layouts_of
from pairsight.tasks.reid.models.fitted.sample import Fold, Sample
from pairsight.tasks.reid.models.fitted.settings import FitSettings

SHRINKAGES, FIRST_SHRINKAGE = (0.1, 0.3, 0.5, 0.7, 0.85), 0.5
WORTH = 0.005
"""The gain for which a dearer model is kept."""

log = logging.getLogger(__name__)


def _noise(gains: np.ndarray, fold: Fold) -> float:
    """The standard error of their mean."""
    return float(bootstrap.mean_draws(gains, fold.members.identities[fold.asked]).std())


class Selection:
    best: Score

    def __init__(self, sample: Sample, fit: FitSettings) -> None:
        self.sample, self.fit, self.trials = sample, fit, list[Json]()
        self._since, self._tried = time.perf_counter(), set[str]()

    def start(self, sources: list[Source]) -> None:
        fit, stages = self.fit, {source: source.stages for source in sources}
        shrinkage = fit.shrinkage or FIRST_SHRINKAGE
        first = Candidate(stages, layouts_of(fit)[0], bool(fit.colours), shrinkage, fit.width)
        self._keep(self._score(first, self.sample.folds))

    def _keep(self, result: Score) -> None:
        self.best, self.trials[-1]["kept"] = result, True

    def _score(self, candidate: Candidate, folds: list[Fold]) -> Score:
        """Its cost is all the time since the last one, and so holds any encoding or training."""
        self._tried.add(candidate.describe())
        result, before = score(candidate, self.sample, folds), self._since
        self._since = time.perf_counter()
        mean_ap, rank1 = result.queries.mean(axis=0).tolist()
        name, judges = result.candidate.describe(), self.sample.describe(folds)
        self.trials.append(
            {"candidate": name, "on": judges, "mAP": mean_ap, "rank1": rank1}
            | {"seconds": round(self._since - before, 1), "kept": False}
        )
        log.info("Rank-1 %.1f, mAP %.1f on %s: %s", 100 * rank1, 100 * mean_ap, judges, name)
        return result

    def try_change(self, margin: float = 0, **changes: Any) -> bool:
        """Try the best candidate with these changes, and keep them if they gain over `margin`."""
        candidate = replace(self.best.candidate, width=self.fit.width, keeps=0, **changes)
        if candidate.describe() in self._tried:
            return False
        result = self._score(candidate, self.sample.folds)
        if won := result.value > self.best.value + margin:
            self._keep(result)
        return won

    def try_on_fold(self, fold: Fold, enter: Callable[[], Stages]) -> bool:
        """Keep the stages that `enter` makes, if they gain more than the noise of one fold."""
        before = self._score(self.best.candidate, [fold])
        after = self._score(replace(self.best.candidate, stages=enter()), [fold])
        gains = (after.queries - before.queries).mean(axis=1)
        if won := bool(np.mean(gains) > max(WORTH, _noise(gains, fold))):
            self._keep(after)
        return won

    def try_layouts(self) -> None:
        for layout in layouts_of(self.fit):
            self.try_change(layout=layout)

    def try_shrinkages(self) -> None:
        """Up, or else down, for as long as that gains."""
        start = self.best.candidate.shrinkage
        more, less = [s for s in SHRINKAGES if s > start], [s for s in SHRINKAGES if s < start]
        for values in () if self.fit.shrinkage else (more, less[::-1]):
            for shrinkage in values:
                if not self.try_change(shrinkage=shrinkage):
                    break
            if self.best.candidate.shrinkage != start:
                break

    def try_fewer_stages(self, source: Source) -> None:
        """Drop the deepest stage, and then the shallowest, for as long as that gains."""
        for kept in slice(None, -1), slice(1, None):
            while len(stages := self.best.candidate.stages.get(source, ())) > 1:
                fewer = self.best.candidate.stages | {source: stages[kept]}
                if not self.try_change(WORTH / 2, stages=fewer):
                    break
