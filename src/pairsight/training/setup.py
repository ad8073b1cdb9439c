"""A model as it stands before its first step."""

from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from pairsight.backbones.build import named_variables
from pairsight.backbones.normalization import NormSettings
from pairsight.backbones.prepared import read_conventions
from pairsight.backbones.warm_start import warm_start
from pairsight.core.budget import Budget
from pairsight.core.scopes import check_scopes, in_scope
from pairsight.core.settings import RunSettings
from pairsight.core.task import AnyTask
from pairsight.data.store.dataset import Dataset
from pairsight.training.devices import Devices
from pairsight.training.model import KerasModel
from pairsight.training.precision import chosen_precision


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


def _suited(settings: RunSettings, weights: Path | None) -> RunSettings:
    """The model stores these, and is then built in the same way without the file."""
    found = {
        name: read_conventions(weights, name) for name in settings.starting_weights() if weights
    }
    return settings.with_conventions(found)


def _load(model: KerasModel[RunSettings], weights: Path) -> dict[str, Any]:
    """Returns the account of the first backbone that has weights."""
    network, starting = model.runner.network, model.settings.starting_weights()
    if separate := network.separate_parts():
        accounts = [
            warm_start(separate[name], [separate[name]], weights, own, backbone=name)
            for name, own in starting.items()
        ]
    else:
        parts, scopes = network.pretrained_parts(), network.label_scopes()
        accounts = [
            warm_start(network, parts, weights, own, backbone=name, label_scopes=scopes)
            for name, own in starting.items()
        ]
    return accounts[0].summary() if accounts else {}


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
    precision = chosen_precision(settings, devices)
    keras.utils.set_random_seed(settings.seed)
    norm = NormSettings(
        momentum=plan.batch_norm_momentum,
        frozen=settings.freeze_batch_norm,
        synchronized=settings.sync_batch_norm,
    )
    settings = _suited(settings, weights)
    model = KerasModel(task, settings, data.meta, devices, norm=norm, precision=precision)
    loaded = _load(model, weights) if weights else {}
    _freeze(model, settings.freeze)
    return model, loaded


def frozen_model(
    task: AnyTask, settings: RunSettings, data: Dataset, devices: Devices, weights: Path | None
) -> tuple[KerasModel[RunSettings], dict[str, Any]]:
    """The same for a model that takes no step. It computes in float32, as stored models do."""
    keras.utils.set_random_seed(settings.seed)
    model = KerasModel(task, _suited(settings, weights), data.meta, devices)
    return model, _load(model, weights) if weights else {}
