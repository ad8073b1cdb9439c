"""The `model/` folder: `model.json` and `weights.safetensors`. Neither can hold code."""

from pathlib import Path

import pydantic
import safetensors.numpy

from pairsight.core.model import Model
from pairsight.core.runner import Arrays
from pairsight.core.settings import Run, RunSettings
from pairsight.core.task import AnyTask
from pairsight.errors import UserError
from pairsight.files import (
    Json,
    atomic_folder,
    file_digest,
    read_versioned,
    write_bytes,
    write_json,
)

FORMAT_VERSION = 1


def write_model(
    folder: Path, task: str, model: Model[Run], weights: Arrays, provenance: Json
) -> None:
    with atomic_folder(folder) as partial:
        write_bytes(partial / "weights.safetensors", safetensors.numpy.save(weights))
        description = {
            "format_version": FORMAT_VERSION,
            "task": task,
            "weights_sha256": file_digest(partial / "weights.safetensors"),
            "calibration": model.calibration,
            "settings": model.settings.model_dump(mode="json"),
            "meta": model.meta,
            "provenance": provenance,
        }
        write_json(partial / "model.json", description)


class ModelFolder:
    def __init__(self, path: Path) -> None:
        """`path` may also be the run's folder."""
        found = [folder for folder in (path, path / "model") if (folder / "model.json").is_file()]
        if not found:
            raise UserError(f"{path} is not a model folder. Give one such as results/<run>/model.")
        self.path = found[0]
        self.description = read_versioned(self.path / "model.json", FORMAT_VERSION)
        sections = ("settings", "meta", "calibration")
        if not all(isinstance(self.description.get(key), dict) for key in sections):
            raise UserError(f"{self.path / 'model.json'} is damaged. Copy the model again.")
        self.task_name = str(self.description.get("task"))

    def settings(self, task: AnyTask) -> RunSettings:
        try:
            settings = task.run_type.model_validate(self.description["settings"])
        except pydantic.ValidationError:
            raise UserError(
                f"{self.path}: model.json is damaged, or from a newer Pairsight. Restore it or "
                "upgrade."
            ) from None
        settings.check()
        return settings

    def weights(self) -> Arrays:
        file = self.path / "weights.safetensors"
        if not file.is_file() or file_digest(file) != self.description.get("weights_sha256"):
            raise UserError(f"{file} is missing or damaged. Copy the model again, or `dvc pull`.")
        return safetensors.numpy.load_file(file)
