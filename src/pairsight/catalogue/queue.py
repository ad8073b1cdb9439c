"""The sightings that wait, the most useful first, and who they may be.

The closest matches come first: each makes its individual easier to find. What resembles nothing
comes last, when the model has learnt the most.
"""

import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from pairsight.catalogue.state import State
from pairsight.catalogue.store import Store
from pairsight.data.neighbours import membership
from pairsight.errors import UserError
from pairsight.tasks.reid.retrieval.naming import VERDICTS, Catalogue, Rates
from pairsight.tasks.reid.retrieval.trials import Known

GROWTH = 0.1
"""The thresholds are set again when the confirmed photos have changed by this share."""
AT_ONCE = 2000


class Candidate(NamedTuple):
    individual: int
    identity: str
    score: float
    probability: float
    crop: int


class Offer(NamedTuple):
    sighting: int
    revision: int
    verdict: str
    crop: int
    """The sighting's own that is closest to the first candidate."""
    candidates: list[Candidate]


class Queue:
    """For one thread at a time."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._load()

    def _load(self) -> None:
        with self.store.reading():
            self.state = State(self.store)
        self._rules: tuple[Catalogue, int] | None = None
        self._nearest = np.full(len(self.state.crops), -np.inf, np.float32)
        self._compare_with(np.flatnonzero(self.state.owners))

    def _compare_with(self, confirmed: np.ndarray) -> None:
        state = self.state
        if len(confirmed) and len(rows := np.flatnonzero(state.waiting[state.sightings])):
            best = state.scorer.best_matches(rows, confirmed, 1)[1][:, 0]
            self._nearest[rows] = np.maximum(self._nearest[rows], best)

    def follow(self) -> None:
        with self.store.reading():
            if same := self.store.setting("layout") == self.state.layout:
                changed = self.state.follow()
        if not same:
            self._load()
        elif len(changed):
            touched = np.isin(self.state.sightings, changed)
            self._compare_with(np.flatnonzero(touched & (self.state.owners > 0)))

    def order(self, most: int | None = None, without: Collection[int] = ()) -> list[int]:
        state = self.state
        rows = np.flatnonzero(
            state.waiting[state.sightings] & ~np.isin(state.sightings, list(without))
        )
        if not len(rows):
            return []
        # A likeness to another that waits counts for less: it only starts an individual.
        behind = 1 / max(state.model["calibration"]["slope"], 1e-6)
        merit = np.maximum(self._nearest[rows], state.closeness[rows] - behind)
        sightings = state.sightings[rows[np.argsort(-merit, kind="stable")]]
        return list(dict.fromkeys(sightings[: most and 16 * most].tolist()))[:most]

    def _catalogue(self, known: Known) -> Catalogue:
        state, count = self.state, len(known.rows)
        if self._rules is None or abs(count - self._rules[1]) > GROWTH * self._rules[1]:
            given = state.scorer, known, state.model["calibration"], Rates()
            self._rules = Catalogue(*given, state.model["relative"], state.fair.scorer), count
        return self._rules[0].with_known(known)

    def _hidden(self, rows: np.ndarray, known: Known, roots: np.ndarray) -> csr_array | None:
        """Each row's own sighting, and the individuals that it cannot be."""
        state, asked = (
            self.state,
            pd.DataFrame({"sighting": self.state.sightings[rows]}).reset_index(),
        )
        ruled = asked.merge(state.ruled_out())
        ruled = ruled[ruled["root"].isin(roots)]
        pairs = np.ones(len(ruled)), (ruled["index"], np.searchsorted(roots, ruled["root"]))
        hidden = (
            csr_array(pairs, (len(rows), len(roots))) @ membership(known.identities, len(roots)).T
        )
        if state.owners[rows].any():
            hidden += csr_array(state.sightings[rows, None] == state.sightings[known.rows])
        return csr_array(hidden) if hidden.nnz else None

    def offers(self, sightings: Sequence[int], top: int = 5) -> list[Offer]:
        state, (known, roots) = self.state, self.state.known()
        if len(sightings) > AT_ONCE:
            parts = (sightings[n : n + AT_ONCE] for n in range(0, len(sightings), AT_ONCE))
            return [offer for part in parts for offer in self.offers(part, top)]
        frames = {n: rows for n in sightings if len(rows := state.rows_of(n))}
        if not (len(roots) and frames):
            return [
                Offer(n, int(state.revisions[n]), "new", int(state.crops[own[0]]), [])
                for n, own in frames.items()
            ]
        rows, sizes = np.concatenate([*frames.values()]), np.array([*map(len, frames.values())])
        answers = self._catalogue(known).answers(rows, top, self._hidden(rows, known, roots), sizes)
        places = {number: place for place, number in enumerate(frames)}
        beside = state.beside[np.isin(state.beside, [*places]).all(axis=1)]
        answers.set_apart(
            known.identities, np.array([places[n] for n in beside.ravel()], int).reshape(-1, 2)
        )
        offers = []
        for row, number in enumerate(frames):
            leaders = zip(
                *(v[row].tolist() for v in (*answers.leaders, answers.probabilities)), strict=True
            )
            candidates = [
                Candidate(
                    root := int(roots[known.identities[place]]),
                    state.names[root],
                    score,
                    chance,
                    int(state.crops[known.rows[place]]),
                )
                for place, score, chance in leaders
                if np.isfinite(score)
            ]
            # Before any labels, nothing says how far a score can be trusted.
            verdict = VERDICTS[answers.verdicts[row]] if state.model["folder"] else "unsure"
            own = int(state.revisions[number]), verdict if candidates else "new"
            offers.append(Offer(number, *own, int(state.crops[answers.closest[row]]), candidates))
        return offers

    def record(self, offers: Sequence[Offer]) -> None:
        """What was shown, for the log of the next decisions. A read-only copy does without."""
        rows = [
            (
                self.state.model["key"],
                own.verdict,
                json.dumps([(c.individual, c.probability) for c in own.candidates]),
                own.sighting,
            )
            for own in offers
        ]
        query = "REPLACE INTO offers SELECT id, ?, ?, ? FROM sightings WHERE id = ?"
        with suppress(UserError), self.store.writing():
            self.store.connection.executemany(query, rows)
