"""From scores to answers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pairsight.inference.records import Record
from pairsight.tasks.reid.evaluation.verification import stated_probability

CALIBRATION_KEYS = ("threshold", "slope", "intercept", "far", "frr", "pairs")


def verdicts(scores: np.ndarray, calibration: Mapping[str, Any]) -> list[Record]:
    chances = stated_probability(scores, calibration).tolist()
    return [
        {"same": score >= calibration["threshold"], "probability": chance, "score": score}
        for score, chance in zip(scores.tolist(), chances, strict=True)
    ]


def gallery_threshold(calibration: Mapping[str, Any], entries: int, perfect: float) -> float:
    """The score at which a match is twice as likely as not, if one of `entries` may be right.

    It is never under the threshold of a pair. Platt's line says little so far out, so it also stays
    well under `perfect`, the score of a copy of the query.
    """
    least, share = calibration["threshold"], calibration.get("positive_share", 0.5)
    odds = np.log(2 * entries * share / (1 - share))
    needed = (odds - calibration["intercept"]) / max(calibration["slope"], 1e-9)
    return float(max(least, min(needed, perfect - (perfect - least) / 4)))


def operating_point(calibration: Mapping[str, Any]) -> Record:
    rates = {key: calibration[key] for key in ("threshold", "far", "frr")}
    return rates | {"validation_pairs": calibration["pairs"]}


def describe_threshold(point: Mapping[str, Any]) -> str:
    return (
        f"On {point['validation_pairs']:,} validation pairs, the threshold of "
        f"{point['threshold']:.3f} accepts {point['far']:.1%} of the different pairs and rejects "
        f"{point['frr']:.1%} of the same pairs."
    )


def percent(probability: float) -> str:
    """Rounding must not claim certainty."""
    return ">99%" if probability > 0.99 else "<1%" if probability < 0.01 else f"{probability:.0%}"
