"""What the probe asks of `DescriptorNetwork`, without TensorFlow."""

from functools import cache

import numpy as np

from pairsight.backbones.graphs.builder import Frozen
from pairsight.backbones.graphs.encoder import Encoder
from pairsight.core.runner import Arrays, DirectRunner, Encoding, Steps
from pairsight.tasks.reid.models.correspondence.choice import Choice, finder_size
from pairsight.tasks.reid.models.correspondence.settings import (
    COARSE,
    FINE,
    DescriptorRun,
    endpoint_at,
)
from pairsight.tasks.reid.models.fitted.solve import unit


class UntrainedCells(DirectRunner):
    def __init__(self, settings: DescriptorRun, weights: Arrays, threads: int, tensorflow: bool):
        super().__init__(weights, threads, tensorflow)
        self.settings, self._encoding = settings, cache(self._new_encoding)

    def _new_encoding(self, stride: int) -> Encoding:
        run, scope = self.settings, "local/backbone/"
        own = {n.removeprefix(scope): w for n, w in self.weights.items() if n.startswith(scope)}
        size = run.image_size if stride == FINE else finder_size(run.image_size)
        frozen = Frozen(
            run.backbone, own, run.weights, size, int8=bool(self.int8) and not self.tensorflow
        )
        stages = [str(endpoint_at(run.backbone, stride))]
        encoder = Encoder(frozen, run.image_size, stages, None, self.threads, self.tensorflow)
        return Encoding([], lambda images: {str(stride): encoder(images)[stages[0]]})

    def _coarse(self, found: Arrays) -> Arrays:
        maps = unit(np.sqrt(found[str(COARSE)] + np.float32(1e-4)))
        return {"maps": np.concatenate([maps, np.ones_like(maps[..., :1])], -1)}

    def _untrained(self, found: Arrays) -> Arrays:
        coarse, maps = self._coarse(found)["maps"], found[str(FINE)]
        choice, rows = Choice(coarse.shape[1:3], maps.shape[1:3]), np.arange(len(maps))[:, None]
        few = (coarse @ self.weights["local/foreground"]).reshape(len(maps), -1)
        likeness = few @ choice.spreading()
        best = np.argsort(choice.handicaps() - likeness[:, None])[..., : choice.count]
        own = np.sort(best)[..., ::-1].reshape(len(maps), -1)
        return {
            "cells": unit(np.sqrt(maps.reshape(len(maps), -1, maps.shape[-1])[rows, own])),
            "places": choice.places[own].astype(np.float32),
            "weights": np.clip(2 * likeness[rows, own], 0, 1),
        }

    def steps(self, function: str) -> Steps:
        if function == "coarse":
            return [self._encoding(COARSE)], self._coarse
        return [self._encoding(COARSE), self._encoding(FINE)], self._untrained
