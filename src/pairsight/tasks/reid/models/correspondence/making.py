"""From a fitted model to one that matches patterns too: learn the cells, and weigh both scores."""

import copy
import logging
import time
from dataclasses import dataclass

import numpy as np

from pairsight.backbones.catalog import get_backbone
from pairsight.backbones.sizes import Size
from pairsight.core.engine import Engine, TrainingResult
from pairsight.core.model import Model
from pairsight.core.settings import JobSettings
from pairsight.data.store.dataset import Dataset
from pairsight.files import Json
from pairsight.tasks.reid import validation
from pairsight.tasks.reid.data.facts import is_dated
from pairsight.tasks.reid.data.identities import held_out_pairs
from pairsight.tasks.reid.evaluation import verification
from pairsight.tasks.reid.models.correspondence import foreground, judging
from pairsight.tasks.reid.models.correspondence.probe import Probe
from pairsight.tasks.reid.models.correspondence.settings import (
    FINE,
    WIDTH,
    CorrespondenceRun,
    DescriptorRun,
    LocalSettings,
    has_cells,
    size_for_cells,
)
from pairsight.tasks.reid.models.fitted.auto import fill_cache, search_and_fit
from pairsight.tasks.reid.models.fitted.candidates import Score
from pairsight.tasks.reid.models.fitted.pinning import pinned
from pairsight.tasks.reid.models.fitted.sample import Fold
from pairsight.tasks.reid.models.fitted.selection import WORTH
from pairsight.tasks.reid.models.fitted.settings import FittedRun
from pairsight.tasks.reid.models.fitted.solve import unit
from pairsight.tasks.reid.models.fitted.sources import with_fit
from pairsight.tasks.reid.retrieval import cell_index, cells, reference

PIXELS, LEAST_PIXELS = 384 * 576, 160 * 160
"""`auto` looks for no pattern in photos with fewer."""
EFFORTS = {None: (1, 300), "quick": (1, 300), "standard": (1, 1200), "thorough": (1.5, 3000)}
"""A multiple of the pixels, and the steps."""
WARPED_IMAGES, JUDGED_PAIRS = 600, 15_000
RATE, BACKBONE_RATE = 0.003, 0.01
"""The second is a share of the spread of the backbone's own kernels."""
SHARES, MOST_UNDATED = (0, 0.1, 0.2, 0.35, 0.5, 0.7), 0.2
"""Without dates some matches are of one visit, and flatter the embedding with their background."""
SATURATED = 0.9

log = logging.getLogger(__name__)


def _size(run: CorrespondenceRun, data: Dataset) -> Size:
    sizes = data.sizes[data.arrays["train_images"]]
    pixels = min(EFFORTS[run.effort][0] * PIXELS, 2 * np.median(sizes.prod(axis=1, dtype=float)))
    return run.local.image_size or size_for_cells(sizes, pixels)


def _descriptor_run(run: CorrespondenceRun, data: Dataset) -> DescriptorRun:
    name, weights = run.local_backbone()
    shared = run.model_dump(include={"dataset", "seed", "deterministic", *JobSettings.model_fields})
    recipe: Json = {"optimizer": "adam", "learning_rate": RATE, "weight_decay": 0, "batch_size": 8}
    recipe |= {"schedule": {"name": "cosine", "warmup": 0.05}, "freeze_batch_norm": True}
    recipe |= {"validate_every": 0, "summary_every": 0, "evaluation": {"batch_size": 8}}
    own: Json = {"model": "the cells", "backbone": name, "weights": weights, "matcher": "cells"}
    own |= {"image_size": _size(run, data), "steps": run.local.steps or EFFORTS[run.effort][1]}
    return DescriptorRun.model_validate(shared | recipe | own | {"gives_up": False})


def _stages_above_cells(backbone: str) -> list[str]:
    return [name for name, stride in get_backbone(backbone).endpoints.items() if stride > FINE]


