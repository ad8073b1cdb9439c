"""The sightings among a command's queries, as rows of its scorer."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pairsight.detection.sightings import with_crops_linked
from pairsight.tasks.reid.retrieval.probability import score_at
from pairsight.tasks.reid.retrieval.scorer import Scorer

ODDS = 20
"""Against two individuals, at which two crops of one burst are taken for one."""


def linked(shots: pd.DataFrame, scorer: Scorer, calibration: Mapping[str, Any]) -> pd.DataFrame:
    """`place` is each shot's row in the scorer, or negative."""
    rows, likely = shots["place"].to_numpy(), calibration["threshold"]
    sure = max(likely, score_at(np.log(ODDS), calibration))
    return with_crops_linked(shots, lambda a, b: scorer.scores(rows[a], rows[b]), likely, sure)


def frames_of(shots: pd.DataFrame) -> list[np.ndarray]:
    """For each sighting in turn, the rows that speak for it."""
    own = (
        shots[shots["place"] >= 0]
        .drop_duplicates(["sighting", "place"])
        .sort_values("sighting", kind="stable")
    )
    return np.split(own["place"].to_numpy(), np.flatnonzero(np.diff(own["sighting"])) + 1)


def side_by_side(shots: pd.DataFrame) -> np.ndarray:
    """Rows of two sightings, from 0, that share a picture. Each pair comes both ways."""
    own = shots[shots["box"].notna()][["picture", "sighting"]].drop_duplicates()
    pairs = (
        own.merge(own, on="picture")[["sighting_x", "sighting_y"]].drop_duplicates().to_numpy(int)
    )
    return np.asarray(pairs[pairs[:, 0] != pairs[:, 1]] - 1)
