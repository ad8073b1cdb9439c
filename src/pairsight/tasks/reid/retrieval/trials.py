"""A catalogue tried on itself: each known photo plays a stranger, and a later sighting."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pairsight.tasks.reid.retrieval.probability import evidence
from pairsight.tasks.reid.retrieval.scorer import SHORTLIST, Scorer
from pairsight.tasks.reid.retrieval.spread import robust_deviation

OUTLYING, MOST_TWINS, MOST_MISFILED = 3, 0.05, 0.1
"""In robust standard deviations; as a share of the individuals; and of the photos."""

Pairs = list[tuple[int, int]]
"""Of places among the known photos."""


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
    """The place of the photo that scores `best`."""
    evidence: np.ndarray
    """For all the known individuals together."""

    def where(self, chosen: np.ndarray) -> "Strangers":
        return Strangers(*(values[chosen] for values in self))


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

    def _as_strangers(self, tried: np.ndarray, labels: np.ndarray, fit: np.ndarray) -> Strangers:
        """Among the photos at the places `fit`, but for those with their own label."""
        known, hidden = self.known, (labels[tried], labels[fit])
        found = self.scorer.best_matches(known.rows[tried], known.rows[fit], self.count, hidden)
        leaders = Leaders.of(*found, known.identities[fit])
        closest = fit[leaders.places]
        logs = evidence(leaders.scores, self.calibration, self.sizes[known.identities[closest]])
        parts = tried, known.identities[tried], leaders.scores[:, 0], runners_up(leaders, found[1])
        every = Strangers(*parts, closest[:, 0], np.logaddexp.reduce(logs, axis=1))
        return every.where(np.isfinite(every.best))

    def _again(
        self, trials: Strangers, again: np.ndarray, labels: np.ndarray, misfiled: Pairs
    ) -> Strangers:
        """Without the `misfiled` photos, and with the trials that `again` marks made anew."""
        fit = np.setdiff1d(np.flatnonzero(~self.known.unfit), [place for place, _ in misfiled])
        kept = np.isin(trials.places, fit)
        anew = self._as_strangers(trials.places[again & kept], labels, fit)
        return Strangers(*map(np.append, trials.where(~again & kept), anew))

    def _too_close(self, trials: Strangers) -> Strangers:
        """Those that reach `twin_score`, and are far closer than the others. The closest first."""
        gaps = np.log(np.maximum(self.scorer.perfect() - trials.best, 1e-4))
        limit = np.median(gaps) - OUTLYING * robust_deviation(gaps)
        close = (gaps < limit) & (trials.best >= self.twin_score) & (len({*trials.individuals}) > 4)
        return trials.where(np.flatnonzero(close)[np.argsort(gaps[close])])

    def _best_own(self, places: np.ndarray) -> np.ndarray:
        """Each photo's best score with its individual's other visits, or minus infinity."""
        known, rng, pairs = self.known, np.random.default_rng(0), [np.empty((2, 0), int)]
        order = np.argsort(known.identities, kind="stable")
        groups = np.split(order, np.cumsum(self.sizes)[:-1])
        for number, place in enumerate(places):
            own = groups[known.identities[place]]
            own = own[(known.visits[own] != known.visits[place]) & ~known.unfit[own]]
            own = rng.permutation(own)[:16]
            pairs.append(np.stack([np.full(len(own), number), own]))
        (a, b), best = np.hstack(pairs), np.full(len(places), -np.inf)
        np.maximum.at(best, a, self.scorer.scores(known.rows[places[a]], known.rows[b]))
        return best

    @cached_property
    def _filed(self) -> tuple[Strangers | None, Pairs]:
        """Misfiled photos widen the spread that they are judged by, so they go in rounds."""
        identities, fit, found = self.known.identities, np.flatnonzero(~self.known.unfit), Pairs()
        if not len(self.tried) or len({*identities[fit]}) < 2:
            return None, found
        trials = self._as_strangers(self.tried, identities, fit)
        while len((close := self._too_close(trials)).places):
            own = self._best_own(close.places)
            alien = close.where(np.isfinite(own) & (own < np.median(trials.best)))
            alien = alien.where(
                np.arange(len(alien.places)) + len(found) < MOST_MISFILED * len(fit)
            )
            if not len(alien.places):
                break
            found += zip(alien.places.tolist(), alien.closest.tolist(), strict=True)
            again = np.isin(trials.closest, alien.places)
            again |= np.isin(trials.individuals, identities[alien.closest])
            trials = self._again(trials, again, identities, found)
        return trials, found

    @property
    def misfiled(self) -> Pairs:
        """A photo that is a stranger to its own individual, and another's that is very like it."""
        return self._filed[1]

    @cached_property
    def twins(self) -> Pairs:
        """For two names that may be one individual, their closest photos."""
        if (trials := self._filed[0]) is None:
            return []
        close, found = self._too_close(trials), dict[frozenset[int], tuple[int, int]]()
        for pair in np.sort([close.places, close.closest], axis=0).T.tolist():
            found.setdefault(frozenset(self.known.identities[pair]), (pair[0], pair[1]))
        return list(found.values())[: 2 + int(MOST_TWINS * len(self.sizes))]

    @cached_property
    def strangers(self) -> Strangers | None:
        """Each individual is left out in turn, with any twin. None if no other would be left."""
        if (trials := self._filed[0]) is None or not self.twins:
            return trials
        identities, labels = self.known.identities, np.arange(len(self.sizes))
        for a, b in (twins := identities[np.array(self.twins)]):
            labels[labels == labels[b]] = labels[a]
        again = np.isin(trials.individuals, twins)
        return self._again(trials, again, labels[identities], self.misfiled)

    @cached_property
    def sightings(self) -> tuple[np.ndarray, np.ndarray]:
        """The best scores of photos whose individual has other visits, and those individuals."""
        best = np.full(len(self.known.rows), -np.inf)
        tried = np.setdiff1d(self.tried, [place for place, _ in self.misfiled])
        best[tried] = self._best_own(tried)
        found = np.isfinite(best)
        if trials := self.strangers:
            best[trials.places] = np.maximum(best[trials.places], trials.best)
        return best[found], self.known.identities[found]
