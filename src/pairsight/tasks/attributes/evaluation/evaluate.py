"""Scores the attributes, classes and windows on the test split."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse

from pairsight.core.model import Model, Others
from pairsight.data.store.dataset import Dataset
from pairsight.evaluation.bootstrap import draw_counts, ratio_draws
from pairsight.evaluation.results import Evaluation
from pairsight.files import csv_text
from pairsight.tasks.attributes import metrics
from pairsight.tasks.attributes.answers import predict_split
from pairsight.tasks.attributes.evaluation.figures import attribute_chart, window_gallery
from pairsight.tasks.attributes.settings import AttributesRun
from pairsight.tasks.attributes.targets import attribute_matrix
from pairsight.tasks.labelled.scores import BASELINE, places_among, score_classes

SAME_WINDOW, EMPTY_WINDOW = 0.9, 0.002


def majority(train: sparse.csr_array, truth: sparse.csr_array) -> dict[str, float]:
    """Gives each attribute its commoner training value. A constant's AP is the positive share."""
    usual, true = 2 * train.sum(axis=0) >= train.shape[0], truth.sum(axis=0)
    rows, columns = truth.shape
    counts = (int(true[usual].sum()), rows * int(usual.sum()), int(true.sum()), rows * columns)
    return {"mAP": float(true[true > 0].mean() / rows)} | metrics.decision_metrics(*counts)


def _listed(matrix: sparse.csr_array, names: Sequence[str]) -> list[str]:
    rows = (sorted(matrix.indices[start:stop]) for start, stop in pairwise(matrix.indptr))
    return ["; ".join(names[index] for index in row) for row in rows]


def _add_attributes(
    evaluation: Evaluation, scores: np.ndarray, data: Dataset, model: Model[AttributesRun]
) -> None:
    places = places_among(data.meta["attributes"], model.meta["attributes"], "attributes")
    known, groups = np.flatnonzero(places >= 0), data.arrays["test_groups"]
    names = [data.meta["attributes"][index] for index in known]
    train, truth = (attribute_matrix(data, split)[:, known] for split in ("train", "test"))
    if names != model.meta["attributes"]:
        scores = scores[:, places[known]]
    if len(known) < len(places):
        evaluation.warnings.append(
            f"The model lacks {len(places) - len(known)} of these attributes, which are left out."
        )
    claimed = metrics.decisions(scores)
    hits = claimed * truth
    weights = np.vstack([np.ones(groups.max() + 1), draw_counts(groups.max() + 1)])
    precisions = metrics.average_precisions(scores, truth, groups, weights)
    table = pd.DataFrame({"attribute": names, "images": truth.sum(axis=0), "ap": precisions[:, 0]})
    table["precision"] = hits.sum(axis=0) / pd.Series(claimed.sum(axis=0))
    table["recall"] = hits.sum(axis=0) / table["images"]

    evaluation.metrics |= metrics.attribute_metrics(scores, truth)
    evaluation.draws["mAP"] = metrics.defined_mean(precisions)[1:]
    both = claimed.sum(axis=1) + truth.sum(axis=1)
    evaluation.draws["f1"] = ratio_draws(2 * hits.sum(axis=1), both, groups)
    evaluation.baselines.setdefault(BASELINE, {}).update(majority(train, truth))
    evaluation.scores["attributes"] = _listed(truth, names)
    evaluation.scores["predicted_attributes"] = _listed(claimed, names)
    evaluation.charts.insert(0, attribute_chart(table))
    evaluation.files["attributes.csv"] = csv_text(table).encode()
    evaluation.protocol += (
        f" mAP is over the {(table['images'] > 0).sum():,} attributes with a test image. F1 counts "
        f"the decisions of all attributes together, at {metrics.THRESHOLD}."
    )


def _window_warnings(measured: dict[str, float]) -> list[str]:
    remedy = "Lower the localiser's rate in `learning_rate_multipliers`, or set `windows: shifted`."
    if measured["window_area"] < EMPTY_WINDOW:
        return [f"The windows have shrunk to almost nothing. {remedy}"]
    if measured.get("window_iou", 0) > SAME_WINDOW:
        return [
            f"The windows nearly coincide (IoU {measured['window_iou']:.2f}), so the branches see "
            "the same thing. Lower `window_scale` or `transformers`."
        ]
    return []


def evaluate(model: Model[AttributesRun], data: Dataset, others: Others) -> Evaluation:
    outputs = predict_split(model, data, "test")
    if model.meta["classes"] and data.meta["classes"]:
        known = model.meta["classes"]
        evaluation = score_classes(
            outputs["probabilities"], known, data, model.settings.evaluation.examples
        )
    else:
        rows = pd.DataFrame({"image": data.names[data.arrays["test_images"]]})
        evaluation = Evaluation({}, [], rows, f"One view of each of {len(rows):,} test images.")
    evaluation.headline[1:1] = ["mAP", "f1"]  # After top-1, if there are classes.
    _add_attributes(evaluation, outputs["attributes"], data, model)
    evaluation.metrics |= metrics.window_metrics(outputs["windows"])
    evaluation.warnings += _window_warnings(evaluation.metrics)
    evaluation.galleries.insert(
        0, window_gallery(model, data, evaluation.scores, model.settings.evaluation.examples)
    )
    return evaluation
