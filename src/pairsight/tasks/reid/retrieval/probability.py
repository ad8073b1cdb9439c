"""The one probability behind every command's wording.

Platt's line says how many times likelier a score is for one individual than for two. Beforehand, a
photo is as likely to be among those that it is compared with as not, and then as likely to be any.
So the same score means less in a larger catalogue.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

LIKELY = 2 / 3
"""From here on, a match is found."""


def evidence(
    scores: np.ndarray, calibration: Mapping[str, Any], photos: np.ndarray | int = 1
) -> np.ndarray:
    """The log of how many times likelier. The best of several `photos` says a little less."""
    share, slope = calibration.get("positive_share", 0.5), max(calibration["slope"], 1e-9)
    logits = slope * np.asarray(scores, np.float64) + calibration["intercept"]
    return np.asarray(logits - np.log(share / (1 - share)) - np.log(photos) / 2)


def score_at(log: float, calibration: Mapping[str, Any]) -> float:
    """The score that has this `evidence`."""
    zero, one = evidence(np.array([0, 1]), calibration)
    return float((log - zero) / (one - zero))


def among(logs: np.ndarray, stranger: float) -> np.ndarray:
    """For the `evidence` of each individual, the chance that the photo shows it.

    `stranger` is the evidence for none of them: the log of their number.
    """
    return np.asarray(
        np.exp(logs - np.logaddexp.reduce(logs, axis=-1, initial=stranger, keepdims=True))
    )
