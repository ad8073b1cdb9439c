"""Scores among photos that a model may have learnt from."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pairsight.core.seen import Seen
from pairsight.tasks.reid.retrieval.scorer import Scorer, Unseen


class Fair(NamedTuple):
    scorer: Scorer
    """By fits that have not seen a pair's first photo, where the model has kept such."""
    learnt: np.ndarray
    """For each row, whether the model has learnt from it."""
    judged: np.ndarray
    """Whether `scorer` has not."""


def fair_to(scorer: Scorer, seen: Seen | None, signatures: np.ndarray) -> Fair:
    """`signatures` are those of the scorer's first rows."""
    rows = np.full(len(scorer.embeddings), -1)
    if seen:
        rows[: len(signatures)] = seen.rows(signatures)
    learnt = rows >= 0
    if seen is None or "by_fold" not in seen.arrays or not learnt.any():
        return Fair(scorer, learnt, ~learnt)
    folds, by_fold = seen.arrays["folds"], seen.arrays["by_fold"].astype(np.float32)
    rows[rows >= len(folds)] = -1
    unseen = Unseen(scorer.embeddings, rows=rows, folds=folds, by_fold=by_fold)
    plain = Scorer(scorer.embeddings)

    def corrected(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return scorer.scores(a, b) + scorer.share * (unseen.scores(a, b) - plain.scores(a, b))

    fair = replace(scorer, score_pairs=corrected) if scorer.shortlist else unseen
    return Fair(fair, learnt, ~learnt | ((rows >= 0) & (folds[rows] >= 0)))
