"""Naming photos from a catalogue: `named`, `unsure` or `new`, at rates that hold for it."""

from __future__ import annotations

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pairsight.data.neighbours import Hidden
from pairsight.tasks.reid.retrieval import probability
from pairsight.tasks.reid.retrieval.expectation import expected_shares, rivals
from pairsight.tasks.reid.retrieval.reference import Reference, cautious
from pairsight.tasks.reid.retrieval.scorer import Scorer
from pairsight.tasks.reid.retrieval.together import together
from pairsight.tasks.reid.retrieval.trials import Known, Leaders, Trials, lowest, runners_up

VERDICTS = ("named", "unsure", "new")
ENOUGH = 16
"""With fewer individuals to try, a catalogue also keeps to the threshold of the model's own."""
TAIL = 0.3
LEAST_RELATIVE = 10


class Rates(NamedTuple):
    false_match: float = 0.05
    """The share of strangers' photos that may be named."""
    miss: float = 0.05
    """The share of known individuals' photos that may be called new."""


@dataclass(frozen=True)
class Answers:
    """A row for each query."""

    leaders: Leaders
    probabilities: np.ndarray
    thresholds: np.ndarray
    verdicts: np.ndarray
    """Places in `VERDICTS`."""
    closest: np.ndarray
    """The scorer's row of the frame that is most like the first candidate."""

    def set_apart(self, identities: np.ndarray, pairs: np.ndarray) -> None:
        """Of two rows that cannot be one individual, only the closer keeps a shared name."""
        names = np.where(self.verdicts == 0, identities[self.leaders.places[:, 0]], -1)
        ranks, (a, b) = np.argsort(np.argsort(-self.leaders.scores[:, 0], kind="stable")), pairs.T
        losers = np.unique(a[(names[a] >= 0) & (names[a] == names[b]) & (ranks[a] > ranks[b])])
        self.verdicts[losers] = 1
        self.probabilities[losers, 0] = self.probabilities[losers, 0].clip(max=0.49)


