"""Matching before there are labels, by pretrained features and untrained cells."""

import tempfile
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pairsight.backbones.convert import prepare_all
from pairsight.backbones.graphs.session import usable_cores
from pairsight.backbones.prepared import HEAD, Prepared, in_scope
from pairsight.backbones.settings import WeightSettings
from pairsight.core.model import Model
from pairsight.core.photos import Photos
from pairsight.core.runner import Arrays, DirectRunner
from pairsight.core.settings import RunSettings
from pairsight.data import images
from pairsight.data.heaps import HEAPS, heap
from pairsight.data.shrinking import USUAL_SIDE
from pairsight.files import Json, value_digest
from pairsight.inference.runners import all_devices
from pairsight.tasks.reid.models.correspondence import foreground, judging, probe
from pairsight.tasks.reid.models.correspondence.making import LEAST_PIXELS
from pairsight.tasks.reid.models.correspondence.settings import (
    FINE,
    WIDTH,
    DescriptorRun,
    size_for_cells,
)
from pairsight.tasks.reid.models.fitted.layouts import COLOURS, LAYOUTS, parts_of
from pairsight.tasks.reid.models.fitted.recipe import preset_run
from pairsight.tasks.reid.models.fitted.solve import unit
from pairsight.tasks.reid.models.fitted.sources import probes_for
from pairsight.tasks.reid.retrieval import cell_index, cells
from pairsight.tasks.reid.retrieval.scorer import Scorer
from pairsight.training.machine import Machine

SAMPLE, CELL_SAMPLE = 300, 48
CHANNELS, COLOUR_WEIGHT, LENGTH = 24, 3, 256
SCENES, OF_A_SCENE = 8, 35
"""Photos differ most by camera and light. Each loses the mean of its kind of scene."""
MOST_WITH_CELLS, SHARE = 3000, 0.3
"""The second is the embedding's, beside cells."""
EVEN, STEEPNESS = 2, 1.5
"""In standard deviations of the scores: where the odds are taken as even, and their slope."""


@cache
def _weights(backbone: str) -> Arrays:
    with tempfile.TemporaryDirectory(prefix="pairsight-") as scratch:
        prepare_all({backbone: WeightSettings()}, file := Path(scratch, "weights.safetensors"))
        return {k: v for k, v in Prepared.read(file).arrays.items() if not in_scope(k, HEAD)}


def _pretrained(settings: RunSettings) -> Model[Any]:
    ((backbone, scope),), machine = settings.direct_scopes(), Machine(usable_cores(), all_devices)
    weights = {scope + name: array for name, array in _weights(backbone).items()}
    model = machine.direct_model(settings, weights, {"max_side": USUAL_SIDE})
    assert isinstance(model.runner, DirectRunner)
    model.runner.int8 = frozenset([backbone])
    return model


def _load(source: str | int) -> np.ndarray:
    return heap(source) if isinstance(source, int) else images.load(source)


def _principal(rows: np.ndarray, width: int, power: float) -> np.ndarray:
    """The kernel of the main directions, each divided by this power of its variance."""
    _, spreads, directions = np.linalg.svd(rows, full_matrices=False)
    return np.asarray(
        directions[:width].T / (spreads[:width] + 0.01 * spreads[0] + 1e-9) ** (2 * power)
    )


