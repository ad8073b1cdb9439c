"""A model as it stands before its first step."""

from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from pairsight.backbones.build import named_variables
from pairsight.backbones.normalization import NormSettings
from pairsight.backbones.warm_start import warm_start
from pairsight.core.budget import Budget
from pairsight.core.settings import RunSettings
from pairsight.core.task import AnyTask
from pairsight.data.store.dataset import Dataset
from pairsight.training.devices import Devices
from pairsight.training.model import KerasModel
from pairsight.training.scopes import check_scopes, in_scope


def _freeze(model: KerasModel[RunSettings], scopes: list[str]) -> None:
    check_scopes("freeze", scopes, model.runner.variables)
    frozen = {
        id(v)
        for name, v in model.runner.variables.items()
        if any(in_scope(name, s) for s in scopes)
    }
    for layer in model.runner.network._flatten_layers() if frozen else []:
        own = named_variables(layer).values()
        if own and all(id(variable) in frozen for variable in own):
            layer.trainable = False
    for variable in model.runner.variables.values():
        if id(variable) in frozen:
            variable.trainable = False


def initial_model(
    task: AnyTask,
    settings: RunSettings,
    data: Dataset,
    plan: Budget,
    devices: Devices,
    weights: Path | None = None,
) -> tuple[KerasModel[RunSettings], dict[str, Any]]:
    """The seeded, warm-started model, and an account of what `weights` supplied."""
    if settings.deterministic:
        tf.config.experimental.enable_op_determinism()
    keras.utils.set_random_seed(settings.seed)
    norm = NormSettings(
        momentum=plan.batch_norm_momentum,
        frozen=settings.freeze_batch_norm,
        synchronized=settings.sync_batch_norm,
    )
    model = KerasModel(task, settings, data.meta, devices, norm=norm, precision=settings.precision)
    loaded = {}
    if weights:
        parts = model.runner.network.pretrained_parts()
        loaded = warm_start(model.runner.network, parts, weights, settings.weights).summary()
    _freeze(model, settings.freeze)
    return model, loaded
