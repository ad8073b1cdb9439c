"""Measures of attribute scores and of windows. Validation uses them, so they can decide weights."""

from itertools import combinations

import numpy as np
from scipy import sparse

THRESHOLD = 0.5


def average_precisions(
    scores: np.ndarray,
    truth: sparse.csr_array,
    groups: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> np.ndarray:
    """(attributes, draws), with ties as in scikit-learn; NaN where there is no positive.

    `weights` is (draws, groups): how often each group of rows counts. By default, one plain draw.
    scikit-learn would sort every column again for each draw. Here a row is filed once under the
    highest positive's score that it reaches, and one product counts all the draws.
    """
    if groups is None or weights is None:
        groups, weights = np.zeros(len(scores), int), np.ones((1, 1))
    counts, by_column = np.ascontiguousarray(weights.T, np.float32), truth.tocsc()

    def reaching(rows: np.ndarray, values: np.ndarray, levels: np.ndarray) -> np.ndarray:
        places = (np.searchsorted(levels, -values[rows]), groups[rows])
        filed = sparse.coo_array(
            (np.ones(len(rows), np.float32), places), (len(levels), len(counts))
        )
        return np.asarray(filed @ counts, np.float64)

    result = np.full((scores.shape[1], len(weights)), np.nan)
    for column in np.flatnonzero(np.diff(by_column.indptr)):
        positives = by_column.indices[by_column.indptr[column] : by_column.indptr[column + 1]]
        values = scores[:, column]
        levels = np.unique(-values[positives])
        hits = reaching(positives, values, levels)
        found = reaching(np.flatnonzero(-values <= levels[-1]), values, levels).cumsum(axis=0)
        summed = (hits * hits.cumsum(axis=0) / np.maximum(found, 1)).sum(axis=0)
        np.divide(summed, hits.sum(axis=0), out=result[column], where=hits.any(axis=0))
    return result


def defined_mean(values: np.ndarray) -> np.ndarray:
    """The mean of each column's numbers, or NaN if it has none."""
    counts = np.isfinite(values).sum(axis=0)
    return np.asarray(np.nansum(values, axis=0) / np.where(counts, counts, np.nan))


def decisions(scores: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array(scores >= THRESHOLD)


def decision_metrics(hits: int, claimed: int, true: int, cells: int) -> dict[str, float]:
    """Micro averages, from counts over all rows and attributes."""
    return {
        "precision": hits / max(claimed, 1),
        "recall": hits / max(true, 1),
        "f1": 2 * hits / max(claimed + true, 1),
        "attribute_accuracy": 1 - (claimed + true - 2 * hits) / cells,
    }


def attribute_metrics(scores: np.ndarray, truth: sparse.csr_array) -> dict[str, float]:
    claimed = decisions(scores)
    counts = (int((claimed * truth).sum()), int(claimed.sum()), int(truth.sum()), scores.size)
    mean = float(defined_mean(average_precisions(scores, truth))[0])
    return {"mAP": mean} | decision_metrics(*counts)


def window_metrics(windows: np.ndarray) -> dict[str, float]:
    """The mean area of (images, transformers, 4) windows in 0..1, and the mean IoU of two."""
    lows = np.minimum(windows[..., :2], windows[..., 2:])
    highs = np.maximum(windows[..., :2], windows[..., 2:])
    areas, overlaps = (highs - lows).prod(axis=-1), []
    for a, b in combinations(range(windows.shape[1]), 2):
        sides = np.minimum(highs[:, a], highs[:, b]) - np.maximum(lows[:, a], lows[:, b])
        shared = sides.clip(0).prod(axis=-1)
        overlaps.append(shared / np.maximum(areas[:, a] + areas[:, b] - shared, 1e-12))
    metrics = {"window_area": float(areas.mean())}
    return metrics | ({"window_iou": float(np.mean(overlaps))} if overlaps else {})
