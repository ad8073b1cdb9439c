"""Whether a backbone gives nearly the same in eight bits as in float32, on the user's images."""

import logging

import numpy as np

from pairsight.core.model import Model
from pairsight.core.photos import photos_of
from pairsight.core.runner import DirectRunner
from pairsight.data.store.dataset import Dataset
from pairsight.tasks.reid.models.fitted.layouts import COLOURS
from pairsight.tasks.reid.models.fitted.settings import FittedRun

IMAGES = 16
MOST_NOISE = 0.08
"""As a share of the variance between images, in the mean over the stages."""

log = logging.getLogger(__name__)


def choose_precision(probe: Model[FittedRun], data: Dataset) -> None:
    """The images are those with the lowest digests, so that more photos seldom change them."""
    runner, name = probe.runner, probe.settings.backbone
    if not isinstance(runner, DirectRunner) or runner.tensorflow or not probe.settings.int8:
        return
    images = data.arrays["train_images"]
    images = images[np.argsort(data.facts["signatures"]["content"][images])[:IMAGES]]
    exact = probe.collect("parts", photos_of(data), images)
    runner.int8 = frozenset([name])
    rough = probe.collect("parts", photos_of(data), images)
    shares = [
        np.mean((rough[key] - own) ** 2) / max(own.var(axis=0).mean(), 1e-12)
        for key, own in exact.items()
        if key != COLOURS
    ]
    if not (noise := float(np.mean(shares))) <= MOST_NOISE:
        runner.int8 = frozenset()
    log.info(
        "%s runs in %s: the error of eight bits is %.1f%% of what sets these images apart.",
        *(name, "eight bits" if runner.int8 else "float32", 100 * noise),
    )


def int8_of(model: Model[FittedRun]) -> frozenset[str]:
    return model.runner.int8 if isinstance(model.runner, DirectRunner) else frozenset()
