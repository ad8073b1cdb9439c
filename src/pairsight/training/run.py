"""One run, from a dataset to a model folder and its history."""

import logging
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pairsight.core.budget import budget
from pairsight.core.model import Model
from pairsight.core.runner import Arrays
from pairsight.core.seen import Seen
from pairsight.core.settings import RunSettings
from pairsight.core.task import AnyTask
from pairsight.data.store.dataset import Dataset
from pairsight.files import Json, write_csv
from pairsight.training.adaptation import adapted
from pairsight.training.devices import Devices
from pairsight.training.loop import Progress, Trainer
from pairsight.training.model import KerasModel
from pairsight.training.provenance import provenance
from pairsight.training.setup import frozen_model, initial_model

log = logging.getLogger(__name__)


@dataclass
class _Engine:
    """The engine's side of `core.engine.Engine`."""

    task: AnyTask
    data: Dataset
    devices: Devices
    name: str
    starting_weights: Path | None
    checkpoints: Path
    summaries: Path
    load_miner: Callable[[], Model[Any]] | None
    trainings: list[tuple[Model[Any], Progress, Json]] = field(default_factory=list)
    loaded: Json = field(default_factory=dict)
    """The account of the newest warm start."""

    def start(self, settings: RunSettings, data: Dataset | None = None) -> Model[Any]:
        model, self.loaded = frozen_model(
            self.task, settings, data or self.data, self.devices, self.starting_weights
        )
        return model

    def miner(self) -> Model[Any]:
        assert self.load_miner, "only a run with a `mining_run` asks for it"
        return self.load_miner()

    def train(
        self, settings: RunSettings, data: Dataset, label: str = "", weights: Arrays | None = None
    ) -> Model[Any]:
        sampler = self.task.sampler(settings, data)
        plan = budget(settings, sampler.batch_size, sampler.batches_per_epoch)
        log.info(
            "%s: %s, %d steps of %d (%.1f epochs) on %s.",
            *(self.name, settings.model, plan.steps, plan.batch_size),
            *(plan.steps / plan.steps_per_epoch, self.devices.describe()),
        )
        model, loaded = initial_model(
            self.task, settings, data, plan, self.devices, self.starting_weights
        )
        self.assign(model, weights or {})
        folders = self.checkpoints / label, self.summaries / label
        progress = Trainer(model, data, sampler, plan, *folders).train()
        model.calibrate(data)
        self.trainings.append((model, progress, {"budget": asdict(plan), "warm_start": loaded}))
        return model

    def weights(self, model: Model[Any]) -> Arrays:
        return _own(model).runner.get_weights()

    def assign(self, model: Model[Any], weights: Arrays) -> None:
        for name, array in weights.items():
            _own(model).runner.variables[name].value.assign(array)


def _own(model: Model[Any]) -> KerasModel[RunSettings]:
    assert isinstance(model, KerasModel), "an engine handles only the models that it made"
    return model


def run(
    task: AnyTask,
    settings: RunSettings,
    data: Dataset,
    devices: Devices,
    *,
    weights: Path | None,
    checkpoints: Path,
    summaries: Path,
    folder: Path,
    record: Json,
    miner: Callable[[], Model[Any]] | None = None,
) -> None:
    """The chief writes `model/` and `history.csv` into `folder`. `record` joins the provenance."""
    if not devices.chief:
        logging.getLogger("pairsight").setLevel(logging.ERROR)
    started = time.perf_counter()
    settings, chosen = adapted(task, settings, data, devices, checkpoints)
    engine = _Engine(task, data, devices, folder.name, weights, checkpoints, summaries, miner)
    result = task.make_model(engine, settings, data)
    if not devices.chief:
        return
    model, progress, facts = _own(result.model), Progress(), {"warm_start": engine.loaded}
    for training in engine.trainings:
        if training[0] is result.learner:
            _, progress, facts = training
    only_steps = model is result.learner and not settings.builds_on_miner()
    seconds = progress.seconds if only_steps else time.perf_counter() - started
    summary = {
        "data_digest": data.manifest["digest"],
        "devices": devices.describe(),
        "adapted": chosen,
        "steps": progress.step,
        "best_step": progress.best_step,
        "seconds": round(seconds, 1),
        "parameters": sum(int(np.prod(v.shape)) for v in model.runner.variables.values()),
    }
    model.seen = model.seen or Seen.of(data)
    history = pd.DataFrame(progress.history or {"step": [], "loss": []})
    # A model is kept as soon as it is there, and should have its history with it.
    write_csv(folder / "history.csv", history)
    model.save(folder / "model", provenance() | record | summary | facts | result.facts)
