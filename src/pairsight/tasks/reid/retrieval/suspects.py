"""Labels that the images' neighbours contradict."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pairsight.data.pictures import find
from pairsight.tasks.reid.data.identities import components
from pairsight.tasks.reid.retrieval.levels import Levels
from pairsight.tasks.reid.retrieval.scorer import Scorer
from pairsight.tasks.reid.retrieval.spread import robust_deviation

BEST_FEW = 2
NEIGHBOURS, FEW = 100, 10
LEAST_LIKELY, DEVIATIONS = 0.5, 3.5
BY_FELLOWS = 1 / 3
"""A poor match with its own says less of an image whose fellows match each other poorly too."""
ALIKE = 0.25
"""How far under the usual level within an identity two may be, as a share of the usual lead."""


@dataclass(frozen=True)
class Suspects:
    """For each labelled image. A `score` of 1 is as large as the usual lead of a right label."""

    score: np.ndarray
    likely: float
    """From this score on, a label is probably wrong."""
    suggested: np.ndarray
    """An identity, or -1 if all its neighbours have its own."""
    neighbours: np.ndarray
    """(images, some): places among the labelled images, nearest first."""
    merges: list[tuple[int, int, float]]
    """Two identities and how alike they are, where 1 is as alike as one identity's images."""


def _levels(
    near: np.ndarray, scores: np.ndarray, identities: np.ndarray, size: int
) -> tuple[Levels, np.ndarray]:
    """Also the size of each identity."""
    labels, sizes = identities[near], np.bincount(identities, minlength=size)
    others = sizes[labels] - (labels == identities[:, None])
    return Levels.of(labels, scores, others.clip(1, BEST_FEW), size), sizes


def _merges(
    levels: Levels, identities: np.ndarray, own: np.ndarray, usual: tuple[float, float]
) -> list[tuple[int, int, float]]:
    """Two identities whose images are as close to the other's as to their own."""
    suggested = levels.best(identities)[0]
    frame = pd.DataFrame({"a": identities, "b": suggested})[suggested >= 0]
    partner = np.full(levels.excess.shape[1], -1)
    votes = frame.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    for a, b in votes.index[::-1]:
        partner[a] = b
    sizes = np.bincount(identities)
    cross = np.bincount(identities, levels.of_identity(partner[identities].clip(0))) / sizes
    inside, (high, low), found = np.bincount(identities, own) / sizes, usual, []
    for a, b in enumerate(partner.tolist()):
        if a < b and partner[b] == a:
            between, within = (cross[a] + cross[b]) / 2, (inside[a] + inside[b]) / 2
            if between > max(within, high) - ALIKE * (high - low):
                found.append((a, b, float((between - low) / (high - low))))
    return sorted(found, key=lambda merge: -merge[2])


def _fellows(own: np.ndarray, identities: np.ndarray) -> np.ndarray:
    """For each image, the mean of `own` over the others of its identity, or 0 if it has none."""
    sums, sizes = (np.bincount(identities, weights)[identities] for weights in (own, None))
    return np.asarray((sums - own) / (sizes - 1).clip(1))


def _contrast(best: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """Usually 1. A poor picture's scores all lie close together, so a small lead says more."""
    reach = best - floor + 1e-6
    return np.asarray((1 + reach / np.median(reach)) / 2)


def _upper_spread(scores: np.ndarray) -> float:
    return float(np.quantile(scores, 0.85) - np.median(scores) + 1e-6)


def _originals(signatures: np.ndarray, identities: np.ndarray) -> np.ndarray:
    """For each image, the first of its identity that is the same picture."""
    found = np.arange(len(identities))
    for own in pd.Series(found).groupby(identities).indices.values():
        if len(own) > 1:
            others = find(signatures[own], signatures[own], np.arange(len(own)))
            edges = np.column_stack([np.arange(len(own)), others])[others >= 0]
            sets = components(len(own), edges)
            found[own] = own[np.unique(sets, return_index=True)[1][sets]]
    return found


def find_suspects(
    scorer: Scorer,
    rows: np.ndarray,
    identities: np.ndarray,
    same: float,
    learnt: np.ndarray | None = None,
    signatures: np.ndarray | None = None,
) -> Suspects:
    """`same` is the usual score within an identity, and is read only if none has two images.

    The images that the scorer has `learnt` from all fit their labels better, and are moved to the
    level of the others. With their `signatures`, no copy vouches for its original's label.
    """
    originals = np.arange(len(rows)) if signatures is None else _originals(signatures, identities)
    firsts, places = np.unique(originals, return_inverse=True)
    learnt = None if learnt is None else learnt[firsts]
    once = _among_distinct(scorer, rows[firsts], identities[firsts], same, learnt)
    parts = once.score[places], once.likely, once.suggested[places]
    return Suspects(*parts, firsts[once.neighbours[places]], once.merges)


def _among_distinct(
    scorer: Scorer, rows: np.ndarray, identities: np.ndarray, same: float, learnt: np.ndarray | None
) -> Suspects:
    near, scores = scorer.best_matches(rows, rows, NEIGHBOURS, (rows, rows))
    size = int(identities.max()) + 1
    levels, sizes = _levels(near, scores, identities, size)
    own, paired = levels.of_identity(identities), sizes[identities] > 1
    suggested, other = levels.best(identities)
    high = float(np.median(own[paired])) if paired.any() else same
    low = min(float(np.median(other)), high - 0.5 * float(np.std(other)) - 1e-6)
    contrast = _contrast(np.maximum(own, other), levels.floor)
    own[~paired] = high
    lead = other - own + BY_FELLOWS * _fellows(own - high, identities)
    score = np.where(suggested >= 0, lead / contrast / (high - low), -np.inf)
    if (
        learnt is not None
        and min(map(len, both := [score[k & (suggested >= 0)] for k in (learnt, ~learnt)])) >= FEW
    ):
        (mid, usual), (wide, spread) = (
            [*map(measure, both)] for measure in (np.median, _upper_spread)
        )
        score[learnt] = usual + (score[learnt] - mid) * spread / wide
    finite = score[suggested >= 0] if (suggested >= 0).any() else np.zeros(1)
    outlying = np.median(finite) + DEVIATIONS * robust_deviation(finite)
    merges = _merges(levels, identities, own, (high, low))
    return Suspects(score, max(LEAST_LIKELY, float(outlying)), suggested, near, merges)
