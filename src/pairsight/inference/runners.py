"""From a model folder to a model that runs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pairsight.core.model_folder import ModelFolder
from pairsight.core.settings import EvaluationSettings, RunSettings
from pairsight.core.task import AnyTask
from pairsight.training.runtime import start_tensorflow

if TYPE_CHECKING:
    from pairsight.training.devices import Devices
    from pairsight.training.model import KerasModel


def with_tensorflow(
    stored: ModelFolder,
    task: AnyTask,
    devices: Devices | None = None,
    evaluation: EvaluationSettings | None = None,
) -> KerasModel[RunSettings]:
    """`evaluation` takes the place of the settings stored at training time."""
    settings, weights = stored.settings(task), stored.weights()
    settings = settings.model_copy(update={"evaluation": evaluation or settings.evaluation})
    start_tensorflow()
    from pairsight.training.model import KerasModel

    model = KerasModel(task, settings, stored.description["meta"], devices)
    model.runner.set_weights(weights)
    model.calibration = stored.description["calibration"]
    return model
