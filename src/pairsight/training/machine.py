"""A job's devices, for which TensorFlow starts only if it is needed."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from pairsight.core.model import Model
from pairsight.core.runner import Arrays, DirectRunner
from pairsight.core.settings import Run
from pairsight.errors import UserError, suggest
from pairsight.files import Json
from pairsight.runtime import start_tensorflow

if TYPE_CHECKING:
    from pairsight.training.devices import Devices

RUNTIMES = ("onnx", "tensorflow")


def chosen_runtime() -> str:
    if (chosen := os.environ.get("PAIRSIGHT_RUNTIME", "").lower()) and chosen not in RUNTIMES:
        raise UserError(f"PAIRSIGHT_RUNTIME is '{chosen}'. {suggest(chosen, RUNTIMES)}")
    return chosen


@dataclass
class Machine:
    threads: int
    open_devices: Callable[[], Devices]
    kind: str = "CPU"
    chief: bool = True

    @classmethod
    def of(cls, devices: Devices) -> Machine:
        machine = cls(devices.threads, lambda: devices, devices.kind, devices.chief)
        _ = machine.devices
        return machine

    @cached_property
    def devices(self) -> Devices:
        start_tensorflow()
        return self.open_devices()

    def describe(self) -> str:
        started = "devices" in vars(self)
        return self.devices.describe() if started else f"1 CPU replica(s), {self.threads} thread(s)"

    def direct_model(self, settings: Run, weights: Arrays, meta: Json) -> Model[Run]:
        """For settings that have a `direct_runner`."""
        if tensorflow := self.kind == "GPU" or chosen_runtime() == "tensorflow":
            _ = self.devices
        runner: DirectRunner = resolve_name(str(settings.direct_runner()))(
            settings, weights, self.threads, tensorflow
        )
        return Model(runner, settings, meta, readers=self.threads)
