"""What a class head's probabilities say: in validation, and to a user."""

from collections.abc import Sequence
from typing import Any

import numpy as np

SHOWN = 5


def cross_entropy(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """The mean, unsmoothed. A probability that underflows counts as float32's smallest."""
    given = probabilities[np.arange(len(labels)), labels]
    return float(-np.log(np.maximum(given, np.finfo(np.float32).tiny)).mean())


def validation_metrics(probabilities: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    return {
        "top1": float((probabilities.argmax(axis=1) == labels).mean()),
        "cross_entropy": cross_entropy(probabilities, labels),
    }


def no_better_than_majority(top1: float, labels: np.ndarray) -> bool:
    return bool(top1 <= 1.1 * np.unique(labels, return_counts=True)[1].max() / len(labels))


def class_record(probabilities: np.ndarray, classes: Sequence[str]) -> dict[str, Any]:
    """One image's class, and its likeliest few."""
    best = np.argsort(-probabilities, kind="stable")[:SHOWN]
    return {
        "label": classes[best[0]],
        "probability": float(probabilities[best[0]]),
        "top": {classes[index]: float(probabilities[index]) for index in best},
    }
