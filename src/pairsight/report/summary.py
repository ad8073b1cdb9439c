"""The metrics and curves of all runs, in the files that DVC compares."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from pairsight.files import write_csv, write_json
from pairsight.report.results import Result


def write_summary(results: Sequence[Result], folder: Path) -> None:
    metrics = {
        result.run if result.trained_here else f"{result.run} on {result.dataset}": {
            key: result.metrics[key] for key in result.details["headline"]
        }
        for result in results
    }
    write_json(folder / "metrics.json", metrics)
    # A column per run would change with the config, which dvc.yaml cannot follow.
    histories = {result.run: result.history[["step", "loss"]] for result in results}
    write_csv(folder / "curves.csv", pd.concat(histories, names=["run"]).reset_index("run"))
