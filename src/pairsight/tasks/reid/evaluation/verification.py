"""Same or different: ROC metrics, a threshold, and probabilities. Same = score >= threshold."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pairsight.errors import UserError

FARS = (0.1, 0.01, 0.001)


def _checked(scores: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # Double precision leaves room for a midpoint between neighbouring single-precision scores.
    scores, same = np.asarray(scores, np.float64), np.asarray(labels) > 0
    if scores.ndim != 1 or scores.shape != same.shape:
        raise ValueError(f"Scores have shape {scores.shape} and labels {same.shape}")
    if not np.isfinite(scores).all():
        raise UserError(
            "Some pair scores are NaN or infinite, so the model has probably diverged. "
            "Train it again with a lower learning rate."
        )
    if same.all() or not same.any():
        raise UserError(
            f"Verification needs both kinds of pair, but there are {same.sum():,} same and "
            f"{(~same).sum():,} different. Add the missing kind to the validation and test lists."
        )
    return scores, same


def _roc(scores: np.ndarray, same: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """FAR and TAR from (0, 0) to (1, 1), and the falling thresholds, the first infinite."""
    levels, places = np.unique(-scores, return_inverse=True)
    far, tar = (np.append(0, np.bincount(places, kind).cumsum()) for kind in (~same, same))
    return far / far[-1], tar / tar[-1], np.append(np.inf, -levels)


def verification_metrics(
    scores: np.ndarray, labels: np.ndarray, threshold: float
) -> dict[str, float]:
    """AUC, EER, accuracy at `threshold`, and TAR at each FAR that the negatives can resolve."""
    scores, same = _checked(scores, labels)
    far, tar, _ = _roc(scores, same)
    metrics = {
        "auc": float(np.trapezoid(tar, far)),
        # FAR + TAR rises strictly along the curve, and is 1 where FAR equals FRR.
        "eer": float(np.interp(1, far + tar, far)),
        "accuracy": float(((scores >= threshold) == same).mean()),
    }
    for limit in FARS:
        if (~same).sum() >= round(1 / limit):
            metrics[f"tar_at_far_{limit}"] = float(tar[far <= limit].max())
    return metrics


def roc_points(
    scores: np.ndarray, labels: np.ndarray, limit: int = 300
) -> tuple[np.ndarray, np.ndarray]:
    """At most `limit` points of the ROC curve, both ends included, for a linear or a log plot."""
    far, tar, _ = _roc(*_checked(scores, labels))
    if len(far) <= limit:
        return far, tar
    smallest = far[far > 0][0]
    length = far + tar + np.log1p(far / smallest) / np.log1p(1 / smallest)
    chosen = np.unique(np.searchsorted(length, np.linspace(0, length[-1], limit)))
    return far[chosen], tar[chosen]


def weighted_auc(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    """AUC with each pair counted `weights` times; NaN if one kind of pair has no weight."""
    levels = np.unique(scores, return_inverse=True)[1]
    same = np.asarray(labels) > 0
    positive = np.bincount(levels, np.where(same, weights, 0))
    negative = np.bincount(levels, np.where(same, 0, weights))
    total = positive.sum() * negative.sum()
    if not total:
        return float("nan")
    return float((positive * (negative.cumsum() - negative / 2)).sum() / total)


def _best_threshold(scores: np.ndarray, same: np.ndarray) -> float:
    far, tar, thresholds = _roc(scores, same)
    correct = np.rint(tar * same.sum() + (1 - far) * (~same).sum())
    levels = thresholds[1:]
    margin = (levels[0] - levels[-1]) or max(abs(levels[0]), 1.0)
    edges = np.concatenate([[levels[0] + margin], levels, [levels[-1] - margin]])
    best = np.flatnonzero(correct == correct.max())
    # Of equally good cuts, prefer one that gives both answers, and take the middle one.
    inner = best[(best > 0) & (best < len(levels))]
    best = inner if len(inner) else best
    cut = best[len(best) // 2]
    accepted, rejected = edges[cut], edges[cut + 1]
    return float(max((accepted + rejected) / 2, np.nextafter(rejected, np.inf)))


def _platt(scores: np.ndarray, same: np.ndarray) -> tuple[float, float]:
    from scipy.optimize import minimize
    from scipy.special import expit

    # Platt's softened targets keep the slope finite when the two kinds do not overlap.
    targets = np.where(same, 1 - 1 / (same.sum() + 2), 1 / ((~same).sum() + 2))
    if scores.min() == scores.max():
        return 0.0, float(np.log(targets.mean() / (1 - targets.mean())))
    centre, spread = scores.mean(), scores.std()
    standard = (scores - centre) / spread

    def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        logits = line[0] * standard + line[1]
        errors = expit(logits) - targets
        value = (np.logaddexp(0, logits) - targets * logits).mean()
        return value, np.array([(errors * standard).mean(), errors.mean()])

    slope, intercept = minimize(loss, np.zeros(2), jac=True, method="BFGS", tol=1e-10).x
    return float(slope / spread), float(intercept - slope * centre / spread)


def calibrate(scores: np.ndarray, labels: np.ndarray) -> dict[str, Any]:
    """The most accurate threshold, its error rates on these pairs, and Platt's line."""
    scores, same = _checked(scores, labels)
    threshold = _best_threshold(scores, same)
    slope, intercept = _platt(scores, same)
    accepted = scores >= threshold
    return {
        "threshold": threshold,
        "slope": slope,
        "intercept": intercept,
        "far": float(accepted[~same].mean()),
        "frr": float((~accepted[same]).mean()),
        "accuracy": float((accepted == same).mean()),
        "positive_share": float(same.mean()),
        "pairs": len(scores),
    }


def probability(scores: np.ndarray, calibration: Mapping[str, Any]) -> np.ndarray:
    """The chance of "same", among pairs with the calibration's share of positives."""
    logits = calibration["slope"] * np.asarray(scores, np.float64) + calibration["intercept"]
    return np.exp(-np.logaddexp(0, -logits))


def stated_probability(scores: np.ndarray, calibration: Mapping[str, Any]) -> np.ndarray:
    """`probability`, held on the verdict's side of one half, even after rounding to a percent.

    The threshold and Platt's line are fitted apart, so between them they disagree. Such a pair
    is a toss-up.
    """
    same = np.asarray(scores, np.float64) >= calibration["threshold"]
    fitted = probability(scores, calibration)
    return np.where(same, np.maximum(fitted, 0.51), np.minimum(fitted, 0.49))