class Catalogue:
    """`fair` scores the known photos among themselves, if `scorer` has learnt from them.

    A stranger is often close to several look-alikes, and a known individual to itself alone. So
    if `relative`, a score's distance from a perfect one is divided by the root of the runner-up's.
    """

    def __init__(
        self,
        scorer: Scorer,
        known: Known,
        calibration: Mapping[str, Any],
        rates: Rates,
        relative: bool = True,
        fair: Scorer | None = None,
    ) -> None:
        self.scorer, self.known, self.calibration = scorer, known, calibration
        self.sizes, self.reference = np.bincount(known.identities), Reference.of(calibration)
        self.perfect = scorer.perfect(known.rows)
        self.relative = relative and len(self.sizes) >= LEAST_RELATIVE
        # Among all the pairs of these individuals, two strangers seldom come closer.
        seldom = self.reference.stranger_limit(self.sizes, min(0.2, 0.4 / len(self.sizes)))
        self.trials = Trials(fair or scorer, known, calibration, seldom)
        self.misfiled = known.rows[[place for place, _ in self.trials.misfiled]]
        self.rivals = rivals(self.reference, self.trials)
        self.limit, self.floor = self._for_strangers(rates.false_match)
        self.miss_threshold = self._for_known(rates.miss)
        self.stranger = np.log(len(self.sizes))
        if self.trials.strangers:
            # Among subjects of another kind than the model knows, every score is high.
            self.stranger = max(self.stranger, np.quantile(self.trials.strangers.evidence, 0.75))

    def with_known(self, known: Known) -> Catalogue:
        """The same thresholds, for a catalogue that has changed a little."""
        other = copy(self)
        other.known, other.sizes = known, np.bincount(known.identities)
        return other

    def _scales(self, seconds: np.ndarray) -> np.ndarray:
        return np.maximum(self.perfect - seconds, 1e-4) ** (0.5 * self.relative)

    def _for_strangers(self, rate: float) -> tuple[float, float]:
        """The greatest distance that is named, and the least score."""
        aim = cautious(rate, self.reference.trials["different"] / 2 / len(self.sizes))
        floor, trials = self.reference.stranger_limit(self.sizes, aim), self.trials.strangers
        if trials is None:
            return np.inf, floor
        count = len(np.unique(trials.individuals))
        distances = np.maximum(self.perfect - trials.best, 1e-4) / self._scales(trials.second)
        # Look-alikes come in pairs, so only every other trial is news.
        passing = cautious(rate, count / 2) * (count + 1) - 1
        limit = lowest(distances, trials.individuals, max(passing, 0)) - 1e-6
        if count >= ENOUGH:
            # Even the closest trial would let too many pass: go on as the closest few have begun.
            edge = lowest(distances, trials.individuals, TAIL * count)
            spread = np.log(edge / distances[distances <= edge]).mean()
            # The closest of an individual's several photos is part of the way there already.
            spread /= len(distances) / count
            return limit * min(1, (passing + 1) / 3) ** spread, -np.inf
        usual = self.reference.stranger_limit(self.sizes[1:], 0.5)
        closer = (self.perfect - np.median(trials.best)) / max(self.perfect - usual, 1e-4)
        # However few there are, a photo that is all but a copy is named.
        gap = max(self.perfect - floor, (self.perfect - usual) / 20)
        return limit, self.perfect - gap * min(closer, 1)

    def _for_known(self, rate: float) -> float:
        """A known individual's photo is called new only if its look-alikes stay under this too."""
        aim = cautious(rate, self.reference.trials["same"] / 4)
        least = self.reference.known_limit(self.sizes, aim, self.rivals[0])
        scores, individuals = self.trials.sightings
        if not (count := len(np.unique(individuals))):
            return least
        return min(least, lowest(scores, individuals, cautious(rate, count) * count))

    def thresholds(self, seconds: np.ndarray) -> np.ndarray:
        """What a name needs beside these runners-up."""
        return np.asarray(np.maximum(self.perfect - self.limit * self._scales(seconds), self.floor))

    def holds(self, rate: float) -> bool:
        """Whether as many strangers were tried as it takes for one of them to pass at this rate."""
        tried = len({*self.trials.strangers.individuals}) if self.trials.strangers else 0
        pairs = self.reference.trials["different"] if "reference" in self.calibration else 0
        return max(tried + 1, pairs / len(self.sizes)) * rate >= 1

    def usual_threshold(self) -> float:
        trials = self.trials.strangers
        return float(self.thresholds(np.median(trials.second)) if trials else self.floor)

    def _verdicts(self, best: np.ndarray, needed: np.ndarray) -> np.ndarray:
        """As places in `VERDICTS`. No photo is new that `search` would find."""
        likely = probability.evidence(best, self.calibration) >= self.stranger
        return np.where(best >= needed, 0, 1 + ((best < self.miss_threshold) & ~likely))

    def answers(
        self,
        queries: np.ndarray,
        top: int,
        hidden: Hidden | None = None,
        sizes: np.ndarray | None = None,
    ) -> Answers:
        """With `sizes`, so many queries in turn are the frames of a sighting, and get one row."""
        known, count = self.known, max(self.trials.count, top * int(np.median(self.sizes) + 1))
        found = self.scorer.best_matches(queries, known.rows, count, hidden)
        found, speakers = together(*found, known.identities, sizes)
        leaders = Leaders.of(*found, known.identities)
        best = leaders.scores[:, 0]
        unfit = (known.unfit | np.isin(known.rows, self.misfiled))[leaders.places]
        needed = self.thresholds(runners_up(leaders, found[1]))
        needed = np.where(unfit[:, 0], np.maximum(best, self.perfect) + 1e-3, needed)
        verdicts = self._verdicts(best, needed)
        photos = self.sizes[known.identities[leaders.places]]
        logs = probability.evidence(leaders.scores, self.calibration, photos)
        # A stranger matches such a photo as readily as its own individual does.
        logs = np.where(unfit, np.minimum(logs, self.stranger - 0.1), logs)
        chances = probability.among(logs, self.stranger)
        # The threshold and Platt's line are fitted apart. Where they disagree, it is a toss-up.
        low = (verdicts == 0) & (chances[:, 0] < 0.51)
        chances[low] *= 0.49 / (1 - chances[low, :1])
        chances[low, 0] = 0.51
        shown = Leaders(leaders.places[:, :top], leaders.scores[:, :top])
        return Answers(shown, chances[:, :top], needed, verdicts, queries[speakers])

    def expected(self, answers: Answers | None) -> dict[str, float]:
        """The shares of known individuals' photos that get each verdict."""

        def verdicts(best: np.ndarray, second: np.ndarray) -> np.ndarray:
            return self._verdicts(best, self.thresholds(second))

        observed = np.empty(0), np.empty(0, int)
        if answers:
            observed = answers.leaders.scores[:, 0], answers.verdicts
        shares = expected_shares(self.reference, self.trials, self.perfect, observed, verdicts)
        return dict(zip(VERDICTS, shares.round(3).tolist(), strict=True))
