"""What a model says about images: over a split, in validation, and to a user."""

from typing import Any

import numpy as np

from pairsight.core.model import Model
from pairsight.core.runner import Arrays
from pairsight.data.store.dataset import Dataset
from pairsight.tasks.attributes.metrics import THRESHOLD, attribute_metrics, window_metrics
from pairsight.tasks.attributes.settings import AttributesRun
from pairsight.tasks.attributes.targets import attribute_matrix
from pairsight.tasks.labelled.answers import (
    class_record,
    no_better_than_majority,
    validation_metrics,
)


def predict_split(model: Model[AttributesRun], data: Dataset, split: str) -> Arrays:
    """Filled in place and by column, since the scores of ten thousand attributes are large."""
    images, start = data.arrays[f"{split}_images"], 0
    outputs: Arrays = {}
    for batch in model.stream("predict", data.images.load, images):
        for name, values in batch.items():
            if not start:
                outputs[name] = np.empty((len(images), *values.shape[1:]), values.dtype, "F")
            outputs[name][start : start + len(values)] = values
        start += len(batch["windows"])
    return outputs


def validate(model: Model[AttributesRun], data: Dataset) -> dict[str, float]:
    outputs = predict_split(model, data, "val")
    scored = attribute_metrics(outputs["attributes"], attribute_matrix(data, "val"))
    metrics = {key: scored[key] for key in ("mAP", "f1")}
    if "probabilities" in outputs:
        metrics = validation_metrics(outputs["probabilities"], data.arrays["val_labels"]) | metrics
    return metrics | window_metrics(outputs["windows"])


def at_chance(metrics: dict[str, float], data: Dataset) -> bool:
    """A guess's average precision is the share of images that have the attribute."""
    shares = attribute_matrix(data, "val").mean(axis=0)
    guessed = metrics["mAP"] <= 1.1 * shares.sum() / max(1, np.count_nonzero(shares))
    if "top1" in metrics:
        return bool(guessed) and no_better_than_majority(metrics["top1"], data.arrays["val_labels"])
    return bool(guessed)


def records(model: Model[AttributesRun], references: list[str]) -> list[dict[str, Any]]:
    classes, names, found = model.meta["classes"], model.meta["attributes"], []
    margin = (1 - model.settings.central_fraction) / 2
    for batch in model.stream("predict", model.load, references):
        for row, scores in enumerate(batch["attributes"]):
            record = class_record(batch["probabilities"][row], classes) if classes else {}
            present = sorted(np.flatnonzero(scores >= THRESHOLD), key=(-scores).__getitem__)
            record["attributes"] = {names[index]: float(scores[index]) for index in present}
            # The network saw only the centre, and the caller has the whole image.
            record["windows"] = (margin + batch["windows"][row] * (1 - 2 * margin)).tolist()
            found.append(record)
    return found
