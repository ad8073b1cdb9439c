"""The workflow's evaluation of a model on any labelled data, with no project around it."""

import json
import re
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

import numpy as np
import pandas as pd

from pairsight.core.model import Model
from pairsight.core.seen import Seen
from pairsight.core.settings import RunSettings
from pairsight.core.task import AnyTask
from pairsight.data.audit import FITTED_SPLITS, images_of
from pairsight.data.lists import Lists
from pairsight.data.pictures import signatures
from pairsight.data.settings import DatasetSettings
from pairsight.data.store.dataset import Arranged, Dataset
from pairsight.data.store.ingest import ingest, with_skipped
from pairsight.detection.frames import refuse_frames
from pairsight.detection.labelled import with_subjects
from pairsight.errors import UserError
from pairsight.files import Json
from pairsight.inference.inputs import without_split_cautions
from pairsight.inference.records import Record

_OF_STAND_INS = re.compile(r"\b(?:train|val)[ ,]|\btraining\b")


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


def _unseen(scanned: Lists, seen: Seen | None) -> tuple[Lists, int]:
    """Without the rows that the model has learnt from, and their number. A gallery keeps them."""
    learnt = (
        seen.rows(signatures(scanned.pictures)) >= 0 if seen else np.zeros(len(scanned.names), bool)
    )
    frames, count = dict(scanned.frames), 0
    for split in frames.keys() - {"gallery"}:
        frame, known = frames[split], learnt[images_of(frames[split])].all(axis=1)
        if known.all():
            raise UserError(
                f"{frame['file'].iloc[0]}: the model has learnt from all these images, so they "
                "cannot test it. Give other ones, or read the report of its run."
            )
        frames[split], count = frame[~known].reset_index(drop=True), count + int(known.sum())
    return replace(scanned, frames=frames), count


def _no_other_run(run: str) -> NoReturn:
    raise UserError(f"This model is evaluated together with the run {run}. Use the workflow.")


def assess(
    task: AnyTask,
    start: Callable[[], Model[RunSettings]],
    dataset: DatasetSettings,
    check_images: Callable[[list[str]], list[str]],
    seen: Seen | None,
    shapes: Json | None,
) -> Record:
    """What `metrics.json` would hold, and `warnings`. The data is checked before `start`."""
    lists, warnings, counts = with_subjects(_held_out(task, dataset), dataset), [], {}
    refuse_frames(lists.references(), None if dataset.find else shapes)

    def arrange(scanned: Lists) -> Arranged:
        scanned, learnt = _unseen(scanned, seen)
        counts["learnt_left_out"] = learnt
        said = [f"{learnt:,} rows are left out, because the model has learnt from them."] * bool(
            learnt
        )
        # Tasks arrange whole datasets. The scored rows stand in for the splits that are not read.
        rows = pd.concat(scanned.frames.values(), ignore_index=True)
        whole = replace(scanned, frames=dict.fromkeys(FITTED_SPLITS, rows) | scanned.frames)
        try:
            arranged = task.arrange(whole, dataset)
        except UserError as error:
            cause = str(error).replace("the train split", "the list").replace("training ", "")
            raise UserError(" ".join([cause, *said])) from None
        said += [text for text in arranged.warnings if not _OF_STAND_INS.search(text)]
        warnings.extend(
            with_skipped([*lists.warnings, *said, *check_images(scanned.names)], scanned)
        )
        return replace(arranged, images={})

    with tempfile.TemporaryDirectory(prefix="pairsight-") as scratch:
        folder = Path(scratch)
        ingest(lists, dataset, arrange, folder)
        data, model = Dataset(folder), start()
        task.check_evaluation(model.settings, data)
        evaluation = task.evaluate(model, data, _no_other_run)
        evaluation.count_left_out(0)
        evaluation.write(folder)
        metrics: Record = json.loads((folder / "metrics.json").read_bytes())
    said = warnings + evaluation.audit + evaluation.warnings
    return metrics | counts | {"headline": evaluation.headline, "warnings": said}
