"""The record of a dataset's splits, by which its individuals stay where they are."""

import logging
from pathlib import Path

from pairsight import formats
from pairsight.data.settings import DatasetSettings
from pairsight.errors import UserError
from pairsight.files import write_json
from pairsight.workflow.paths import CONFIG, Paths

log = logging.getLogger(__name__)


class SplitRecord:
    """The `latest` lies among the results. A copy joins the config once the data alone would give
    other splits, since the project cannot be rebuilt without it."""

    def __init__(self, paths: Paths, name: str, dataset: DatasetSettings) -> None:
        self.latest = paths.dataset(name) / "splits.json"
        self.versioned = CONFIG.parent / "splits" / paths.results.name / f"{name}.json"
        keys = {"split_seed", "val_fraction", "test_fraction"}
        self.drawn_by = dataset.model_dump(include=keys) | {"given": sorted(dataset.sources())}

    def _read(self, file: Path) -> dict[str, str]:
        try:
            found = formats.read("splits", file) if file.exists() else {}
        except UserError as error:
            raise UserError(f"{error} After a merge, keep the lines of both sides.") from None
        return found["placed"] if found.get("drawn_by") == self.drawn_by else {}

    def read(self) -> dict[str, str]:
        return self._read(self.latest) | self._read(self.versioned)

    def write(self, placed: dict[str, str], needed: bool) -> None:
        """An individual that has left the data keeps its place, should it return."""
        before = {key: split for key, split in self.read().items() if not key.startswith("path")}
        content = {"drawn_by": self.drawn_by, "placed": dict(sorted((before | placed).items()))}
        write_json(self.latest, formats.stamp("splits") | content)
        if needed and not placed.items() <= self._read(self.versioned).items():
            write_json(self.versioned, formats.stamp("splits") | content)
            log.info("%s keeps each individual in its earlier split. Commit it.", self.versioned)