def _learn(engine: Engine, run: DescriptorRun, data: Dataset) -> Model[DescriptorRun]:
    """No label is read."""
    images = np.union1d(data.arrays["train_images"], data.arrays["val_images"])
    images = np.sort(np.random.default_rng(run.seed).permutation(images)[:WARPED_IMAGES])
    finder, data = engine.start(run), copy.copy(data)
    maps = finder.collect("coarse", data.images.load, images)["maps"]
    kernel = foreground.solve(maps)
    data.arrays = data.arrays | {"warped_images": images, "foreground": (maps @ kernel)[..., 0]}
    own = {n: w for n, w in engine.weights(finder).items() if n.startswith("local/backbone/")}
    above = tuple(f"local/backbone/{stage}/" for stage in _stages_above_cells(run.backbone))
    kernels = [w for n, w in own.items() if n.endswith("kernel") and not n.startswith(above)]
    spread = np.median([kernel.std() for kernel in kernels])
    engine.start_tensorflow()
    from pairsight.backbones.build import scopes_through

    stem = scopes_through(run.backbone, get_backbone(run.backbone).pyramid[0], run.image_size)
    changes = {
        "freeze": ["local/finder", *(f"local/backbone/{scope}" for scope in stem)],
        "learning_rate_multipliers": {"local/backbone": float(BACKBONE_RATE * spread / RATE)},
    }
    return engine.train(run.model_copy(update=changes), data, "cells", {"local/foreground": kernel})


@dataclass
class _Judged:
    """Some photos of each fold, with both scores of every pair."""

    folds: list[Fold]
    cosines: list[np.ndarray]
    local: list[np.ndarray]
    weights: dict[str, np.ndarray]
    calibration: Json

    @classmethod
    def of(cls, learner: Model[DescriptorRun], best: Score, data: Dataset, width: int) -> "_Judged":
        folds, cosines, raw = [], [], []
        for fold, vectors in zip(best.folds, map(unit, best.embeddings), strict=True):
            rows = judging.across_many_visits(
                fold.members, int((JUDGED_PAIRS / len(best.folds)) ** 0.5)
            )
            folds.append(Fold(fold.members, np.isin(np.arange(len(vectors)), rows)))
            cosines.append(vectors[rows] @ vectors[rows].T)
            raw.append(learner.collect("learnt", data.images.load, folds[-1].members.images))
        kernel = judging.whitening(np.concatenate([own["cells"] for own in raw]), width)
        features = [judging.whitened(own, kernel) for own in raw]
        identities, upright = [fold.members.identities for fold in folds], learner.settings.upright
        judge = judging.Judge.of(features[0], identities[0], upright)
        strengths = [judge.strengths(own, own) for own in features]
        usual = judging.usual_strength(strengths, identities)
        vectors = np.concatenate([own["cells"] for own in features]).reshape(-1, width)
        weights = {
            "local/whitening": kernel,
            "least": np.array(judge.least),
            "usual": np.array(usual),
        }
        calibration = {
            "least": judge.least,
            "upright": upright,
            "grid": [side / FINE for side in learner.settings.image_size],
            "vocabulary": cell_index.learn_vocabulary(vectors),
        }
        return cls(
            folds, cosines, [cells.saturated(s, usual) for s in strengths], weights, calibration
        )

    def scores(self, share: float) -> list[np.ndarray]:
        return [share * a + (1 - share) * b for a, b in zip(self.cosines, self.local, strict=True)]

    def trial(self, share: float) -> Json:
        tables = zip(self.folds, self.scores(share), strict=True)
        mean_ap, rank1 = (
            np.concatenate([f.precisions_by(s) for f, s in tables]).mean(axis=0).tolist()
        )
        name = "the embedding alone" if share == 1 else f"matched cells, {share:.0%} embedding"
        judges = f"{sum(len(fold.members) for fold in self.folds)} photos across visits"
        log.info("Rank-1 %.1f, mAP %.1f on %s: %s", 100 * rank1, 100 * mean_ap, judges, name)
        facts = {"candidate": name, "on": judges, "mAP": mean_ap, "rank1": rank1}
        return facts | {"seconds": 0, "kept": False}

    def calibrated(self, share: float, data: Dataset) -> Json:
        rng, blocks, scores, labels = np.random.default_rng(0), [], [], []
        for fold, table in zip(self.folds, self.scores(share), strict=True):
            pairs = held_out_pairs(fold.members, 2000, rng)
            scores.append(table[*fold.members.positions(pairs[:, :2]).T])
            labels.append(pairs[:, 2])
            blocks.append(validation.block_of(fold.members, table, data))
        found = verification.calibrate(np.concatenate(scores), np.concatenate(labels))
        found |= {"warnings": validation.collapse(np.concatenate(scores))}
        return found | {
            "reference": reference.measure(blocks),
            "local": self.calibration | {"share": share},
        }


