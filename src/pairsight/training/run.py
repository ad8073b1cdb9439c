"""One run, from a dataset to a model folder and its history."""

import logging
import time
from pathlib import Path

import pandas as pd

from pairsight.core.model_folder import write_model
from pairsight.core.seen import Seen
from pairsight.core.settings import RunSettings
from pairsight.files import Json, write_csv
from pairsight.training.adaptation import adapted
from pairsight.training.engine import JobEngine
from pairsight.training.provenance import provenance


def run(engine: JobEngine, settings: RunSettings, folder: Path, record: Json) -> None:
    """The chief writes `model/` and `history.csv` into `folder`. `record` joins the provenance."""
    task, data, machine, started = engine.task, engine.data, engine.machine, time.perf_counter()
    if not machine.chief:
        logging.getLogger("pairsight").setLevel(logging.ERROR)
    settings, chosen = adapted(task, settings, data, machine, engine.checkpoints)
    result = task.make_model(engine, settings, data)
    if not machine.chief:
        return
    model, progress, facts = result.model, None, {"warm_start": engine.loaded}
    for training in engine.trainings:
        if training[0] is result.learner:
            _, progress, facts = training
    only_steps = model is result.learner and not settings.builds_on_miner()
    seconds = progress.seconds if progress and only_steps else time.perf_counter() - started
    weights = engine.weights(model)
    summary = {
        "data_digest": data.manifest["digest"],
        "devices": machine.describe(),
        "adapted": chosen,
        "steps": progress.step if progress else 0,
        "best_step": progress.best_step if progress else 0,
        "seconds": round(seconds, 1),
        "parameters": sum(array.size for array in weights.values()),
    }
    model.seen = model.seen or Seen.of(data)
    history = pd.DataFrame((progress and progress.history) or {"step": [], "loss": []})
    # A model is kept as soon as it is there, and should have its history with it.
    write_csv(folder / "history.csv", history)
    made_by = provenance() | record | summary | facts | result.facts
    write_model(folder / "model", task.name, model, weights, made_by)
