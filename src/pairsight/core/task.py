"""What a task supplies to the engine. Only its `network` may import TensorFlow."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar, Generic, TypeVar

import numpy as np
import pandas as pd

from pairsight.core.engine import Engine, TrainingResult
from pairsight.core.model import Model, Others
from pairsight.core.runner import Arrays
from pairsight.core.sampling import Sampler
from pairsight.core.settings import Run, RunSettings, TaskSpec
from pairsight.data.lists import Lists
from pairsight.data.settings import DatasetSettings
from pairsight.data.store.dataset import Arranged, Dataset
from pairsight.evaluation.results import Evaluation
from pairsight.files import Json

if TYPE_CHECKING:
    from pairsight.backbones.normalization import NormSettings
    from pairsight.core.network import Network

Data = TypeVar("Data", bound=DatasetSettings)


class Task(ABC, Generic[Data, Run]):
    predictor: ClassVar[str] = "pairsight.inference.predictor:Predictor"
    """The `module:Class` of what `pairsight.load` returns."""
    usual_view: ClassVar[tuple[float, float]] = (0, 0)
    """`RunSettings.finest_view` before there is a run, if the usual `max_side` is too small."""

    def __init__(self, spec: TaskSpec) -> None:
        self.name, self.run = spec.name, spec.run

    @abstractmethod
    def read(self, dataset: Data) -> Lists:
        """Read the lists, without decoding an image."""

    @abstractmethod
    def describe(self, scanned: Lists) -> Json:
        """Counts of what `train` holds, for `pairsight check`; `warnings` may be among them."""

    @abstractmethod
    def arrange(self, scanned: Lists, dataset: Data) -> Arranged:
        """Make any missing split, audit the labels, and turn the rows into arrays."""

    def check_evaluation(self, settings: Run, data: Dataset) -> None:
        """Raise UserError if `evaluate` cannot work on this data. It runs before training."""

    @abstractmethod
    def sampler(self, settings: Run, data: Dataset) -> Sampler:
        """Training batches. Raises UserError if the run does not suit the data."""

    @abstractmethod
    def network(self, settings: Run, meta: Json, norm: "NormSettings") -> "Network":
        """A network with all its variables made. `meta` is the dataset's."""

    def adapt(self, settings: Run, data: Dataset, on_cpu: bool) -> tuple[Json, str]:
        """Keys that suit the run to its data and machine, and a clause that says to what."""
        return {}, ""

    def make_model(self, engine: Engine, settings: Run, data: Dataset) -> TrainingResult[Run]:
        """The run's model. By default it is one training."""
        model = engine.train(settings, data)
        return TrainingResult(model, learner=model)

    @abstractmethod
    def validate(self, model: Model[Run], data: Dataset) -> dict[str, float]:
        """Metrics on the validation split. The first decides what is best; higher is better."""

    def at_chance(self, metrics: dict[str, float], data: Dataset) -> bool:
        """Whether a guess would give these results of `validate`."""
        return False

    def calibrate(self, model: Model[Run], data: Dataset) -> Json:
        """Fit, on the validation split, what inference needs beside the weights.

        A `warnings` list among the values reaches the report.
        """
        return {}

    def pictures(self, model: Model[Run], data: Dataset) -> dict[str, list[np.ndarray]]:
        """Named RGB pictures of the model at work on validation images, for TensorBoard."""
        return {}

    @abstractmethod
    def evaluate(self, model: Model[Run], data: Dataset, others: Others) -> Evaluation:
        """Score the test split."""

    def add_untrained(
        self,
        evaluation: Evaluation,
        model: Model[Run],
        data: Dataset,
        start: Callable[[Run], Model[Run]],
    ) -> None:
        """Add what the run's pretrained weights give with no training.

        `start` builds a model with those weights, or raises UserError if they are out of reach.
        """

    def encode(self, engine: Engine, settings: Run, data: Dataset, images: np.ndarray) -> None:
        """Fill the feature cache for these images, in a run that `encodes_first`."""
        raise NotImplementedError

    def mine(self, engine: Engine, settings: Run, data: Dataset) -> tuple[Arrays, pd.DataFrame]:
        """Arrays that replace the dataset's in this run, and the same as a table.

        Only tasks whose settings can name a `mining_run` need it.
        """
        raise NotImplementedError

    @abstractmethod
    def predict(self, model: Model[Run], references: list[str]) -> list[Json]:
        """One JSON record for each image file."""


AnyTask = Task[DatasetSettings, RunSettings]
"""A task as the engine sees it, which hands it only settings of its own two types."""
