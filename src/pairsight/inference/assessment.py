"""The workflow's evaluation of a model on any labelled data, with no project around it."""

import json
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

import pandas as pd

from pairsight.core.model import Model
from pairsight.core.settings import RunSettings
from pairsight.core.task import AnyTask
from pairsight.data.audit import FITTED_SPLITS
from pairsight.data.lists import Lists
from pairsight.data.settings import DatasetSettings
from pairsight.data.store.dataset import Arranged, Dataset
from pairsight.data.store.ingest import ingest, with_skipped
from pairsight.errors import UserError
from pairsight.inference.inputs import without_split_cautions
from pairsight.inference.records import Record


def _held_out(task: AnyTask, dataset: DatasetSettings) -> Lists:
    """The rows to score: all, unless the source has a split of its own that is held out."""
    lists = task.read(dataset)
    if lists.divided and len(dataset.sources()) == 1 and Path(dataset.train).is_file():
        # As `test`, a list is divided by its own column alone, and not by its images' folders.
        lists = task.read(dataset.model_copy(update={"test": dataset.train}))
    held = {split: rows for split, rows in lists.frames.items() if split not in FITTED_SPLITS}
    cautions = without_split_cautions(lists.cautions)
    if lists.divided and held:
        cautions.append(
            f"{dataset.train} gives its own splits: only {' and '.join(held)} is scored."
        )
    frames = held or {"test": lists.first_list()}
    return replace(lists, frames=frames, cautions=cautions, divided=[])


def _no_other_run(run: str) -> NoReturn:
    raise UserError(f"This model is evaluated together with the run {run}. Use the workflow.")


def assess(
    task: AnyTask,
    start: Callable[[], Model[RunSettings]],
    dataset: DatasetSettings,
    check_images: Callable[[list[str]], list[str]],
) -> Record:
    """What `metrics.json` would hold, and `warnings`. The data is checked before `start`."""
    lists, warnings = _held_out(task, dataset), []

    def arrange(scanned: Lists) -> Arranged:
        # Tasks arrange whole datasets. The scored rows stand in for the splits that are not read.
        rows = pd.concat(scanned.frames.values(), ignore_index=True)
        whole = replace(scanned, frames=dict.fromkeys(FITTED_SPLITS, rows) | scanned.frames)
        try:
            arranged = task.arrange(whole, dataset)
        except UserError as error:
            cause = str(error).replace("the train split", "the list").replace("training ", "")
            raise UserError(cause) from None
        found = [*lists.warnings, *task.describe(whole).get("warnings", [])]
        warnings.extend(with_skipped(found + check_images(scanned.names), scanned))
        return replace(arranged, images={})

    with tempfile.TemporaryDirectory(prefix="pairsight-") as scratch:
        folder = Path(scratch)
        ingest(lists, dataset, arrange, folder)
        data, model = Dataset(folder), start()
        task.check_evaluation(model.settings, data)
        evaluation = task.evaluate(model, data, _no_other_run)
        evaluation.write(folder)
        metrics: Record = json.loads((folder / "metrics.json").read_bytes())
    return metrics | {"headline": evaluation.headline, "warnings": warnings + evaluation.warnings}
