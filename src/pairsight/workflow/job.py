"""One job: its frozen file, and what Snakemake granted it."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pairsight.core.settings import RunSettings
from pairsight.data.store.dataset import Dataset
from pairsight.files import value_digest
from pairsight.tasks import get_spec, get_task
from pairsight.workflow.paths import STATE, Paths

if TYPE_CHECKING:
    from pairsight.core.task import AnyTask


@dataclass
class Job:
    file: Path
    log: Path = Path()
    threads: int = 1
    gpus: int = 0
    worker: bool = False
    """Whether this process is one of several, each on its own node."""

    @cached_property
    def content(self) -> dict[str, Any]:
        return dict(json.loads(self.file.read_text(encoding="utf-8")))

    @property
    def kind(self) -> str:
        return str(self.content["kind"])

    @property
    def outputs(self) -> list[Path]:
        return [*map(Path, self.content["outputs"])]

    @property
    def inputs(self) -> list[Path]:
        return [*map(Path, self.content["inputs"])]

    @property
    def needs(self) -> list[Path]:
        """The inputs, and what a finished model outlasts: starting weights and encoded images."""
        key = self.content["weights"] if self.kind in ("encode", "train") else None
        weights = [self.paths.weights(key).with_suffix(".json")] if key else []
        return [*self.inputs, *weights, *map(Path, self.content.get("encoded", ()))]

    @property
    def lasts(self) -> bool:
        """Whether its outputs are wanted for their own sake."""
        return self.kind not in ("weights", "encode")

    @property
    def trigger(self) -> Path:
        """An input of its rule, whose name outlasts the job's key."""
        return STATE / "triggers" / value_digest(self.content["outputs"][0])

    @property
    def refusal(self) -> Path:
        """Holds the reason for a failure that a retry would only repeat."""
        return self.file.with_suffix(".refused")

    def refused(self) -> bool:
        # Listing the folder renews what a network file system remembers of it.
        return self.refusal in self.file.parent.glob("*.refused")

    @property
    def name(self) -> str:
        """Of the run or the dataset."""
        return str(self.content["name"])

    @property
    def paths(self) -> Paths:
        return Paths(Path(self.content["results"]))

    @property
    def task(self) -> "AnyTask":
        return get_task(self.content["task"])

    @cached_property
    def settings(self) -> RunSettings:
        return get_spec(self.content["task"]).run(self.content["settings"])

    def dataset(self, name: str | None = None) -> Dataset:
        return Dataset(self.paths.dataset(name or self.settings.dataset))