class _Fit:
    """From parts to an embedding, by principal components alone."""

    def __init__(self, parts: Arrays) -> None:
        self.stages = {}
        for key, rows in parts.items():
            centred = (rows - (mean := rows.mean(axis=0))).reshape(-1, rows.shape[-1])
            self.stages[key] = mean, _principal(centred, CHANNELS, 0.5)
        joined = self._joined(parts)
        self.scenes = joined[: np.clip(len(joined) // OF_A_SCENE, 1, SCENES)]
        for _ in range(10):
            own = self._scenes_of(joined)
            self.scenes = np.array([joined[own == n].mean(axis=0) for n in np.unique(own)])
        self.kernel = _principal(joined - self.scenes[self._scenes_of(joined)], LENGTH, 0.15)

    def _joined(self, parts: Arrays) -> np.ndarray:
        reduced = (
            unit((parts[key] - mean) @ kernel) * (COLOUR_WEIGHT if key == COLOURS else 1)
            for key, (mean, kernel) in self.stages.items()
        )
        return np.hstack([rows.reshape(len(rows), -1) for rows in reduced])

    def _scenes_of(self, joined: np.ndarray) -> np.ndarray:
        return np.asarray(
            (2 * joined @ self.scenes.T - np.vecdot(self.scenes, self.scenes)).argmax(axis=1)
        )

    def __call__(self, parts: Arrays) -> np.ndarray:
        joined = self._joined(parts)
        return np.asarray((joined - self.scenes[self._scenes_of(joined)]) @ self.kernel)


class _Cells:
    def __init__(self, sample: Sequence[str | int], sizes: np.ndarray) -> None:
        pixels = min(probe.PIXELS, np.median(sizes.prod(axis=1)))
        size = size_for_cells(sizes, pixels)
        keys: Json = {"dataset": "", "model": "", "backbone": "resnet18", "matcher": "cells"}
        self.model = _pretrained(
            DescriptorRun.model_validate(keys | {"image_size": size, "steps": 1})
        )
        assert isinstance(self.model.runner, DirectRunner)
        maps = self.model.collect("coarse", _load, sample)["maps"]
        self.model.runner.assign({"local/foreground": foreground.solve(maps)})
        raw = self.model.collect("untrained", _load, sample)
        self.whitening = judging.whitening(raw["cells"], WIDTH), raw["cells"].mean(axis=(0, 1))
        own, numbers = judging.whitened(raw, *self.whitening), np.arange(len(sample))
        self.judge = judging.Judge.of(own, numbers, True)
        self.usual = judging.usual_strength([self.judge.strengths(own, own)], [numbers])
        vocabulary = cell_index.learn_vocabulary(own["cells"].reshape(-1, WIDTH))
        local = {"least": self.judge.least, "upright": True, "grid": [n / FINE for n in size]}
        self.calibration = {"local": local | {"vocabulary": vocabulary, "share": SHARE}}

    def _compare(self, a: cells.Features, b: cells.Features) -> np.ndarray:
        sides = (
            (judging.photos(a, np.array([n])), judging.photos(b, np.array([n])))
            for n in range(len(a["cells"]))
        )
        local = cells.saturated(np.ravel([self.judge.strengths(*own) for own in sides]), self.usual)
        return np.asarray(SHARE * np.vecdot(a["embedding"], b["embedding"]) + (1 - SHARE) * local)

    def scorer(self, files: Sequence[str | int], embeddings: np.ndarray) -> Scorer:
        rows, start = [], 0
        for raw in self.model.stream("untrained", _load, files):
            own = {"embedding": embeddings[start : (start := start + len(raw["cells"]))]}
            rows.append(
                cell_index.records(
                    own | {**judging.whitened(raw, *self.whitening)}, self.calibration
                )
            )
        return cell_index.CellScorer.of(np.concatenate(rows), self.calibration, self._compare)


class Starter:
    """It follows from a catalogue's first crops, so it stays as it is once there are enough."""

    folder, relative, shapes = None, True, None

    def __init__(self, files: Sequence[str], sizes: np.ndarray) -> None:
        self.sizes, drawn = sizes[:SAMPLE], range(HEAPS * (len(files) < 2 * HEAPS))
        self.sample: list[str | int] = [*files[:SAMPLE], *drawn]
        self.ratio = np.median(self.sizes[:, 0] / self.sizes[:, 1])
        large = np.median(self.sizes.prod(axis=1)) >= LEAST_PIXELS
        # Cells add nothing for people. A refit finds out whether other tall subjects have patterns.
        self.has_cells = bool(large and self.ratio < 2 and len(files) <= MOST_WITH_CELLS)
        self.key = "starter-" + value_digest(
            [[Path(f).name for f in files[:SAMPLE]], self.has_cells]
        )

    @cached_property
    def _models(self) -> list[Model[Any]]:
        """Those of `auto`, so that a refit finds their features in the cache."""
        return [*map(_pretrained, probes_for(preset_run("auto"), self.sizes))]

    def _parts(self, files: Sequence[str | int]) -> Arrays:
        chosen = parts_of((6, 1) if self.ratio > 1.5 else (3, 1), LAYOUTS)
        found = (model.collect("parts", Photos(_load), files) for model in self._models)
        return {key: rows[:, chosen] for own in found for key, rows in own.items()}

    @cached_property
    def _fit(self) -> _Fit:
        return _Fit(self._parts(self.sample))

    @cached_property
    def _cells(self) -> _Cells:
        return _Cells(self.sample[:: -(-len(self.sample) // CELL_SAMPLE)], self.sizes)

    def scorer(self, files: Sequence[str | int]) -> Scorer:
        blocks = (self._parts(files[n : n + 2000]) for n in range(0, len(files), 2000))
        rows = [*map(self._fit, blocks)]
        embeddings = unit(np.concatenate(rows)).astype(np.float32)
        return self._cells.scorer(files, embeddings) if self.has_cells else Scorer(embeddings)

    @cached_property
    def calibration(self) -> Json:
        """A guess, from how far a score lies above that of two photos drawn by chance."""
        some = self.sample[:: -(-len(self.sample) // CELL_SAMPLE)]
        scores = self.scorer(some).scores(*np.triu_indices(len(some), 1))
        even, slope = (
            float(np.median(scores) + EVEN * scores.std()),
            STEEPNESS / float(scores.std() + 1e-3),
        )
        return {"threshold": even, "slope": slope, "intercept": -slope * even} | {
            "far": 0.05,
            "frr": 0.5,
            "pairs": len(scores),
        }
