"""What is suspect in a dataset's labels, but cannot be put right."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from pairsight.data.audit import leaking_splits, place_of
from pairsight.tasks.reid.data.identities import Members

IMBALANCE = 0.05


def audit_pairs(frame: pd.DataFrame, pairs: np.ndarray) -> list[str]:
    """`pairs` are the rows of `frame`."""
    warnings = []
    if (selves := pairs[:, 0] == pairs[:, 1]).any():
        warnings.append(
            f"{selves.sum():,} pairs hold one image twice (such as {place_of(frame, selves)}). "
            "No figure counts them."
        )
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
    return warnings


def audit_sparse(source: str, listed: Members, joined: Members, by_path: bool) -> list[str]:
    """Of a pair list that is to be split: as its pairs connect it, and as its paths do too."""
    sizes = np.array([len(group) for group in listed.groups if len(group) > 1])
    if by_path:
        paired = np.concatenate(
            [listed.groups[0][:0], *(g[:1] for g in listed.groups if len(g) > 1)]
        )
        several = np.sum(np.bincount(joined.identities[paired]) > 1)
        return [
            f"{source} is sparse: by their paths, {several:,} individuals are several unconnected "
            "groups of pairs. Each counts as one individual."
        ] * bool(several)
    if not len(sizes) or (share := (sizes <= 3).mean()) < 0.5:
        return []
    return [
        f"{source} is sparse: {share:.0%} of its identities have only two or three images. An "
        "individual with several unconnected pairs can leak into several splits, and flatter the "
        "model. Give a list of `image,identity`, add positives that connect each individual's "
        "images, or give `val` and `test` lists of other ones."
    ]
