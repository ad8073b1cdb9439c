"""Validation during training, and the full evaluation on the test split."""

import logging

import numpy as np
import pandas as pd

from pairsight.core.model import Model, Others
from pairsight.data.store.dataset import Dataset
from pairsight.evaluation import bootstrap
from pairsight.evaluation.results import Evaluation
from pairsight.tasks.text.evaluation import figures, matching
from pairsight.tasks.text.evaluation.decoding import decode, stored_maps
from pairsight.tasks.text.evaluation.submission import submission_zip
from pairsight.tasks.text.settings import TextEvaluation, TextRun
from pairsight.tasks.text.words import Split, rectangle_sides

THRESHOLDS = (0.5, 0.6, 0.7, 0.8, 0.9)
TOLERATED_SMALL_WORDS = 0.2

log = logging.getLogger(__name__)


def _filter_warnings(data: Dataset, options: TextEvaluation) -> list[str]:
    """The default filter suits ICDAR's images, and would silently cap recall on smaller text."""
    short, long = rectangle_sides(Split.from_arrays(data.arrays, "val").counted()).T
    small = (short < options.min_side) | (short * long < options.min_area)
    if small.sum() <= TOLERATED_SMALL_WORDS * len(small):
        return []
    return [
        f"{small.mean():.0%} of the validation words are smaller than the size filter, which "
        "drops their boxes. Lower `evaluation.min_side` and `evaluation.min_area`."
    ]


def check_size_filter(settings: TextRun, data: Dataset) -> None:
    for warning in _filter_warnings(data, settings.evaluation):
        log.warning("%s: %s", data.manifest["sources"]["train"], warning)


def _validation_rates(
    model: Model[TextRun], data: Dataset, choices: list[TextEvaluation]
) -> list[dict[str, float]]:
    """The rates under each choice of decoding, from one pass of the network."""
    split = Split.from_arrays(data.arrays, "val")
    images = zip(split.words, stored_maps(model, data, split.images), strict=True)
    rows = [
        [matching.match(words, decode(maps, options).corners) for options in choices]
        for words, maps in images
    ]
    return [matching.rates(column) for column in zip(*rows, strict=True)]


def validate(model: Model[TextRun], data: Dataset) -> dict[str, float]:
    return _validation_rates(model, data, [model.settings.evaluation])[0]


def _threshold_curves(
    model: Model[TextRun], data: Dataset, options: TextEvaluation
) -> dict[str, dict[str, list[float]]]:
    """Validation F as each threshold moves, so that nobody needs the test split to tune them."""
    keys = ("pixel_threshold", "link_threshold")
    choices = [options.model_copy(update={key: value}) for key in keys for value in THRESHOLDS]
    values = [rates["f"] for rates in _validation_rates(model, data, choices)]
    curves = np.reshape(values, (len(keys), -1)).tolist()
    return {key: {"x": list(THRESHOLDS), "y": y} for key, y in zip(keys, curves, strict=True)}


def evaluate(model: Model[TextRun], data: Dataset, others: Others) -> Evaluation:
    options = model.settings.evaluation
    split = Split.from_arrays(data.arrays, "test")
    all_maps = stored_maps(model, data, split.images)
    found = [decode(maps, options).corners for maps in all_maps]
    matchings = list(map(matching.match, split.words, found))
    counts, metrics = matching.count_table(matchings), matching.metrics(matchings)
    table = pd.DataFrame(counts, columns=list(matching.COUNTS))
    table.insert(0, "image", data.names[split.images])
    table.insert(1, "name", split.names)
    height, width = model.settings.test_size()
    return Evaluation(
        metrics=metrics,
        headline=["f", "precision", "recall"],
        scores=table,
        protocol=f"ICDAR 2015 protocol (IoU above {matching.IOU}) on {metrics['words']:,} words in "
        f"{len(found):,} images, run {height} pixels high and {width} wide. Pixel threshold "
        f"{options.pixel_threshold:g}, link threshold {options.link_threshold:g}; boxes have sides "
        f"of at least {options.min_side:g} and areas of at least {options.min_area:g} pixels.",
        draws={
            key: bootstrap.ratio_draws(*parts, np.arange(len(counts)))
            for key, parts in matching.ratios(counts).items()
        },
        charts=[
            figures.overlap_chart(split, found),
            figures.size_chart(split, matchings),
            figures.threshold_chart(_threshold_curves(model, data, options)),
        ],
        galleries=figures.galleries(model, data, split, found, matchings),
        warnings=_filter_warnings(data, options),
        files={"submission.zip": submission_zip(split.names.tolist(), found)},
    )
