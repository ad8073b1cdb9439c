"""What is suspect in a dataset's labels."""

from collections.abc import Mapping, Sequence
from itertools import islice

import numpy as np
import pandas as pd

from pairsight.data.audit import leaking_splits
from pairsight.data.lists import Lists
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
    return warnings


def audit_copies(scanned: Lists) -> list[str]:
    frames = [
        frame[["image", "identity"]] for frame in scanned.frames.values() if "identity" in frame
    ]
    if not frames:
        return []
    rows = pd.concat(frames)
    rows = rows.assign(content=scanned.contents[rows["image"]]).drop_duplicates(
        ["content", "identity"]
    )
    rows = rows[rows.duplicated("content", keep=False)].sort_values("content", kind="stable")
    if rows.empty:
        return []
    shown = "; ".join(
        " and ".join(f"'{who}' ({scanned.names[image]})" for image, who, _ in group.to_numpy()[:3])
        for _, group in islice(rows.groupby("content"), 3)
    )
    return [
        f"{rows['content'].nunique():,} pictures are listed under several identities, such as "
        f"{shown}. Keep one label for each."
    ]


def audit_sparse(
    source: str, splits: Mapping[str, Members], names: Sequence[str], by_path: np.ndarray | None
) -> list[str]:
    """Whether the splits made from a pair list may share individuals. `by_path` groups images."""
    remedy = (
        "Held-out figures then flatter the model. Give a list of `image,identity`, add positives "
        "that connect each individual's images, or give `val` and `test` lists of other ones."
    )
    paired = {split: [g for g in m.groups if len(g) > 1] for split, m in splits.items()}
    if by_path is None:
        sizes = np.array([len(group) for groups in paired.values() for group in groups])
        if (share := (sizes <= 3).mean()) < 0.5:
            return []
        return [
            f"{source} is sparse: {share:.0%} of its identities have only two or three images. "
            f"An individual with several unconnected pairs can leak into several splits. {remedy}"
        ]
    images = {
        split: splits[split].images[np.concatenate(groups)] for split, groups in paired.items()
    }
    held = np.concatenate([found for split, found in images.items() if split != "train"])
    if not len(leaked := held[np.isin(by_path[held], by_path[images["train"]])]):
        return []
    partner = images["train"][by_path[images["train"]] == by_path[leaked[0]]][0]
    return [
        f"{source} is sparse: by their paths, {len(np.unique(by_path[leaked])):,} individuals are "
        f"several unconnected groups of pairs, and leak from train into held-out splits (such as "
        f"{names[partner]} and {names[leaked[0]]}). {remedy}"
    ]
