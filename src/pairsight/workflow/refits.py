"""A run's model beside the one before it, on the same test."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from pairsight.core.model_folder import ModelFolder
from pairsight.data.store.dataset import Dataset
from pairsight.errors import UserError
from pairsight.evaluation.results import Evaluation
from pairsight.workflow.job import Job
from pairsight.workflow.kept import Trained, entries

MOST_SEEN = 0.02
"""Of the test images. A few may have changed hands since."""


def _finished(model: Trained) -> str:
    return str(model.description["provenance"].get("finished", ""))


def _earlier(job: Job) -> Trained | None:
    """The latest model that the run made before this one, if that was of other data."""
    now = Trained(job.paths.run(job.name))
    found = [e for e in entries(job.paths, job.name) if e.origin and _finished(e) < _finished(now)]
    last = max(found, key=_finished, default=None)
    differs = last and last.origin and now.origin and last.origin["data"] != now.origin["data"]
    return last if differs else None


def add_earlier(
    evaluation: Evaluation, job: Job, data: Dataset, evaluate: Callable[[Path], Evaluation]
) -> None:
    if (earlier := _earlier(job)) is None:
        return
    name = f"its model of {_finished(earlier)[:10]}"
    try:
        held = [data.arrays[key] for key in ("test_images", "query_images") if key in data.arrays]
        seen = ModelFolder(earlier.folder).seen
        if seen is None or not held:
            raise UserError("Nothing says whether it has learnt from today's test images.")
        if (share := np.mean(seen.rows(data.facts["signatures"][held[-1]]) >= 0)) > MOST_SEEN:
            raise UserError(f"It has learnt from {share:.0%} of today's test images.")
        before = evaluate(earlier.folder)
    except UserError as error:
        evaluation.warnings.append(f"This run cannot be compared with {name}. {error}")
        return
    keys = [key for key in evaluation.headline if key in before.metrics]
    evaluation.earlier = {"name": name, "metrics": {key: before.metrics[key] for key in keys}}
    evaluation.metrics |= {f"earlier_{key}": before.metrics[key] for key in keys}
    for key in (key for key in keys[:1] if key in evaluation.draws and key in before.draws):
        evaluation.metrics[f"{key}_over_earlier"] = evaluation.metrics[key] - before.metrics[key]
        evaluation.draws[f"{key}_over_earlier"] = evaluation.draws[key] - before.draws[key]
