"""`load`: joins a model folder or an export, its task and a runner."""

import logging
import os
from pathlib import Path
from pkgutil import resolve_name

from pairsight.core.model import Model
from pairsight.core.model_folder import ModelFolder, last_kept
from pairsight.core.settings import RunSettings
from pairsight.inference.export.stored import Export
from pairsight.inference.predictor import Predictor
from pairsight.inference.runners import with_best_runtime, with_tensorflow
from pairsight.plugins import load_plugins
from pairsight.tasks import get_spec, get_task

# Asking the task would import its list readers, which take longer than a whole `compare`.
PREDICTORS = {"reid": "pairsight.tasks.reid.questions.predictor:PairPredictor"}

log = logging.getLogger(__name__)


def open_model(path: str | os.PathLike[str]) -> Predictor:
    """As `load`, but the network is built only once the first inputs have been checked."""
    # Only the environment names plugins. A model folder cannot, so it cannot run code.
    load_plugins()
    path = Path(path).expanduser()
    if kept := last_kept(path):
        log.warning("%s has no finished model. Using its earlier one, %s.", path, kept)
    stored = Export.at(path) or ModelFolder(kept or path)
    name, spec = stored.task_name, get_spec(stored.task_name)

    def start() -> Model[RunSettings]:
        if isinstance(stored, Export):
            return stored.model(spec)
        return with_best_runtime(stored, spec, lambda: with_tensorflow(stored, get_task(name)))

    predictor: type[Predictor] = resolve_name(PREDICTORS.get(name) or get_task(name).predictor)
    return predictor(stored, spec, lambda: get_task(name), start)


def load(path: str | os.PathLike[str]) -> Predictor:
    """The trained model in a folder such as `results/<run>/model`, or in an ONNX export."""
    predictor = open_model(path)
    _ = predictor.model
    return predictor
