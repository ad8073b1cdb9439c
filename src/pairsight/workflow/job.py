"""One job: its frozen file, and what Snakemake granted it."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pairsight.core.settings import RunSettings
from pairsight.data.store.dataset import Dataset
from pairsight.tasks import get_task
from pairsight.workflow.paths import Paths

if TYPE_CHECKING:
    from pairsight.core.task import AnyTask


@dataclass
class Job:
    file: Path
    log: Path
    threads: int = 1
    gpus: int = 0
    worker: bool = False
    """Whether this process is one of several, each on its own node."""

    @cached_property
    def content(self) -> dict[str, Any]:
        return dict(json.loads(self.file.read_text(encoding="utf-8")))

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
        return self.task.run(self.content["settings"])

    def dataset(self, name: str | None = None) -> Dataset:
        return Dataset(self.paths.dataset(name or self.settings.dataset))
