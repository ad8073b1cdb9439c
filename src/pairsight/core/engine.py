"""What the engine lends to a task that makes its model in several steps."""

from dataclasses import dataclass, field
from typing import Any, Generic, Protocol

from pairsight.core.model import Model
from pairsight.core.runner import Arrays
from pairsight.core.settings import Run
from pairsight.data.store.dataset import Dataset
from pairsight.files import Json


class Engine(Protocol):
    def start(self, settings: Run, data: Dataset | None = None) -> Model[Run]:
        """A model with the starting weights of its settings. `data` is the job's if unset."""

    def start_tensorflow(self) -> None:
        """Before a task imports Keras. A model with a `DirectRunner` has not needed it."""

    def miner(self) -> Model[Any]:
        """The finished model of the run's `mining_run`."""

    def train(
        self, settings: Run, data: Dataset, label: str = "", weights: Arrays | None = None
    ) -> Model[Run]:
        """A trained, calibrated model. Each training of a job needs its own `label`.

        `weights` replace some of those that it starts from.
        """

    def weights(self, model: Model[Run]) -> Arrays:
        """Of a model that this engine made."""

    def assign(self, model: Model[Run], weights: Arrays) -> None:
        """Replace these weights, and leave the others."""


@dataclass
class TrainingResult(Generic[Run]):
    model: Model[Run]
    """Calibrated. Its settings are stored with it, and may be more definite than the run's."""
    learner: Model[Any] | None
    """The model whose gradient steps went into it."""
    facts: Json = field(default_factory=dict)
    """For the provenance. The report shows `trials`, `trials_note` and `pinned`."""
