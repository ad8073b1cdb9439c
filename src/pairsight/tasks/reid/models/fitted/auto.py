"""`fitted` and `auto`: candidates from cheap to dear, of which the best is finished."""

import logging
from dataclasses import dataclass, replace

import numpy as np
import yaml

from pairsight.core.engine import Engine, TrainingResult
from pairsight.data.store.dataset import Dataset
from pairsight.errors import UserError
from pairsight.files import Json
from pairsight.tasks.reid.models.fitted.candidates import Score, Source, Stages
from pairsight.tasks.reid.models.fitted.final import finish
from pairsight.tasks.reid.models.fitted.pinning import pinned
from pairsight.tasks.reid.models.fitted.recipe import finetuning
from pairsight.tasks.reid.models.fitted.sample import Fold, Sample
from pairsight.tasks.reid.models.fitted.selection import WORTH, Selection
from pairsight.tasks.reid.models.fitted.settings import FittedRun
from pairsight.tasks.reid.models.fitted.sources import (
    Encoder,
    holding_out,
    probes,
    trainable,
    with_fit,
)
from pairsight.tasks.reid.models.trained.samplers import make_sampler

BATCH = 32
SEARCH_SECONDS, STEP_PASSES = 0.005, 10
"""For each image of the sample and backbone; and an image's training, in frozen passes."""
TRANSFERS = 0.03
"""Where further backbones add less mAP than this, the images are foreign to them."""
SOLVED = 0.9
"""At this mAP, `quick` has no reason to train."""
LEAST_TO_TRAIN, ENOUGH_IDENTITIES = 4, 30
"""With fewer in the validation split, a trained backbone is judged on a fold."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Effort:
    scales: tuple[int, ...]
    """Multiples of the pixels, each tried if the one before won."""
    mirror: bool
    steps: int
    finetunes: bool
    """Whether it always trains, and with the recipe of `finetuned`."""


EFFORTS = {
    "quick": Effort((), False, 300, False),
    "standard": Effort((2,), True, 600, True),
    "thorough": Effort((2, 4), True, 3000, True),
}


def _minutes(seconds: float) -> str:
    return f"{seconds / 60:.0f} min" if seconds >= 90 else f"{seconds:.0f} s"


class _Search:
    further_seconds = 0.0
    """Of work that follows the fit, for the estimate."""

    def __init__(self, engine: Engine, settings: FittedRun, data: Dataset) -> None:
        self.engine, self.settings, self.fit, self.data = engine, settings, settings.fit, data
        self.sample, self.probes = Sample(data, settings.seed), probes(settings, data)
        self.encoder = Encoder(engine, data, self.sample)
        self.selection = Selection(self.sample, self.fit)
        self.effort = EFFORTS[settings.effort] if settings.effort else None

    @property
    def stages(self) -> Stages:
        return self.selection.best.candidate.stages

    def estimate(self) -> None:
        each = [self.encoder.seconds_per_image(run) for run in self.probes]
        sample, images = len(self.sample.members), len(self.data.sizes)
        seconds = sum(each) * images + sample * SEARCH_SECONDS * len(each) + self.further_seconds
        if self.effort and self.effort.finetunes:
            seconds += sum(each) * sample * (self.effort.scales[0] + self.effort.mirror)
            seconds += self.effort.steps * BATCH * STEP_PASSES * min(each)
        log.info("Estimated time for %s images: about %s.", f"{images:,}", _minutes(seconds))

    def tune(self) -> None:
        self.selection.try_layouts()
        if self.fit.colours is None:
            self.selection.try_change(colours=True)
        self.selection.try_shrinkages()
        given = {view.name: view.stages for view in self.settings.views()}
        for source in list(self.stages):
            if not given[source.settings.backbone]:
                self.selection.try_fewer_stages(source)

    def as_given(self) -> None:
        first, *others = self.probes
        if self.settings.gradient_run():
            sources = [self.encoder.trained(first, self.data)]
            # The backbone has seen the other identities, whose scores would mislead.
            if self.sample.unseen_identities > 1:
                self.sample.folds = [Fold(self.sample.members, self.sample.validation)]
        else:
            self.estimate()
            sources = [self.encoder.frozen(first)]
        self.selection.start([*sources, *map(self.encoder.frozen, others)])
        self.tune()

    def try_backbones(self) -> float:
        """Returns what the later ones add to the first."""
        first, *others = self.probes
        self.selection.start([self.encoder.frozen(first)])
        self.selection.try_layouts()
        if self.fit.colours is None:
            self.selection.try_change(colours=True)
        alone = self.selection.best.mean_ap
        for source in map(self.encoder.frozen, others):
            self.selection.try_change(WORTH, stages=self.stages | {source: source.stages})
            self.selection.try_change(WORTH, stages={source: source.stages})
        return self.selection.best.mean_ap - alone

    def try_pixels(self, effort: Effort) -> None:
        for scale in effort.scales:
            larger = {run.backbone: run for run in probes(self.settings, self.data, scale)}
            stages = {
                self.encoder.frozen(larger[source.settings.backbone]): kept
                for source, kept in self.stages.items()
            }
            if not self.selection.try_change(WORTH, stages=stages):
                break
        if effort.mirror and not self.fit.mirror and not self.data.meta.get("flanks"):
            stages = {self.encoder.mirrored(source): kept for source, kept in self.stages.items()}
            self.selection.try_change(WORTH, stages=stages)

    def _length(self, steps: int) -> Json:
        """The effort's own length, unless the run gives one."""
        given, roomy = self.settings, self.data.meta["identities"] * 2 >= BATCH
        length: Json = {"steps": None if given.epochs else given.steps or steps}
        length |= {"epochs": given.epochs, "batch_size": given.batch_size or roomy * BATCH or None}
        if given.validate_every is None and length["steps"]:
            # Two validations show whether it was still rising.
            length["validate_every"] = -(-4 * length["steps"] // 5)
        return length

    def try_training(self, effort: Effort) -> None:
        """A backbone trains without the identities that judge it, and with them if it wins."""
        sample, frozen, fit = self.sample, self.stages, next(iter(self.stages)).fit
        start = trainable([source.settings for source in frozen]) or trainable(self.probes)
        if start is None:
            return
        run = with_fit(start, input_size=fit.input_size, mirror=fit.mirror)
        run = run.model_copy(update=self._length(effort.steps) | {"gives_up": False})
        run = finetuning(run, self.settings) if effort.finetunes else run
        enough = sample.unseen_identities >= ENOUGH_IDENTITIES
        fold = Fold(sample.members, sample.validation) if enough else sample.folds[0]
        data = self.data if enough else holding_out(self.data, fold, sample)
        if data.meta["identities"] < LEAST_TO_TRAIN:
            log.warning("No training is tried: too few identities are left to train on.")
            return
        try:
            make_sampler(run, data)
        except UserError as error:
            log.warning("No training is tried. %s", error)
            return

        def with_trained(source: Source) -> Stages:
            others = {s: kept for s, kept in frozen.items() if s.settings.backbone != run.backbone}
            return {source: source.stages} | others

        def trial() -> Stages:
            return with_trained(self.encoder.trained(run, data, "" if enough else "trial"))

        if self.selection.try_on_fold(fold, trial) and not enough:
            stages, best = with_trained(self.encoder.trained(run, self.data)), self.selection.best
            self.selection.best = replace(best, candidate=replace(best.candidate, stages=stages))

    def automatic(self, effort: Effort, may_train: bool) -> None:
        self.estimate()
        added = self.try_backbones()
        self.tune()
        self.try_pixels(effort)
        foreign = added < TRANSFERS and self.selection.best.mean_ap < SOLVED
        if (foreign and may_train) or effort.finetunes or self.settings.steps != 0:
            self.try_training(effort)


def search_and_fit(
    engine: Engine, settings: FittedRun, data: Dataset, further_seconds: float = 0
) -> tuple[TrainingResult[FittedRun], Score]:
    """Also the winner's held-out scores. If more work follows, `quick` never trains."""
    search = _Search(engine, settings, data)
    search.further_seconds = further_seconds
    if search.effort:
        search.automatic(search.effort, may_train=not further_seconds)
    else:
        search.as_given()
    search.encoder.close()
    best = search.selection.best
    model = finish(engine, best, search.sample, data)
    config = pinned(model.settings)
    text = yaml.safe_dump(config, sort_keys=False, default_flow_style=None, allow_unicode=True)
    log.info("The winner, as a run that skips the search:\n%s", text.rstrip())
    facts: Json = {"trials": search.selection.trials, "pinned": config}
    learner = next(filter(None, (source.learner for source in best.candidate.stages)), None)
    return TrainingResult(model, learner, facts), best


def fill_cache(engine: Engine, settings: FittedRun, data: Dataset, images: np.ndarray) -> None:
    """Encode these images as the search will."""
    search = _Search(engine, settings, data)
    for probe in search.probes:
        search.encoder.fill_cache(probe, images)
