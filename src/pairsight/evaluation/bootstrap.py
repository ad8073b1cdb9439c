"""Bootstrap draws that resample whole groups, such as identities.

The draws depend only on the seed and the number of groups. Two runs scored on one test set
therefore see the same resamples, and `interval(draws_a - draws_b)` is a paired comparison.
"""

from collections.abc import Iterator

import numpy as np

DRAWS = 500


def _counts(units: int, draws: int, seed: int) -> Iterator[np.ndarray]:
    """One draw at a time, so that a million groups need no (draws, units) array."""
    random = np.random.default_rng(seed)
    for _ in range(draws):
        yield np.bincount(random.integers(units, size=units), minlength=units)


def draw_counts(units: int, draws: int = DRAWS, seed: int = 0) -> np.ndarray:
    """How often each unit is picked in each draw: shape (draws, units), rows sum to `units`."""
    return np.stack(list(_counts(units, draws, seed)))


def ratio_draws(
    numerators: np.ndarray,
    denominators: np.ndarray,
    groups: np.ndarray,
    draws: int = DRAWS,
    seed: int = 0,
) -> np.ndarray:
    """Sum of numerators over sum of denominators in each draw; NaN where the latter is zero."""
    members = np.unique(groups, return_inverse=True)[1]
    sums = np.stack([np.bincount(members, values) for values in (numerators, denominators)])
    above, below = np.transpose([sums @ counts for counts in _counts(sums.shape[1], draws, seed)])
    return np.divide(above, below, out=np.full(draws, np.nan), where=below != 0)


def mean_draws(
    values: np.ndarray, groups: np.ndarray, draws: int = DRAWS, seed: int = 0
) -> np.ndarray:
    """The mean of `values` in each draw."""
    return ratio_draws(values, np.ones(len(values)), groups, draws, seed)


def pair_weights(
    groups_a: np.ndarray, groups_b: np.ndarray, draws: int = DRAWS, seed: int = 0
) -> Iterator[np.ndarray]:
    """For each draw, how often each pair occurs among the resampled groups.

    A pair within one group occurs once per copy of it; a pair across two, once per pair of copies.
    """
    names, members = np.unique(np.concatenate([groups_a, groups_b]), return_inverse=True)
    a, b = np.split(members, [len(groups_a)])
    for counts in _counts(len(names), draws, seed):
        yield counts[a] * np.where(a == b, 1, counts[b])


def interval(draws: np.ndarray) -> tuple[float, float]:
    """The central 95% of the draws in which the metric is defined."""
    draws = np.asarray(draws, np.float64)
    defined = draws[np.isfinite(draws)]
    if not len(defined):
        raise ValueError("The metric is undefined in every bootstrap draw")
    low, high = np.percentile(defined, [2.5, 97.5])
    return float(low), float(high)
