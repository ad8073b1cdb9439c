"""The `model/` folder: `model.json` and `weights.safetensors`. Neither can hold code."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pydantic
import safetensors
import safetensors.numpy

from pairsight.errors import UserError
from pairsight.files import atomic_folder, file_digest, read_versioned, write_bytes, write_json
from pairsight.training.runtime import start_tensorflow
from pairsight.training.task import Task

if TYPE_CHECKING:
    from pairsight.training.devices import Devices
    from pairsight.training.model import Model

FORMAT_VERSION = 1


def save_model(model: Model, folder: Path, provenance: Mapping[str, Any]) -> dict[str, Any]:
    with atomic_folder(folder) as partial:
        write_bytes(partial / "weights.safetensors", safetensors.numpy.save(model.get_weights()))
        description = {
            "format_version": FORMAT_VERSION,
            "task": model.task.name,
            "weights_sha256": file_digest(partial / "weights.safetensors"),
            "calibration": model.calibration,
            "settings": model.settings.model_dump(mode="json"),
            "meta": model.meta,
            "provenance": provenance,
        }
        write_json(partial / "model.json", description)
    return description


def find_model(path: Path) -> Path:
    """The model folder at `path`, which may also be the run's folder."""
    for folder in (path, path / "model"):
        if (folder / "model.json").is_file():
            return folder
    raise UserError(f"{path} is not a model folder. Give one such as results/<run>/model.")


def describe_model(folder: Path) -> dict[str, Any]:
    return read_versioned(find_model(folder) / "model.json", FORMAT_VERSION)


def load_model(
    folder: Path, get_task: Callable[[str], Task], devices: Devices | None = None
) -> Model:
    description, weights = describe_model(folder), find_model(folder) / "weights.safetensors"
    try:
        task = get_task(description["task"])
        settings = task.run_type.model_validate(description["settings"])
        meta, calibration = description["meta"], description["calibration"]
        intact = weights.is_file() and file_digest(weights) == description["weights_sha256"]
    except (KeyError, pydantic.ValidationError):
        raise UserError(
            f"{folder}: model.json is damaged, or from a newer Pairsight. Restore it or upgrade."
        ) from None
    if not intact:
        raise UserError(f"{weights} is missing or damaged. Copy the model again, or `dvc pull`.")
    task.check_settings(settings)
    start_tensorflow()
    from pairsight.training.model import Model

    model = Model(task, settings, meta, devices)
    model.set_weights(safetensors.numpy.load_file(weights))
    model.calibration = calibration
    return model
