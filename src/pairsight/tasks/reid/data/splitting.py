"""Validation and test splits by identity, so that no identity is in two of them."""

from collections.abc import Mapping

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from pairsight.data.splits import assign
from pairsight.errors import UserError
from pairsight.tasks.reid.data.identities import Members, distinct, fill_negatives

LEAST_IDENTITIES = 2


def split_members(
    members: Members,
    fractions: Mapping[str, float],
    rng: np.random.Generator,
    source: str,
    pairs: np.ndarray | None = None,
) -> dict[str, Members]:
    """With the `pairs` that gave the members, an image without a positive follows its partners."""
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
    of_image = np.unique(members.identities, return_inverse=True)[1]
    if pairs is not None:
        negatives = of_image[members.positions(pairs[pairs[:, 2] == 0, :2])]
        places = _following(places, sizes == 1, negatives)
    return {split: members.where(places[of_image] == split) for split in ("train", *fractions)}


def _following(places: np.ndarray, loose: np.ndarray, negatives: np.ndarray) -> np.ndarray:
    """Move each `loose` identity to the split that holds most of its partners in `negatives`."""
    a, b = negatives[loose[negatives].any(axis=1)].T
    graph = coo_array((np.ones(len(a)), (a, b)), shape=(len(places),) * 2).tocsr()
    graph = graph + graph.T
    names, codes = np.unique(places, return_inverse=True)
    waiting = loose.copy()
    while True:
        votes = graph @ (np.eye(len(names))[codes] * ~waiting[:, None])
        if not (moving := waiting & votes.any(axis=1)).any():
            break
        # In a tie, an identity stays where chance has put it.
        codes[moving] = (votes + np.eye(len(names))[codes] / 2)[moving].argmax(axis=1)
        waiting &= ~moving
    # The rest are paired only with each other, and each such set stays together.
    sets = connected_components(graph, directed=False)[1]
    codes[waiting] = codes[np.unique(sets, return_index=True)[1]][sets[waiting]]
    return np.asarray(names[codes])


def split_pairs(
    pairs: np.ndarray, splits: Mapping[str, Members], rng: np.random.Generator
) -> tuple[dict[str, np.ndarray], dict[str, int], str]:
    """Each split's pairs; how many drawn negatives end each; and a note on what was dropped."""
    result, drawn, kept, repeats = {}, {}, 0, 0
    for split, members in splits.items():
        inside = pairs[np.isin(pairs[:, :2], members.images).all(axis=1)]
        kept += len(inside)
        if split != "train":
            # Few listed negatives have both their images in a small split.
            positives, listed = inside[inside[:, 2] == 1], inside[inside[:, 2] == 0]
            negatives = fill_negatives(members, listed, len(positives), rng)
            different = len(distinct(listed, len(listed)))
            drawn[split], repeats = len(negatives) - different, repeats + len(listed) - different
            inside = np.concatenate([positives, negatives])
        result[split] = inside
    note = (
        f"The split dropped {len(pairs) - kept:,} of {len(pairs):,} pairs, all negatives whose "
        f"images fell in different splits, and drew {sum(drawn.values()):,} new held-out negatives."
    )
    return result, drawn, note + f" It dropped {repeats:,} repeated negatives too." * bool(repeats)
