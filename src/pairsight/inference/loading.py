"""From a model folder to the predictor of its task."""

import os
from pathlib import Path
from pkgutil import resolve_name

from pairsight.inference.predictor import Predictor
from pairsight.plugins import load_plugins
from pairsight.training.model_folder import describe_model, find_model

PREDICTORS = {"reid": "pairsight.tasks.reid.inference.predictor:PairPredictor"}
"""The tasks that can do more than predict."""


def open_model(path: str | os.PathLike[str]) -> Predictor:
    """As `load`, but TensorFlow starts only once the first inputs have been checked."""
    # Only the environment names plugins. A model folder cannot, so it cannot run code.
    load_plugins()
    folder = find_model(Path(path).expanduser())
    description = describe_model(folder)
    special = PREDICTORS.get(str(description.get("task")))
    predictor: type[Predictor] = resolve_name(special) if special else Predictor
    return predictor(folder, description)


def load(path: str | os.PathLike[str]) -> Predictor:
    """The trained model in a folder such as `results/<run>/model`."""
    predictor = open_model(path)
    _ = predictor.model
    return predictor
