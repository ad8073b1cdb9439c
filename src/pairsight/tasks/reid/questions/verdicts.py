"""From scores to answers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pairsight.inference.records import Record
from pairsight.tasks.reid.evaluation.verification import stated_probability
from pairsight.tasks.reid.retrieval.probability import LIKELY, among, evidence, score_at

CALIBRATION_KEYS = ("threshold", "slope", "intercept", "far", "frr", "pairs")


def verdicts(scores: np.ndarray, calibration: Mapping[str, Any]) -> list[Record]:
    chances = stated_probability(scores, calibration).tolist()
    return [
        {"same": score >= calibration["threshold"], "probability": chance, "score": score}
        for score, chance in zip(scores.tolist(), chances, strict=True)
    ]


def gallery_threshold(calibration: Mapping[str, Any], entries: int, perfect: float) -> float:
    """The score at which a match is `LIKELY`, if one of `entries` may be right.

    It is never under the threshold of a pair. Platt's line says little so far out, so it also stays
    well under `perfect`, the score of a copy of the query.
    """
    least = calibration["threshold"]
    needed = score_at(np.log(entries * LIKELY / (1 - LIKELY)), calibration)
    return float(max(least, min(needed, perfect - (perfect - least) / 4)))


def among_many(
    scores: np.ndarray, calibration: Mapping[str, Any], entries: int, perfect: float
) -> list[Record]:
    """The `verdict` on each match, and its `probability`, if it was sought among so many."""
    same = scores >= gallery_threshold(calibration, entries, perfect)
    chances = among(evidence(scores, calibration)[:, None], np.log(entries))[:, 0]
    chances = np.where(same, np.maximum(chances, LIKELY), np.minimum(chances, LIKELY - 0.01))
    words = np.where(
        same, "same", np.where(scores >= calibration["threshold"], "unsure", "different")
    )
    return [
        {"verdict": word, "probability": chance}
        for word, chance in zip(words.tolist(), chances.tolist(), strict=True)
    ]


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
