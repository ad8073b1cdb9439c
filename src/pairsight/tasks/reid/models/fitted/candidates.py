"""A possible model, and what it scores on held-out identities of the sample."""

from dataclasses import dataclass, field, replace
from itertools import product, starmap

import numpy as np

from pairsight.core.model import Model
from pairsight.core.runner import Arrays
from pairsight.core.settings import RunSettings
from pairsight.tasks.reid.models.fitted.layouts import (
    COLOURS,
    TRAINED,
    Layout,
    layouts_of,
    parts_of,
)
from pairsight.tasks.reid.models.fitted.sample import Fold, Sample
from pairsight.tasks.reid.models.fitted.settings import FitSettings, FittedRun
from pairsight.tasks.reid.models.fitted.solve import (
    Projection,
    Rows,
    beside,
    stage_projection,
    unit,
)

WIDTHS = (32, 48, 64, 128, 256)
SHARES = (0.5, 0.7, 0.85, 0.3, 0)
"""Of the trained embedding in the score."""


@dataclass(eq=False)
class Source:
    """The sample as one backbone encodes it, at one size."""

    settings: FittedRun
    """Of a run with this backbone alone."""
    parts: Arrays
    learner: Model[RunSettings] | None = None
    """The trained model that the backbone comes from."""
    int8: frozenset[str] = frozenset()
    """Its backbone, if that ran in eight bits."""
    reduced: dict[tuple[str, Layout, Fold], np.ndarray] = field(default_factory=dict)

    @property
    def fit(self) -> FitSettings:
        return self.settings.fit

    @property
    def stages(self) -> tuple[str, ...]:
        return tuple(self.fit.stages or ())

    def pooled(self, key: str, layout: Layout) -> np.ndarray:
        return self.parts[key][:, parts_of(layout, layouts_of(self.fit))]


Stages = dict[Source, tuple[str, ...]]


@dataclass(frozen=True)
class Candidate:
    stages: Stages
    layout: Layout
    colours: bool
    shrinkage: float
    width: int | None
    keeps: float = 0

    def trained(self) -> Source | None:
        """The source whose trained embedding may be kept."""
        return next((source for source in self.stages if TRAINED in source.parts), None)

    def keys(self) -> dict[str, Source]:
        """In the order in which the network joins them."""
        found = {COLOURS: next(iter(self.stages))} if self.colours else {}
        for source, stages in self.stages.items():
            found |= {f"{source.settings.backbone}/{stage}": source for stage in stages}
        return dict(sorted(found.items()))

    def projections(self, rows: np.ndarray, identities: np.ndarray) -> dict[str, Projection]:
        """The first level, fitted to these rows of the sample."""
        return {
            key: stage_projection(
                source.pooled(key, self.layout)[rows], identities[rows], source.fit.channels
            )
            for key, source in self.keys().items()
        }

    def joined(self, projections: dict[str, Projection]) -> np.ndarray:
        """The sample after the first level."""
        stages = [projections[k](s.pooled(k, self.layout)) for k, s in self.keys().items()]
        return np.concatenate([_flat(stage) for stage in stages], axis=1)

    def held_out(self, sample: Sample, fold: Fold) -> np.ndarray:
        """The embeddings of a fold, by a fit to the rest of the sample."""
        identities, columns = sample.members.identities, []
        for key, source in self.keys().items():
            if (key, self.layout, fold) not in source.reduced:
                parts, rest = source.pooled(key, self.layout), ~fold.held
                projection = stage_projection(parts[rest], identities[rest], source.fit.channels)
                source.reduced[key, self.layout, fold] = _flat(projection(parts))
            columns.append(source.reduced[key, self.layout, fold])
        rows = np.concatenate(columns, axis=1)
        fit = Rows(rows[~fold.held], identities[~fold.held], rows[fold.held])
        return fit.embed(self.shrinkage, self.width or max(WIDTHS))

    def describe(self) -> str:
        def backbone(source: Source, stages: tuple[str, ...]) -> str:
            settings, some = source.settings, stages != source.stages
            words = [settings.backbone, "{}x{}".format(*settings.image_size)]
            words += [f"({', '.join(stages)})"] * some + ["mirrored"] * source.fit.mirror
            return " ".join(words + ["trained"] * bool(source.learner))

        parts = [backbone(*entry) for entry in self.stages.items()] + [COLOURS] * self.colours
        cut = "{}x{} parts".format(*self.layout)
        kept = f", keeps {self.keeps}" * bool(self.keeps)
        return f"{' + '.join(parts)}; {cut}, shrinkage {self.shrinkage}, width {self.width}{kept}"


def _flat(reduced: np.ndarray) -> np.ndarray:
    return unit(reduced).reshape(len(reduced), -1)


@dataclass(frozen=True)
class Score:
    candidate: Candidate
    """With its best width, and its best share for a trained embedding."""
    queries: np.ndarray
    """As `Fold.precisions` gives them, fold after fold."""
    embeddings: list[np.ndarray]
    folds: list[Fold]

    @property
    def mean_ap(self) -> float:
        return float(self.queries[:, 0].mean())

    @property
    def value(self) -> float:
        """The mean of mAP and rank-1. Among few identities, mAP alone favours coarse embeddings."""
        return float(self.queries.mean())


def score(candidate: Candidate, sample: Sample, folds: list[Fold]) -> Score:
    embeddings = [candidate.held_out(sample, fold) for fold in folds]
    longest = min(rows.shape[1] for rows in embeddings)
    widths = [candidate.width] if candidate.width else WIDTHS
    source = candidate.trained()
    shares = (0,) if source is None else SHARES if source.fit.keeps is None else (source.fit.keeps,)

    def scored(width: int, keeps: float) -> Score:
        cut = [rows[:, :width] for rows in embeddings]
        if source and keeps:
            own = (source.parts[TRAINED][fold.held] for fold in folds)
            cut = [beside(*both, keeps) for both in zip(cut, own, strict=True)]
        queries = [fold.precisions(rows) for fold, rows in zip(folds, cut, strict=True)]
        chosen = replace(candidate, width=width, keeps=keeps)
        return Score(chosen, np.concatenate(queries), cut, folds)

    lengths = dict.fromkeys(min(width, longest) for width in widths)
    return max(starmap(scored, product(lengths, shares)), key=lambda one: one.value)
