"""What a task supplies to the engine. Importing a task must not import TensorFlow or pandas."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from pairsight.backbones.catalog import get_backbone
from pairsight.data.settings import DatasetSettings
from pairsight.training.settings import RunSettings

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from pairsight.backbones.normalization import NormSettings
    from pairsight.data.dataset import Arranged, Dataset
    from pairsight.data.lists import Lists
    from pairsight.training.model import Model
    from pairsight.training.network import Network
    from pairsight.training.results import Evaluation
    from pairsight.training.sampling import Sampler


class Task(ABC):
    """`dataset` and `settings` arguments are instances of the task's own two types."""

    name: ClassVar[str]
    dataset_type: ClassVar[type[DatasetSettings]]
    run_type: ClassVar[type[RunSettings]]
    presets: ClassVar[Mapping[str, Mapping[str, Any]]]
    generators: ClassVar[Mapping[str, str]] = {}
    """Synthetic dataset name to the `module:function` that draws it into a folder."""

    @abstractmethod
    def read(self, dataset: Any) -> Lists:
        """Read the lists, without opening an image."""

    @abstractmethod
    def describe(self, scanned: Lists) -> dict[str, Any]:
        """Counts of what `train` holds, for `pairsight check`; `warnings` may be among them."""

    @abstractmethod
    def arrange(self, scanned: Lists, dataset: Any) -> Arranged:
        """Make any missing split, audit the labels, and turn the rows into arrays."""

    def check_settings(self, settings: Any) -> None:
        """Raise UserError for a run that cannot work on any data."""
        get_backbone(settings.backbone).check(settings.top_endpoint(), settings.image_size)

    def check_evaluation(self, settings: Any, data: Dataset) -> None:  # noqa: B027
        """Raise UserError if `evaluate` cannot work on this data. It runs before training."""

    @abstractmethod
    def sampler(self, settings: Any, data: Dataset) -> Sampler:
        """Training batches. Raises UserError if the run does not suit the data."""

    @abstractmethod
    def network(self, settings: Any, meta: Mapping[str, Any], norm: NormSettings) -> Network:
        """A network with all its variables made. `meta` is the dataset's."""

    @abstractmethod
    def prepare(self, settings: Any, image: np.ndarray) -> np.ndarray:
        """A decoded image as the network takes it outside training: uint8, at a fixed size."""

    @abstractmethod
    def validate(self, model: Model, data: Dataset) -> dict[str, float]:
        """Metrics on the validation split. The first decides what is best; higher is better."""

    def calibrate(self, model: Model, data: Dataset) -> dict[str, Any]:
        """Fit, on the validation split, what inference needs beside the weights.

        A `warnings` list among the values reaches the report.
        """
        return {}

    def pictures(self, model: Model, data: Dataset) -> dict[str, list[np.ndarray]]:
        """Named RGB pictures of the model at work on validation images, for TensorBoard."""
        return {}

    @abstractmethod
    def evaluate(
        self, model: Model, data: Dataset, options: Any, others: Callable[[str], Model]
    ) -> Evaluation:
        """Score the test split. `options` is the run's `evaluation`; `others` loads other runs."""

    def mine(
        self, model: Model, settings: Any, data: Dataset
    ) -> tuple[dict[str, np.ndarray], pd.DataFrame]:
        """Arrays that replace the dataset's in this run, and the same as a table.

        Only tasks whose settings can name a `mining_run` need it.
        """
        raise NotImplementedError

    @abstractmethod
    def predict(self, model: Model, references: list[str]) -> list[dict[str, Any]]:
        """One JSON record for each image file."""
