"""What is suspect in a dataset's labels."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from pairsight.data.audit import leaking_splits
from pairsight.tasks.reid.data.identities import Members

IMBALANCE = 0.05


def audit_pairs(frame: pd.DataFrame, pairs: np.ndarray, members: Members) -> list[str]:
    """`pairs` are the rows of `frame`."""

    def example(rows: np.ndarray) -> str:
        return f"(such as {frame['file'].iloc[rows[0]]}, row {frame['row'].iloc[rows[0]]})"

    warnings = []
    identities = members.identities_of(pairs[:, :2])
    contradicted = np.flatnonzero((pairs[:, 2] == 0) & (identities[:, 0] == identities[:, 1]))
    if len(contradicted):
        warnings.append(
            f"{len(contradicted)} pairs labelled different {example(contradicted)} contradict the "
            "positive pairs, which connect their two images. Check those labels and the positives "
            "that lead to them."
        )
    if len(selves := np.flatnonzero(pairs[:, 0] == pairs[:, 1])):
        warnings.append(f"{len(selves)} pairs hold one image twice {example(selves)}.")
    share = pairs[:, 2].mean()
    if not IMBALANCE <= share <= 1 - IMBALANCE:
        warnings.append(
            f"{frame['file'].iloc[0]} is imbalanced: {share:.1%} of its pairs are positive. "
            "Accuracy will say little; in training, `sampler: identities` sets the share."
        )
    return warnings


def audit_identities(
    splits: Mapping[str, Members], names: Sequence[str], ignored: np.ndarray
) -> list[str]:
    """`splits` are those whose identities have names. Distractors are `ignored`."""
    warnings = []
    for first, second in leaking_splits(list(splits)):
        shared = np.intersect1d(splits[first].identities, splits[second].identities)
        if len(shared := np.setdiff1d(shared, ignored)):
            warnings.append(
                f"{len(shared)} identities are in both {first} and {second} (such as "
                f"'{names[shared[0]]}'), so the figures are not those of unseen identities."
            )
    if "train" in splits:
        sizes = np.array([len(group) for group in splits["train"].groups])
        if sizes.max() > 50 * np.median(sizes):
            warnings.append(
                f"Training identities are imbalanced: the largest has {sizes.max()} images, and "
                f"the median has {np.median(sizes):.0f}."
            )
    return warnings
