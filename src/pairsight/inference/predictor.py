"""What `pairsight.load` returns. Tables are imported late, since one `compare` needs none."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pydantic

from pairsight.core.model import Model
from pairsight.core.model_folder import StoredModel
from pairsight.core.settings import RunSettings, TaskSpec
from pairsight.data.references import is_box
from pairsight.data.settings import DatasetSettings
from pairsight.errors import UserError, some
from pairsight.files import Json
from pairsight.inference.records import Record
from pairsight.inference.sources import Source, Sources, as_files, as_list, name_of

if TYPE_CHECKING:
    import pandas as pd

    from pairsight.core.task import AnyTask
    from pairsight.data.lists import Lists

Location = str | os.PathLike[str]
Keys = Mapping[str, Any]
"""Dataset keys, such as `{"on_bad_rows": "skip"}`."""


class Predictor:
    """A trained model. Images are paths, uint8 RGB arrays or Pillow images."""

    def __init__(
        self,
        stored: StoredModel,
        spec: TaskSpec,
        task: Callable[[], AnyTask],
        start: Callable[[], Model[RunSettings]],
    ) -> None:
        self.stored, self.folder, self.description = stored, stored.path, stored.description
        self.calibration: Json = stored.description["calibration"]
        self.spec, self._task, self._start = spec, task, start

    def __repr__(self) -> str:
        return f"<Pairsight {self.spec.name} model from {self.folder}>"

    @property
    def task(self) -> AnyTask:
        return self._task()

    @cached_property
    def model(self) -> Model[RunSettings]:
        return self._start()

    @property
    def shapes(self) -> Json | None:
        """Of the crops that it knows. None for a model that whole photos cannot mislead."""
        return None

    def predict(self, images: Sources) -> list[Record]:
        """A record for each image. Its `image` is the path, or None if there is none."""
        sources = as_list(images)
        with as_files(sources) as files:
            records = self.task.predict(self.model, files)
        return [
            {"image": name_of(source)} | record
            for source, record in zip(sources, records, strict=True)
        ]

    def read_list(self, path: str, dataset: DatasetSettings, lists: Lists) -> pd.DataFrame:
        """The rows of a list that is given to `pairsight predict`."""
        from pairsight.inference.inputs import read_image_list

        return read_image_list(path, dataset, lists)

    def predict_rows(self, rows: pd.DataFrame) -> list[Record]:
        return self.predict(rows["image"].tolist())

    def dataset(
        self, source: Location, root: Location | None, keys: Keys | None
    ) -> DatasetSettings:
        """How a list or folder is to be read."""
        values = {"root": root and os.fspath(root), **(keys or {})}
        values |= {"task": self.spec.name, "train": os.path.expanduser(source)}
        try:
            return self.spec.dataset_type.model_validate(values)
        except pydantic.ValidationError as error:
            fault = error.errors()[0]
            place = ".".join(map(str, fault["loc"]))
            raise UserError(f"settings: {place}: {fault['msg']}. Give dataset keys.") from None

    def warnings(self, references: Iterable[str | None]) -> list[str]:
        """The model's own, and one for images without a box if it only ever saw boxes."""
        warnings = list(self.calibration.get("warnings", []))
        names = dict.fromkeys(references) if self.stored.trained_on_boxes else ()
        # They may be crops, so they are not refused.
        if whole := [name for name in names if name and not is_box(name)]:
            warnings.append(
                f"This model was trained on boxes cut from photos, and {len(whole):,} of these "
                f"images come without a box ({some(whole)}). If they are whole photos, the answers "
                "will be poor: crop them, give a list with a `bbox` column, or name the box as in "
                "photo.jpg#xywh=40,10,120,300."
            )
        return warnings

    def evaluate(
        self,
        labelled: Location,
        gallery: Location | None = None,
        *,
        root: Location | None = None,
        settings: Keys | None = None,
    ) -> Record:
        """The workflow's metrics and intervals on a list or folder of labelled images."""
        from pairsight.data.store.ingest import SIZING
        from pairsight.inference.assessment import assess

        if gallery is not None:
            raise self._needs_pairs("evaluate --gallery")
        sizing = {key: value for key, value in self.description["meta"].items() if key in SIZING}
        dataset = self.dataset(labelled, root, sizing | dict(settings or {}))
        return assess(
            self.task, lambda: self.model, dataset, self.warnings, self.stored.seen, self.shapes
        )

    def _needs_pairs(self, action: str) -> UserError:
        return UserError(
            f"{self.folder} holds a model of the {self.spec.name} task, and `{action}` needs "
            "one of the reid task. Use `predict`, or give another model."
        )

    def embed(self, images: Sources) -> np.ndarray:
        """(images, length): a unit vector for each image."""
        raise self._needs_pairs("embed")

    def encode(self, images: Sources) -> dict[str, np.ndarray]:
        """All that the matcher needs of each image, by name, with a row per image."""
        raise self._needs_pairs("encode")

    def compare(self, a: Source, b: Source, *, settings: Keys | None = None) -> Record:
        """Whether two images show one identity, and how far that can be trusted."""
        raise self._needs_pairs("compare")

    def compare_pairs(self, a: Sources, b: Sources) -> list[Record]:
        """The verdict on each pair (a[i], b[i]). A path that repeats is encoded once."""
        raise self._needs_pairs("compare")

    def explain(self, a: Source, b: Source) -> np.ndarray:
        """An RGB picture of the pair, and of where the matcher looked."""
        raise self._needs_pairs("explain")

    def search(
        self,
        queries: Sources,
        gallery: Location,
        *,
        top: int = 10,
        shortlist: int = 100,
        index: Location | None = None,
        root: Location | None = None,
        settings: Keys | None = None,
    ) -> Record:
        """The `top` matches of each query among the images of the folder or list `gallery`."""
        raise self._needs_pairs("search")

    def identify(
        self,
        images: Sources,
        known: Location | Sequence[Location],
        *,
        false_match_rate: float = 0.05,
        miss_rate: float = 0.05,
        top: int = 3,
        root: Location | None = None,
        settings: Keys | None = None,
    ) -> Record:
        """Name each image from the lists or folders `known`, or call it new, or leave it open."""
        raise self._needs_pairs("identify")

    def group(
        self,
        images: Sources,
        *,
        strictness: float = 1.0,
        root: Location | None = None,
        settings: Keys | None = None,
    ) -> Record:
        """Sort unlabelled images into individuals."""
        raise self._needs_pairs("group")

    def review(
        self,
        labelled: Location,
        *,
        top: int | None = None,
        root: Location | None = None,
        settings: Keys | None = None,
    ) -> Record:
        """The labels of a list or folder that are most likely to be wrong."""
        raise self._needs_pairs("review")
