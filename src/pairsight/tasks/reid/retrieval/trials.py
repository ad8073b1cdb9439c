"""A catalogue tried on itself: each known photo plays a stranger, and a later sighting."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pairsight.tasks.reid.retrieval.probability import evidence
from pairsight.tasks.reid.retrieval.scorer import SHORTLIST, Scorer
from pairsight.tasks.reid.retrieval.spread import robust_deviation

OUTLYING, MOST_TWINS = 3, 0.05
"""In robust standard deviations; and as a share of the individuals."""


@dataclass(frozen=True)
class Known:
    """A catalogue's photos."""

    rows: np.ndarray
    """Of the scorer."""
    identities: np.ndarray
    """From 0."""
    visits: np.ndarray
    """Equal for the photos of one individual that were taken together."""
    learnt: np.ndarray
    """Whether the model has learnt from it."""
    judged: np.ndarray
    """Whether some fit that has not can score it."""
    unfit: np.ndarray
    """Whether it is too odd, or too disputed, to give a name."""


class Leaders(NamedTuple):
    """For each query, its best individuals, each by its closest photo. Both end in padding."""

    places: np.ndarray
    scores: np.ndarray

    @classmethod
    def of(cls, places: np.ndarray, scores: np.ndarray, identities: np.ndarray) -> "Leaders":
        order = np.argsort(identities[places], kind="stable")
        again = np.zeros(places.shape, bool)
        repeats = np.diff(np.take_along_axis(identities[places], order, 1)) == 0
        np.put_along_axis(again, order[:, 1:], repeats, 1)
        order = np.argsort(again, kind="stable")
        scores = np.where(again, -np.inf, scores.astype(float))
        return cls(*(np.take_along_axis(values, order, 1) for values in (places, scores)))


def runners_up(leaders: Leaders, scores: np.ndarray) -> np.ndarray:
    """If one individual fills a query's `scores`, the last of them stands for the second."""
    last = np.where(np.isfinite(scores), scores, np.inf).min(axis=1)
    second = leaders.scores[:, 1] if leaders.scores.shape[1] > 1 else np.full(len(last), -np.inf)
    return np.where(np.isfinite(second), second, last)


def lowest(values: np.ndarray, individuals: np.ndarray, count: float) -> float:
    """The value under which `count` individuals' worth of trials lie.

    An individual's photos succeed or fail together, so individuals count alike.
    """
    order = np.argsort(values)
    passed = np.cumsum(1 / np.bincount(individuals)[individuals[order]])
    return float(values[order[np.searchsorted(passed[:-1], count, "right")]])


class Strangers(NamedTuple):
    places: np.ndarray
    individuals: np.ndarray
    best: np.ndarray
    second: np.ndarray
    closest: np.ndarray
    """The individual that scores `best`."""
    evidence: np.ndarray
    """For all the known individuals together."""


class Trials:
    """`scorer` should be by fits that have not seen the photos, where there are such."""

    def __init__(
        self, scorer: Scorer, known: Known, calibration: Mapping[str, Any], twin_score: float
    ) -> None:
        self.scorer, self.known, self.calibration = scorer, known, calibration
        self.twin_score, self.sizes = twin_score, np.bincount(known.identities)
        able = np.flatnonzero(known.judged & ~known.unfit)
        self.tried = np.sort(np.random.default_rng(0).permutation(able)[: scorer.most_trials])
        self.count = max(SHORTLIST, 2 * int(np.median(self.sizes) + 1))

    def _as_strangers(self, tried: np.ndarray, labels: np.ndarray) -> Strangers:
        known, fit = self.known, ~self.known.unfit
        hidden = labels[tried], labels[fit]
        found = self.scorer.best_matches(known.rows[tried], known.rows[fit], self.count, hidden)
        leaders = Leaders.of(*found, known.identities[fit])
        closest = known.identities[fit][leaders.places]
        logs = evidence(leaders.scores, self.calibration, self.sizes[closest])
        parts = tried, known.identities[tried], leaders.scores[:, 0], runners_up(leaders, found[1])
        every = Strangers(*parts, closest[:, 0], np.logaddexp.reduce(logs, axis=1))
        return Strangers(*(values[np.isfinite(every.best)] for values in every))

    @cached_property
    def _plain(self) -> Strangers | None:
        enough = len(self.tried) and len({*self.known.identities[~self.known.unfit]}) > 1
        return self._as_strangers(self.tried, self.known.identities) if enough else None

    @cached_property
    def twins(self) -> list[tuple[int, int]]:
        """Two names whose photos reach `twin_score`, and are far closer than any others."""
        if (trials := self._plain) is None or len({*trials.individuals}) < 5:
            return []
        gaps = np.log(np.maximum(self.scorer.perfect() - trials.best, 1e-4))
        limit = np.median(gaps) - OUTLYING * robust_deviation(gaps)
        close = np.flatnonzero((gaps < limit) & (trials.best >= self.twin_score))
        pairs = np.sort([trials.individuals, trials.closest], axis=0).T[
            close[np.argsort(gaps[close])]
        ]
        found = list(dict.fromkeys(map(tuple, pairs.tolist())))
        return found[: 2 + int(MOST_TWINS * len(self.sizes))]

    @cached_property
    def strangers(self) -> Strangers | None:
        """Each individual is left out in turn, with any twin. None if no other would be left."""
        if not self.twins or (plain := self._plain) is None:
            return self._plain
        labels = np.arange(len(self.sizes))
        for a, b in self.twins:
            labels[labels == labels[b]] = labels[a]
        again = self.tried[np.isin(self.known.identities[self.tried], self.twins)]
        rest, anew = (
            ~np.isin(plain.individuals, self.twins),
            self._as_strangers(again, labels[self.known.identities]),
        )
        return Strangers(*(np.append(old[rest], new) for old, new in zip(plain, anew, strict=True)))

    @cached_property
    def sightings(self) -> tuple[np.ndarray, np.ndarray]:
        """The best scores of photos whose individual has other visits, and those individuals."""
        known, rng, pairs = self.known, np.random.default_rng(0), [np.empty((2, 0), int)]
        order = np.argsort(known.identities, kind="stable")
        groups = np.split(order, np.cumsum(self.sizes)[:-1])
        for place in self.tried:
            own = groups[known.identities[place]]
            own = own[(known.visits[own] != known.visits[place]) & ~known.unfit[own]]
            own = rng.permutation(own)[:16]
            pairs.append(np.stack([np.full(len(own), place), own]))
        a, b = np.hstack(pairs)
        best = np.full(len(known.rows), -np.inf)
        np.maximum.at(best, a, self.scorer.scores(known.rows[a], known.rows[b]))
        found = np.isfinite(best)
        if trials := self.strangers:
            best[trials.places] = np.maximum(best[trials.places], trials.best)
        return best[found], known.identities[found]
