"""Encoding the sample with each backbone, frozen or trained."""

import copy
import math
import time
from collections import deque
from dataclasses import replace
from typing import Any

import numpy as np

from pairsight.backbones.catalog import get_backbone
from pairsight.backbones.sizes import Size, patches_in, size_for
from pairsight.core.engine import Engine
from pairsight.core.model import Model
from pairsight.core.photos import photos_of
from pairsight.data.store.dataset import Dataset
from pairsight.files import Json
from pairsight.tasks.reid.data.identities import Members, held_out_pairs
from pairsight.tasks.reid.models.fitted.candidates import Source
from pairsight.tasks.reid.models.fitted.precision import choose_precision, int8_of
from pairsight.tasks.reid.models.fitted.sample import Fold, Sample
from pairsight.tasks.reid.models.fitted.settings import FittedRun, usual_stages

TIMED_IMAGES = 64


def with_fit(settings: FittedRun, **changes: Any) -> FittedRun:
    return settings.model_copy(update={"fit": settings.fit.model_copy(update=changes)})


def probes(settings: FittedRun, data: Dataset, scale: int = 1) -> list[FittedRun]:
    return probes_for(settings, data.sizes[data.arrays["train_images"]], scale)


def probes_for(settings: FittedRun, shapes: np.ndarray, scale: int = 1) -> list[FittedRun]:
    """For each backbone, a run that gives all that a fit may want of images with these `shapes`.

    `scale` multiplies the pixels.
    """
    fit, views = settings.fit, settings.views()
    if not settings.patches:
        shapes = np.array([settings.image_size])
    patches = settings.patches or patches_in(settings.backbone, settings.image_size)
    sizes: list[Size] = []
    for index, view in enumerate(views):
        given = view.image_size if index or not settings.patches else None
        count = patches_in(view.name, given) if given else patches
        sizes.append(given if given and scale == 1 else size_for(view.name, shapes, scale * count))
    largest = max(sizes, key=lambda size: size[0] * size[1])
    enough = fit.input_size and (scale == 1 or math.prod(fit.input_size) > math.prod(largest))
    shared: Json = {"input_size": fit.input_size if enough else largest}
    shared |= {"joined": [], "width": None, "colours": fit.colours is not False}
    runs = []
    for index, (view, size) in enumerate(zip(views, sizes, strict=True)):
        own: Json = {"backbone": view.name, "weights": view.weights}
        own |= {"image_size": size, "patches": None}
        own |= {"endpoint": None, "last_stride": 2} if index else {}
        own |= {"steps": 0, "epochs": None, "effort": None} if index or settings.effort else {}
        run = settings.model_copy(update=own)
        stages = view.stages or usual_stages(view.name, run.top_endpoint())
        keeps = fit.keeps if run.gradient_run() else 0
        runs.append(with_fit(run, stages=stages, keeps=keeps, **shared))
    return runs


def holding_out(data: Dataset, fold: Fold, sample: Sample) -> Dataset:
    """The dataset with this fold as its validation split, and with none of it in training."""
    held = sample.pool.images[np.isin(sample.pool.identities, fold.members.identities)]
    train = Members.from_arrays(data.arrays, "train")
    train = train.where(~np.isin(train.images, held))
    arrays = {"val_pairs": held_out_pairs(fold.members, 1000, np.random.default_rng(0))}
    if (pairs := data.arrays.get("train_pairs")) is not None:
        arrays["train_pairs"] = pairs[np.isin(pairs[:, :2], train.images).all(axis=1)]
    other = copy.copy(data)
    other.arrays = arrays | train.to_arrays("train") | fold.members.to_arrays("val")
    other.meta = data.meta | {"identities": len(train.groups), "later_splits": []}
    return other


class Encoder:
    def __init__(self, engine: Engine, data: Dataset, sample: Sample) -> None:
        self.engine, self.data, self.images = engine, data, sample.members.images
        self._probes: dict[str, Model[FittedRun]] = {}

    def _probe(self, settings: FittedRun) -> Model[FittedRun]:
        """The newest one of each backbone is kept."""
        name = settings.backbone
        if name not in self._probes or self._probes[name].settings != settings:
            self._probes[name] = self.engine.start(settings)
            choose_precision(self._probes[name], self.data)
        return self._probes[name]

    def seconds_per_image(self, settings: FittedRun) -> float:
        """What the feature cache holds counts as the little time that it takes."""
        probe, rng = self._probe(settings), np.random.default_rng(0)
        # The first of these pays for starting the backbone.
        for images in np.array_split(rng.permutation(self.images)[:TIMED_IMAGES], 2):
            start = time.perf_counter()
            probe.collect("parts", photos_of(self.data), images)
        return (time.perf_counter() - start) / len(images)

    def fill_cache(self, settings: FittedRun, images: np.ndarray) -> None:
        deque(self._probe(settings).stream("parts", photos_of(self.data), images), maxlen=0)

    def _parts(self, probe: Model[FittedRun], mirrored: bool = False) -> dict[str, np.ndarray]:
        return probe.collect("parts", replace(photos_of(self.data), mirrored=mirrored), self.images)

    def frozen(self, settings: FittedRun) -> Source:
        probe = self._probe(settings)
        return Source(settings, self._parts(probe), int8=int8_of(probe))

    def mirrored(self, source: Source) -> Source:
        """Only the mirror images are new."""
        parts = self._parts(self._probe(source.settings), mirrored=True)
        for key, rows in parts.items():
            rows += source.parts[key]
            rows /= 2
        return Source(with_fit(source.settings, mirror=True), parts, int8=source.int8)

    def trained(self, settings: FittedRun, data: Dataset, label: str = "") -> Source:
        """`settings` name the training too."""
        training = settings.gradient_run()
        assert training
        learner, probe = self.engine.train(training, data, label), self.engine.start(settings)
        copy_backbone(self.engine, learner, probe)
        return Source(settings, self._parts(probe), learner)

    def close(self) -> None:
        self._probes.clear()


def copy_backbone(engine: Engine, learner: Model[Any], model: Model[FittedRun]) -> None:
    """With the layers of its embedding, if the model keeps that."""
    wanted = {n for n in engine.weights(model) if n.startswith(("backbone/", "matcher/"))}
    engine.assign(model, {n: w for n, w in engine.weights(learner).items() if n in wanted})


def trainable(sources: list[FittedRun]) -> FittedRun | None:
    """The first convolutional backbone. A transformer costs a CPU many times as much to train."""
    return next((run for run in sources if get_backbone(run.backbone).patch == 1), None)
