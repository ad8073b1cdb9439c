"""A finished run's files, as the report reads them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from pairsight import formats
from pairsight.core.model_folder import ModelFolder

RISING = 0.005
"""The gain of the last validation over all earlier ones that calls for more steps."""


@dataclass
class Result:
    """One run on one dataset."""

    run: str
    group: str
    dataset: str
    metrics: dict[str, Any]
    details: dict[str, Any]
    model: dict[str, Any]
    history: pd.DataFrame
    manifest: dict[str, Any]
    trained_here: bool = True

    @classmethod
    def read(
        cls, run: str, group: str, dataset: str, trained: Path, scored: Path, data: Path
    ) -> Self:
        return cls(
            run,
            group,
            dataset,
            formats.read("metrics", scored / "metrics.json"),
            formats.read("metrics", scored / "details" / "figures.json"),
            ModelFolder(trained).description,
            pd.read_csv(trained / "history.csv"),
            formats.read("shards", data / "manifest.json"),
            trained == scored,
        )

    def _still_rising(self) -> list[str]:
        column = next((name for name in self.history if name.startswith("val_")), None)
        points = self.history[["step", column]].dropna().to_numpy() if column else []
        if len(points) < 2 or (gain := points[-1][1] - max(p[1] for p in points[:-1])) < RISING:
            return []
        length = "steps" if self.model["settings"]["steps"] else "epochs"
        return [
            f"Validation was still rising at the end, by {100 * gain:.1f} points in the last "
            f"{points[-1][0] - points[-2][0]:,.0f} steps. Train for longer: set `{length}` to "
            f"{2 * self.model['settings'][length]:g} or more."
        ]

    @property
    def warnings(self) -> list[str]:
        rising = self._still_rising() if self.trained_here else []
        return [*self.model["calibration"].get("warnings", []), *self.details["warnings"], *rising]
