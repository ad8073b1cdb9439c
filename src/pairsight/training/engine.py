"""The engine's side of `core.engine.Engine`. It imports TensorFlow only when a model needs that."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, cast

from pairsight.backbones.prepared import HEAD, Prepared, in_scope
from pairsight.backbones.settings import WeightSettings
from pairsight.backbones.warm_start import WarmStart
from pairsight.core.budget import budget
from pairsight.core.model import Model
from pairsight.core.runner import Arrays
from pairsight.core.settings import RunSettings
from pairsight.core.task import AnyTask
from pairsight.data.store.dataset import Dataset
from pairsight.files import Json
from pairsight.training.machine import Machine

if TYPE_CHECKING:
    from pairsight.training.loop import Progress

log = logging.getLogger(__name__)


class _Weighted(Protocol):
    def get_weights(self) -> Arrays: ...

    def assign(self, weights: Arrays) -> None: ...


@dataclass
class JobEngine:
    task: AnyTask
    data: Dataset
    machine: Machine
    starting_weights: Path | None
    load_miner: Callable[[], Model[Any]] | None = None
    name: str = ""
    checkpoints: Path = Path()
    summaries: Path = Path()
    trainings: list[tuple[Model[Any], Progress, Json]] = field(default_factory=list)
    loaded: Json = field(default_factory=dict)
    """The account of the newest warm start."""

    def start_tensorflow(self) -> None:
        _ = self.machine.devices

    def _published(self, settings: RunSettings) -> Arrays | None:
        """The weights of a direct runner, unless a network must be built to check or fill them."""
        weights, accounts, starting = Arrays(), [], settings.starting_weights()
        for name, scope in settings.direct_scopes():
            if not self.starting_weights or starting.get(name) != WeightSettings():
                return None
            file = Prepared.read(self.starting_weights, name)
            head = [key for key in file.arrays if in_scope(key, HEAD)]
            accounts.append(WarmStart(file.source, [k for k in file.arrays if k not in head]))
            accounts[-1].unused = head
            weights |= {scope + key: file.arrays[key] for key in accounts[-1].loaded}
        self.loaded = accounts[0].summary()
        return weights

    def start(self, settings: RunSettings, data: Dataset | None = None) -> Model[Any]:
        data, direct = data or self.data, settings.direct_runner()
        if direct and (weights := self._published(settings)):
            return self.machine.direct_model(settings, weights, data.meta)
        devices = self.machine.devices
        from pairsight.training.setup import frozen_model

        model, self.loaded = frozen_model(self.task, settings, data, devices, self.starting_weights)
        if direct:
            return self.machine.direct_model(model.settings, self.weights(model), data.meta)
        model.identity = model.fingerprint
        return model

    def miner(self) -> Model[Any]:
        assert self.load_miner, "only a run with a `mining_run` asks for it"
        return self.load_miner()

    def train(
        self, settings: RunSettings, data: Dataset, label: str = "", weights: Arrays | None = None
    ) -> Model[Any]:
        devices, sampler = self.machine.devices, self.task.sampler(settings, data)
        from pairsight.training.loop import Trainer
        from pairsight.training.setup import initial_model

        plan = budget(settings, sampler.batch_size, sampler.batches_per_epoch)
        log.info(
            "%s: %s, %d steps of %d (%.1f epochs) on %s.",
            *(self.name, settings.model, plan.steps, plan.batch_size),
            *(plan.steps / plan.steps_per_epoch, devices.describe()),
        )
        model, loaded = initial_model(
            self.task, settings, data, plan, devices, self.starting_weights
        )
        self.assign(model, weights or {})
        folders = self.checkpoints / label, self.summaries / label
        progress = Trainer(model, data, sampler, plan, *folders).train()
        model.calibrate(data)
        self.trainings.append((model, progress, {"budget": asdict(plan), "warm_start": loaded}))
        return model

    def weights(self, model: Model[Any]) -> Arrays:
        return cast(_Weighted, model.runner).get_weights()

    def assign(self, model: Model[Any], weights: Arrays) -> None:
        cast(_Weighted, model.runner).assign(weights)
