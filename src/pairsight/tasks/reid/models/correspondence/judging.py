"""How well cells tell some individuals apart, each photo against all the others."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pairsight.tasks.reid.data.identities import Members
from pairsight.tasks.reid.models.fitted.solve import unit
from pairsight.tasks.reid.retrieval import cells
from pairsight.tasks.reid.retrieval.cells import Features

EACH = 4
LEAST, USUAL = 0.8, 0.99
"""Quantiles among two individuals: of a cell's best cosine, and of a pair's strength."""
WHITENING = 0.4
"""The power of a direction's variance by which it is divided."""


def across_many_visits(members: Members, most: int) -> np.ndarray:
    """The positions of up to `most` members: a few of each individual, of as many visits as it has.

    Individuals with several visits come first.
    """
    visits = np.arange(len(members)) if members.encounters is None else members.encounters
    rows = pd.DataFrame({"who": members.identities, "visit": visits, "camera": members.cameras})
    rows = rows.sample(frac=1, random_state=0)
    rows["turn"] = rows.groupby(["who", "visit"]).cumcount()
    rows["again"] = rows.groupby(["who", "camera"]).cumcount() * (rows["camera"] >= 0)
    rows["once"] = rows.groupby("who")["visit"].transform("nunique") < 2
    rows["lot"] = pd.factorize(rows["who"])[0]
    each = max(EACH, most // len(members.groups))
    rows = rows.sort_values(["once", "lot", "turn", "again"]).groupby("who").head(each).head(most)
    return np.sort(rows.index[rows.duplicated("who", keep=False)])


def whitening(vectors: np.ndarray, width: int) -> np.ndarray:
    rows = vectors.reshape(-1, vectors.shape[-1])[::5]
    variances, directions = np.linalg.eigh(np.cov(rows.T) + 1e-6 * np.eye(rows.shape[1]))
    return np.asarray((directions / variances**WHITENING)[:, -width:], np.float32)


def whitened(features: Features, kernel: np.ndarray, mean: np.ndarray | int = 0) -> Features:
    own = {**features, "cells": unit((features["cells"] - mean) @ kernel)}
    return cells.restored(cells.rounded(own))


def photos(features: Features, rows: int | np.ndarray) -> Features:
    return {name: values[rows] for name, values in features.items()}


@dataclass(frozen=True)
class Judge:
    least: float
    upright: bool

    @classmethod
    def of(cls, features: Features, identities: np.ndarray, upright: bool) -> "Judge":
        rng, cosines = np.random.default_rng(0), []
        for row in rng.permutation(len(identities))[:24]:
            others = rng.permutation(np.flatnonzero(identities != identities[row]))[:8]
            cosines.append(
                cells.closest(photos(features, row), photos(features, others))[1].ravel()
            )
        return cls(float(np.quantile(np.concatenate(cosines), LEAST)), upright)

    def strengths(self, queries: Features, gallery: Features) -> np.ndarray:
        asked = (photos(queries, row) for row in range(len(queries["cells"])))
        found = (cells.matches(one, gallery, self.least, self.upright) for one in asked)
        return np.array([own.strength.sum(axis=1) for own in found])


def usual_strength(strengths: list[np.ndarray], identities: list[np.ndarray]) -> float:
    apart = [own[who[:, None] != who] for own, who in zip(strengths, identities, strict=True)]
    return max(float(np.quantile(np.concatenate(apart), USUAL)), 1e-3)
