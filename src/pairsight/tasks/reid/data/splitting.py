"""Validation and test splits by identity, so that no identity is in two of them."""

from collections.abc import Mapping

import numpy as np

from pairsight.data.splits import assign
from pairsight.errors import UserError
from pairsight.tasks.reid.data.identities import Members, fill_negatives

LEAST_IDENTITIES = 2


def split_members(
    members: Members, fractions: Mapping[str, float], rng: np.random.Generator, source: str
) -> dict[str, Members]:
    sizes = np.array([len(group) for group in members.groups])
    places = np.empty(len(sizes), dtype=object)
    # Identities with one image give no positive pair, so they do not count towards the least.
    places[sizes > 1] = assign(int((sizes > 1).sum()), fractions, rng, LEAST_IDENTITIES)
    places[sizes == 1] = assign(int((sizes == 1).sum()), fractions, rng)
    if (places[sizes > 1] == "train").sum() < LEAST_IDENTITIES:
        raise UserError(
            f"{source} cannot be split by identity: it has {(sizes > 1).sum()} identities with two "
            f"or more images, and each of {len(fractions) + 1} splits needs {LEAST_IDENTITIES}. "
            f"The largest holds {sizes.max()} of {len(members)} images (in a pair list, one wrong "
            "positive pair joins two identities, and so do labels in which 1 means different: see "
            f"`same_label`). Add identities, or give {' and '.join(f'`{s}`' for s in fractions)} "
            "lists of your own."
        )
    of_image = places[np.unique(members.identities, return_inverse=True)[1]]
    return {split: members.where(of_image == split) for split in ("train", *fractions)}


def split_pairs(
    pairs: np.ndarray, splits: Mapping[str, Members], rng: np.random.Generator
) -> tuple[dict[str, np.ndarray], str]:
    """Each split's pairs, and a note on what was dropped and drawn."""
    result, kept, drawn = {}, 0, 0
    for split, members in splits.items():
        inside = pairs[np.isin(pairs[:, :2], members.images).all(axis=1)]
        kept += len(inside)
        if split != "train":
            # Few listed negatives have both their images in a small split.
            positives, listed = inside[inside[:, 2] == 1], inside[inside[:, 2] == 0]
            negatives = fill_negatives(members, listed, len(positives), rng)
            drawn += max(0, len(negatives) - len(listed))
            inside = np.concatenate([positives, negatives])
        result[split] = inside
    return result, (
        f"The split dropped {len(pairs) - kept:,} of {len(pairs):,} pairs, all negatives whose "
        f"images fell in different splits, and drew {drawn:,} new held-out negatives."
    )
