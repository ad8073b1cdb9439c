"""How a catalogue will answer for the photos of individuals that it knows.

Beforehand, those are taken to score as the model's validation did, and are as likely to be of other
visits as not. But the photos at hand may be easier or harder. Their best scores are a mixture of
strangers' and known individuals', so the more of them there are, the more they say of the second.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import ndtri, softmax

from pairsight.tasks.reid.retrieval.reference import LEVELS, Reference
from pairsight.tasks.reid.retrieval.trials import Trials

DRAWS, BINS = 2000, 60
EASE = np.linspace(-1, 2, 13)
"""The shift of known individuals' scores, in standard deviations of theirs."""
LEARNT_EASE = 0.3
"""The model has learnt from more photos of an individual than the fit that measured this."""
EASE_SPREAD = 0.5
"""What is believed beforehand."""
KNOWN_SHARES = np.linspace(0, 1, 21)
WORTH = 5
"""What is foreseen counts as this many photos."""
MOST_PHOTOS = 200
"""More than this many count for no more, since photos of one individual score alike."""


def rivals(reference: Reference, trials: Trials) -> np.ndarray:
    """(2, DRAWS): the best and second score of the individuals that a photo does not show."""
    rng = np.random.default_rng(1)
    if (found := trials.strangers) and len(np.unique(found.individuals)) >= 20:
        weights = 1 / np.bincount(found.individuals)[found.individuals]
        chosen = rng.choice(len(weights), DRAWS, p=weights / weights.sum())
        return np.stack([found.best[chosen], found.second[chosen]])
    tables = reference.quantiles("different", trials.sizes[:200])
    drawn = [np.interp(rng.standard_normal(DRAWS), LEVELS, table) for table in tables]
    return np.sort([drawn[0] - 1, *drawn], axis=0)[:-3:-1]


def _own_scores(
    reference: Reference, trials: Trials, perfect: float
) -> Iterator[tuple[np.ndarray, float]]:
    """Ways in which photos may score with their individual, and the log of the belief in each."""
    rng, rows = np.random.default_rng(0), np.arange(DRAWS)
    sizes, learnt = rng.choice(trials.sizes, DRAWS), rng.random(DRAWS) < trials.known.learnt.mean()
    places = np.interp(ndtri((rows + 0.5) / DRAWS), LEVELS, np.arange(len(LEVELS)))
    low, part = places.astype(int), places % 1
    for kind in ("same", "same_any_visit"):
        other = f"learnt_{kind}" if f"learnt_{kind}" in reference.tables else kind
        table = np.where(learnt[:, None], *(reference.quantiles(k, sizes) for k in (other, kind)))
        own = (1 - part) * table[rows, low] + part * table[rows, low + 1]
        gaps = np.log(np.maximum(perfect - own, 1e-3))
        for ease in EASE:
            yield (
                perfect - np.exp(gaps - (ease + LEARNT_EASE * learnt) * gaps.std()),
                -((ease / EASE_SPREAD) ** 2) / 2,
            )


def expected_shares(
    reference: Reference,
    trials: Trials,
    perfect: float,
    observed: tuple[np.ndarray, np.ndarray],
    verdicts: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> np.ndarray:
    """Of each of three `verdicts`, which follow from a best score and a second.

    `observed` are the best scores and the verdicts of the photos at hand.
    """
    best, second = rivals(reference, trials)
    edges = np.linspace(
        np.quantile(np.append(best, observed[0].clip(best.min())), 0.001), perfect, BINS
    )

    def density(scores: np.ndarray) -> np.ndarray:
        counts = np.bincount(np.searchsorted(edges, scores), minlength=BINS + 1) / len(scores)
        return np.asarray(gaussian_filter1d(counts, 1.5) + 0.02 / BINS)

    counts = np.zeros((BINS + 1, 3))
    np.add.at(counts, (np.searchsorted(edges, observed[0]), observed[1]), 1)
    counts *= min(1, MOST_PHOTOS / max(counts.sum(), 1))
    strangers, shares, beliefs = np.outer(1 - KNOWN_SHARES, density(best)), [], []
    for own, belief in _own_scores(reference, trials, perfect):
        top, following = np.maximum(own, best), np.maximum(np.minimum(own, best), second)
        known = np.outer(KNOWN_SHARES, density(top))
        foreseen = np.bincount(verdicts(top, following), minlength=3) / DRAWS
        found = (known / (known + strangers)) @ counts + WORTH * foreseen
        shares.append(found / found.sum(axis=1, keepdims=True))
        beliefs.append(np.log(known + strangers) @ counts.sum(axis=1) + belief)
    return np.asarray(softmax(np.concatenate(beliefs)) @ np.concatenate(shares))
