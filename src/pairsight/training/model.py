"""A model whose runner is TensorFlow's, so that it can be trained, saved and exported."""

from pathlib import Path

import keras

from pairsight.backbones.graphs.encoder import weights_digest
from pairsight.backbones.normalization import NormSettings
from pairsight.core.model import Model
from pairsight.core.model_folder import write_model
from pairsight.core.settings import Run
from pairsight.core.task import AnyTask
from pairsight.data.store.dataset import Dataset
from pairsight.files import Json
from pairsight.training.devices import Devices
from pairsight.training.runner import TensorFlowRunner


class KerasModel(Model[Run]):
    runner: TensorFlowRunner

    def __init__(
        self,
        task: AnyTask,
        settings: Run,
        meta: Json,
        devices: Devices | None = None,
        *,
        norm: NormSettings | None = None,
        precision: str = "float32",
    ) -> None:
        self.task, devices = task, devices or Devices()
        policy = keras.config.dtype_policy()
        keras.config.set_dtype_policy(precision)
        try:
            with devices.strategy.scope():
                network = task.network(settings, meta, norm or NormSettings())
        finally:
            keras.config.set_dtype_policy(policy)
        readers = max(1, devices.threads // 2)
        super().__init__(TensorFlowRunner(network, devices), settings, meta, readers=readers)

    def fingerprint(self) -> object:
        """For `identity`. A count in `meta` only sets shapes, which the weights show."""
        meta = {key: value for key, value in self.meta.items() if not isinstance(value, int)}
        weights = weights_digest(self.runner.get_weights())
        return weights, self.settings.training_key(), meta, self.runner.devices.kind

    def calibrate(self, data: Dataset) -> None:
        self.calibration = self.task.calibrate(self, data)
        self.runner.network.adopt(self.calibration)

    def save(self, folder: Path, provenance: Json) -> None:
        write_model(folder, self.task.name, self, self.runner.get_weights(), provenance)
