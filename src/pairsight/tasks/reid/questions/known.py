"""A catalogue's photos as the naming needs them, and what is wrong with some of them."""

import numpy as np
import pandas as pd

from pairsight.data.pictures import find, signatures
from pairsight.errors import some
from pairsight.inference.records import Record
from pairsight.tasks.reid.data import visits
from pairsight.tasks.reid.learnt import Fair
from pairsight.tasks.reid.questions.collection import Collection
from pairsight.tasks.reid.retrieval.trials import Known, Trials

MOST_COMPARED = 20_000
"""In a larger catalogue, only equal pixels count as one picture."""


class Photos:
    """The rows of one or more collections. Their images are a scorer's first, in turn."""

    def __init__(self, parts: list[Collection]) -> None:
        starts = np.cumsum([0, *(len(part.images) for part in parts)])
        self.rows = np.concatenate(
            [p.places[:, 0] + n for p, n in zip(parts, starts, strict=False)]
        )
        self.images = [image for part in parts for image in part.images]
        self.pictures = np.concatenate([part.pictures() for part in parts])
        self.signatures = signatures(self.pictures)
        self.table = pd.concat([part.rows for part in parts], ignore_index=True)
        self.identities, self.names = pd.factorize(self.table["identity"].astype(object))

    def _visits(self) -> np.ndarray:
        """From a list, or else from the photos' clocks, or else from their looks."""
        pictures = self.pictures[self.rows]
        found = pd.Series(visits.by_scene(pictures["thumbnail"], self.identities)).map(str)
        starts = pd.Series(visits.by_clock(pictures, self.identities))
        found = found.mask(starts.notna(), "at " + starts.map(str))
        listed = self.table.get("encounter", pd.Series("", found.index)).fillna("").map(str)
        return np.asarray(pd.factorize(found.mask(listed != "", "in " + listed))[0])

    def under_two_names(self) -> np.ndarray:
        """For each row, one with the same picture and another name, or -1."""
        own = self.signatures[self.rows]
        if len(own) <= MOST_COMPARED:
            return find(own, own, self.identities)
        rows = pd.DataFrame({"row": np.arange(len(own)), "name": self.identities})
        ends = rows.sort_values("name").groupby(own["content"][rows.sort_values("name").index])[
            "row"
        ]
        first, last = (ends.transform(end).sort_index().to_numpy() for end in ("first", "last"))
        other = np.where(self.identities[first] != self.identities, first, last)
        return np.where(self.identities[other] != self.identities, other, -1)

    def _kept(self, unfit: np.ndarray) -> np.ndarray:
        return np.flatnonzero(~unfit | (np.bincount(self.identities, ~unfit)[self.identities] == 0))

    def known(self, fair: Fair, unfit: np.ndarray) -> Known:
        """Without the `unfit` rows, but for an individual that has no others."""
        columns = self.rows, self.identities, self._visits(), fair.learnt[self.rows]
        kept = self._kept(unfit)
        return Known(*(values[kept] for values in (*columns, fair.judged[self.rows], unfit)))

    def _entry(self, kind: str, *rows: int | np.integer) -> Record:
        return {
            "kind": kind,
            "identities": [self.names[self.identities[row]] for row in rows],
            "images": [self.images[self.rows[row]] for row in rows],
        }

    def problems(
        self, copies: np.ndarray, odd: np.ndarray, trials: Trials
    ) -> tuple[list[Record], list[str]]:
        """As records, and as warnings."""
        pairs = dict.fromkeys(tuple(sorted((n, copies[n]))) for n in np.flatnonzero(copies >= 0))
        kept = self._kept(odd | (copies >= 0))
        found = [self._entry("copy", *pair) for pair in pairs]
        found += [self._entry("odd", row) for row in np.flatnonzero(odd)]
        for kind, places in {"misfiled": trials.misfiled, "two names": trials.twins}.items():
            found += [self._entry(kind, kept[a], kept[b]) for a, b in places]
        texts = {
            "copy": (
                "images",
                "One picture lies under two names, and gives neither: {}. Keep one.",
            ),
            "odd": (
                "images",
                "These catalogue photos are unlike the others, and give no name: {}.",
            ),
            "misfiled": (
                "images",
                "The first of each seems to show the second's individual, and gives no name: {}.",
            ),
            "two names": (
                "identities",
                "These may each be one individual under two names, or have a misfiled photo: {}.",
            ),
        }
        warnings = [
            text.format(some(own))
            for kind, (key, text) in texts.items()
            if (own := ["' and '".join(entry[key]) for entry in found if entry["kind"] == kind])
        ]
        return found, warnings
