"""Where each output lives. Names may be Snakemake wildcards, such as `{run}`."""

from dataclasses import dataclass
from pathlib import Path

from pairsight.core.model_folder import KEPT

STATE = Path(".pairsight")
"""Caches and job files. Deleting it loses nothing."""
INPUTS = STATE / "inputs.json"
CONFIG = Path("config/config.yaml")


@dataclass(frozen=True)
class Paths:
    results: Path

    def dataset(self, name: str) -> Path:
        return self.results / "_datasets" / name

    def weights(self, key: str) -> Path:
        return self.results / "_weights" / f"{key}.safetensors"

    def run(self, name: str) -> Path:
        return self.results / name

    def evaluation(self, run: str, other_dataset: str | None = None) -> Path:
        return self.run(run) / "on" / other_dataset if other_dataset else self.run(run)

    def encoded(self, run: str, part: object) -> Path:
        """Says that a part of the images is in the feature cache."""
        return STATE / "encoded" / self.results.name / run / f"{part}.json"

    def checkpoints(self, run: str, key: str) -> Path:
        """Outside the declared outputs, which Snakemake deletes when a job starts or fails."""
        return Path("checkpoints") / self.results.name / run / key

    @property
    def kept(self) -> Path:
        return KEPT / self.results.name

    @property
    def logs(self) -> Path:
        return Path("logs") / self.results.name

    @property
    def report(self) -> Path:
        return self.results / "report.html"

    @property
    def partial_report(self) -> Path:
        return self.report.with_suffix(".partial.html")

    @property
    def summary(self) -> Path:
        """DVC's metrics and plots, which may not lie inside another of its outputs."""
        return self.results.with_name(f"{self.results.name}-summary")
