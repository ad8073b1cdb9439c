"""A finished run's files, as the report reads them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from pairsight.core.model_folder import ModelFolder
from pairsight.data.store import dataset as stored_dataset
from pairsight.evaluation import results as stored_results
from pairsight.files import read_versioned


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
            read_versioned(scored / "metrics.json", stored_results.FORMAT_VERSION),
            read_versioned(scored / "details" / "figures.json", stored_results.FORMAT_VERSION),
            ModelFolder(trained).description,
            pd.read_csv(trained / "history.csv"),
            read_versioned(data / "manifest.json", stored_dataset.FORMAT_VERSION),
            trained == scored,
        )

    @property
    def warnings(self) -> list[str]:
        return [*self.model["calibration"].get("warnings", []), *self.details["warnings"]]
