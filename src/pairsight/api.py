"""`load`: joins a model folder, its task and a runner."""

import os
from pathlib import Path
from pkgutil import resolve_name

from pairsight.core.model_folder import ModelFolder
from pairsight.inference.predictor import Predictor
from pairsight.inference.runners import with_tensorflow
from pairsight.plugins import load_plugins
from pairsight.tasks import get_task


def open_model(path: str | os.PathLike[str]) -> Predictor:
    """As `load`, but TensorFlow starts only once the first inputs have been checked."""
    # Only the environment names plugins. A model folder cannot, so it cannot run code.
    load_plugins()
    stored = ModelFolder(Path(path).expanduser())
    task = get_task(stored.task_name)
    predictor: type[Predictor] = resolve_name(task.predictor)
    return predictor(stored, task, lambda: with_tensorflow(stored, task))


def load(path: str | os.PathLike[str]) -> Predictor:
    """The trained model in a folder such as `results/<run>/model`."""
    predictor = open_model(path)
    _ = predictor.model
    return predictor
