"""What `pairsight.load` returns."""

import os
from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd

from pairsight.core.model import Model
from pairsight.core.model_folder import ModelFolder
from pairsight.core.settings import RunSettings
from pairsight.core.task import AnyTask
from pairsight.data.lists import Lists
from pairsight.data.settings import DatasetSettings
from pairsight.errors import UserError
from pairsight.files import Json
from pairsight.inference.inputs import read_image_list
from pairsight.inference.records import Record
from pairsight.inference.sources import Source, Sources, as_files, as_list, name_of


class Predictor:
    """A trained model. Images are paths, uint8 RGB arrays or Pillow images."""

    def __init__(
        self, stored: ModelFolder, task: AnyTask, start: Callable[[], Model[RunSettings]]
    ) -> None:
        self.folder, self.description, self.task = stored.path, stored.description, task
        self.calibration: Json = stored.description["calibration"]
        self._start = start

    def __repr__(self) -> str:
        return f"<Pairsight {self.task.name} model from {self.folder}>"

    @cached_property
    def model(self) -> Model[RunSettings]:
        return self._start()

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
        return read_image_list(path, dataset, lists)

    def predict_rows(self, rows: pd.DataFrame) -> list[Record]:
        return self.predict(rows["image"].tolist())

    def _needs_pairs(self, action: str) -> UserError:
        return UserError(
            f"{self.folder} holds a model of the {self.task.name} task, and `{action}` needs one "
            "of the reid task. Use `predict`, or give another model."
        )

    def embed(self, images: Sources) -> np.ndarray:
        """(images, length): a unit vector for each image."""
        raise self._needs_pairs("embed")

    def encode(self, images: Sources) -> dict[str, np.ndarray]:
        """All that the matcher needs of each image, by name, with a row per image."""
        raise self._needs_pairs("encode")

    def compare(self, a: Source, b: Source) -> Record:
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
        gallery: str | os.PathLike[str],
        *,
        top: int = 10,
        shortlist: int = 100,
        index: str | os.PathLike[str] | None = None,
    ) -> Record:
        """The `top` matches of each query among the images under the folder `gallery`."""
        raise self._needs_pairs("search")
