"""The `model/` folder: `model.json`, `weights.safetensors` and more. None can hold code."""

import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pydantic
import safetensors.numpy

from pairsight import formats
from pairsight.core.model import Model
from pairsight.core.runner import Arrays
from pairsight.core.seen import Seen
from pairsight.core.settings import EvaluationSettings, Run, RunSettings, TaskSpec
from pairsight.data.shapes import guessed_shapes
from pairsight.errors import UserError
from pairsight.files import (
    Json,
    atomic_folder,
    file_digest,
    value_digest,
    write_bytes,
    write_json,
)

if TYPE_CHECKING:
    from pairsight.core.task import AnyTask

TUNING = "tuning.json"
KEPT = Path("kept-models")


def write_model(
    folder: Path, task: str, model: Model[Run], weights: Arrays, provenance: Json
) -> None:
    with atomic_folder(folder) as partial:
        write_bytes(partial / "weights.safetensors", safetensors.numpy.save(weights))
        description = {
            **formats.stamp("model"),
            "task": task,
            "weights_sha256": file_digest(partial / "weights.safetensors"),
            "calibration": model.calibration,
            "settings": model.settings.model_dump(mode="json"),
            "meta": model.meta,
            "provenance": provenance,
        }
        write_json(partial / "model.json", description)
        if model.seen:
            model.seen.write(partial)


def write_tuning(folder: Path, evaluation: EvaluationSettings) -> None:
    """Let a model folder's commands follow `evaluation` keys that changed after its training."""
    stored = formats.read("model", folder / "model.json")["settings"]["evaluation"]
    trained = type(evaluation).model_validate(stored).model_dump(mode="json")
    today = evaluation.model_dump(mode="json", exclude={"datasets", "examples"})
    if changed := {key: value for key, value in today.items() if value != trained[key]}:
        write_json(folder / TUNING, formats.stamp("tuning") | {"evaluation": changed})
    else:
        (folder / TUNING).unlink(missing_ok=True)


def last_kept(path: Path) -> Path | None:
    """For `results/<run>` or its `model` once that is gone, the one that was last there."""
    run = Path(os.path.abspath(path.parent if path.name == "model" else path))
    if (path / "model.json").is_file() or (run / "model" / "model.json").is_file():
        return None
    kept = (home / KEPT / run.parent.name / run.name for home in run.parent.parents)
    models = (file.parent for folder in kept for file in folder.glob("[!.]*/model/model.json"))
    return max(models, key=lambda model: model.parent.stat().st_mtime, default=None)


class StoredModel:
    """What a model folder and an export both say of their model."""

    def __init__(self, file: Path, kind: str) -> None:
        self.file, self.path = file, file.parent
        stored = formats.read_as_stored(file)
        self.description = formats.migrated(kind, stored, file)
        # The settings count too: the same weights give other vectors at another image size.
        self.key = value_digest([stored.get(part) for part in ("weights_sha256", "settings")])
        sections = ("settings", "meta", "calibration")
        if not all(isinstance(self.description.get(key), dict) for key in sections):
            raise UserError(f"{file} is damaged. Copy the model again.")
        self.task_name = str(self.description.get("task"))
        if (self.path / TUNING).is_file():
            tuned = formats.read("tuning", self.path / TUNING).get("evaluation", {})
            settings = self.description["settings"]
            settings["evaluation"] = settings.get("evaluation", {}) | tuned
            if "image_size" in tuned:
                self.key = value_digest([self.key, tuned["image_size"]])

    @cached_property
    def seen(self) -> Seen | None:
        return Seen.read(self.path)

    @property
    def trained_on_boxes(self) -> bool:
        return bool(self.description.get("provenance", self.description).get("boxes"))

    def shapes(self, task: "AnyTask | TaskSpec") -> Json:
        """Of the images that it has learnt from, as `data.shapes` has them."""
        kept = self.description.get("provenance", self.description).get("shapes")
        return kept or guessed_shapes(self.settings(task).framing()[0], self.trained_on_boxes)

    def settings(self, task: "AnyTask | TaskSpec") -> RunSettings:
        try:
            return task.run(self.description["settings"])
        except pydantic.ValidationError:
            raise UserError(
                f"{self.path}: {self.file.name} is damaged, or from a newer Pairsight. Restore it "
                "or upgrade."
            ) from None


class ModelFolder(StoredModel):
    def __init__(self, path: Path) -> None:
        """`path` may also be the run's folder."""
        found = [folder for folder in (path, path / "model") if (folder / "model.json").is_file()]
        if not found:
            raise UserError(f"{path} is not a model folder. Give one such as results/<run>/model.")
        super().__init__(found[0] / "model.json", "model")

    def settings(self, task: "AnyTask | TaskSpec") -> RunSettings:
        settings = super().settings(task)
        settings.check()
        return settings

    def weights(self) -> Arrays:
        file = self.path / "weights.safetensors"
        if not file.is_file() or file_digest(file) != self.description.get("weights_sha256"):
            raise UserError(f"{file} is missing or damaged. Copy the model again, or `dvc pull`.")
        return safetensors.numpy.load_file(file)