@dataclass(frozen=True)
class _Way:
    run: CorrespondenceRun
    cells: DescriptorRun
    optional: bool
    probe_seconds: float

    @property
    def plain(self) -> FittedRun:
        size = self.run.fit.input_size or self.cells.image_size
        return with_fit(FittedRun.like(self.run), input_size=size)

    def seconds(self, data: Dataset) -> float:
        """Of learning and judging the cells, and of the test."""
        tested = len(data.sizes) - len(data.arrays["train_images"])
        return self.probe_seconds * (7 + int(self.cells.steps or 0) / 30 + min(tested, 1000) / 50)


def _value(trial: Json) -> float:
    return float(trial["mAP"] + trial["rank1"]) / 2


def _with_cells(engine: Engine, way: _Way, data: Dataset) -> TrainingResult[FittedRun]:
    run, cells_run, optional = way.run, way.cells, way.optional
    result, best = search_and_fit(engine, way.plain, data, way.seconds(data))
    started, learner = time.perf_counter(), _learn(engine, cells_run, data)
    judged = _Judged.of(learner, best, data, WIDTH)
    dated = all(is_dated(fold.members, data.facts) for fold in judged.folds)
    shares = [share for share in SHARES if dated or share <= MOST_UNDATED]
    alone = judged.trial(1)
    trials = {
        s: judged.trial(s) for s in (shares if run.local.share is None else [run.local.share])
    }
    top = max(map(_value, trials.values()))
    share = next(share for share, trial in trials.items() if _value(trial) >= top - WORTH)
    next(iter(trials.values()))["seconds"] = round(time.perf_counter() - started, 1)
    result.facts["trials"] += [alone, *trials.values()]
    # Where both are all but perfect, the probe's word stands.
    if optional and top < _value(alone) + (-WORTH if top > SATURATED else WORTH):
        return result
    trials[share]["kept"], own = True, learner.settings
    local = LocalSettings(
        backbone=own.backbone,
        image_size=own.image_size,
        steps=own.steps,
        share=share,
        upright=own.upright,
    )
    settings = CorrespondenceRun.like(
        result.model.settings, local=local.model_copy(update={"weights": own.weights})
    )
    model = engine.start(settings)
    engine.assign(model, engine.weights(result.model) | engine.weights(learner) | judged.weights)
    model.seen, model.calibration = result.model.seen, judged.calibrated(share, data)
    keys = {"model": "correspondence", "local": local.model_dump(mode="json", exclude_none=True)}
    facts = result.facts | {"pinned": pinned(result.model.settings) | keys}
    return TrainingResult[FittedRun](model, result.learner or learner, facts)


def _way(engine: Engine, settings: FittedRun, data: Dataset) -> _Way | None:
    """None for `fitted`, and for `auto` where a probe finds no patterns."""
    if isinstance(settings, CorrespondenceRun):
        run, optional = settings, False
    else:
        pixels = np.median(data.sizes[data.arrays["train_images"]].prod(axis=1, dtype=float))
        possible = pixels >= LEAST_PIXELS and any(has_cells(view.name) for view in settings.views())
        if not (settings.effort and settings.patterns and possible):
            return None
        run, optional = CorrespondenceRun.like(settings, local=LocalSettings()), True
    cells_run, upright, started = _descriptor_run(run, data), run.local.upright, time.perf_counter()
    if optional or upright is None:
        probe = Probe(engine, cells_run, data)
        if optional and not probe.promising():
            return None
        upright = probe.upright()
    cells_run = cells_run.model_copy(update={"upright": upright})
    return _Way(run, cells_run, optional, max(time.perf_counter() - started, 1))


def make(engine: Engine, settings: FittedRun, data: Dataset) -> TrainingResult[FittedRun]:
    """`fitted` as it is, `correspondence` with cells, and `auto` with them where they pay."""
    way = _way(engine, settings, data)
    return _with_cells(engine, way, data) if way else search_and_fit(engine, settings, data)[0]


def encode(engine: Engine, settings: FittedRun, data: Dataset, images: np.ndarray) -> None:
    """Put what the fit will ask of these images in the feature cache."""
    way = _way(engine, settings, data)
    fill_cache(engine, way.plain if way else settings, data, images)
