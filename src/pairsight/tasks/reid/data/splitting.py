"""Validation and test splits by identity, so that no identity is in two of them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from pairsight.data.splits import mark, path_mark
from pairsight.errors import UserError
from pairsight.tasks.reid.data import placing
from pairsight.tasks.reid.data.cleaning import Cleaned
from pairsight.tasks.reid.data.identities import (
    Members,
    chained,
    components,
    distinct,
    fill_negatives,
    grouped,
)
from pairsight.tasks.reid.data.placing import Unit
from pairsight.tasks.reid.data.settings import ReidDataset


def _units(
    members: Members, found: Cleaned, names: Sequence[str] | None
) -> tuple[list[Unit], np.ndarray]:
    """Also each member's unit. `names` has one for each member."""
    scanned, rows = found.scanned, np.arange(len(members))
    links, contents = np.concatenate(found.links), scanned.contents[members.images]
    edges = [chained(rows, members.identities), chained(rows, contents)]
    edges.append(members.positions(links[np.isin(links, members.images).all(axis=1)]))
    numbers, units = components(len(members), np.concatenate(edges)), []
    for own in grouped(numbers):
        images = members.images[own]
        called = sorted({names[row] for row in own}) if names else []
        pictures = [mark("picture", content) for content in sorted(contents[own].tolist())]
        paths = [path_mark(scanned.names[image]) for image in images if scanned.placed]
        units.append(
            Unit(
                key=called[0] if called else str(scanned.contents[images.min()]),
                names=[mark("name", name) for name in called],
                pictures=pictures + paths,
                repeated=int((np.unique(members.identities[own], return_counts=True)[1] > 1).sum()),
                trains=not {*found.giants}.isdisjoint(images.tolist()),
            )
        )
    return units, numbers


def split_members(
    members: Members,
    fractions: Mapping[str, float],
    dataset: ReidDataset,
    found: Cleaned,
    names: Sequence[str] | None,
    pairs: np.ndarray | None = None,
) -> tuple[dict[str, Members], dict[str, str], bool]:
    """Each split, the record of them, and whether the earlier record made a difference.

    With the `pairs` that gave the members, an image without a positive follows its partners.
    """
    units, numbers = _units(members, found, names)
    if pairs is not None:  # Their paths may join images that no positive pair has.
        matched = {*numbers[members.positions(pairs[pairs[:, 2] == 1, 0])].tolist()}
        units = [u if n in matched else replace(u, repeated=0) for n, u in enumerate(units)]
    repeated = np.array([unit.repeated for unit in units])

    def places_under(placed: Mapping[str, str]) -> np.ndarray:
        places, known = placing.place(
            units, fractions, dataset.split_seed, placed, pairs is not None
        )
        if pairs is None:
            return places
        negatives = numbers[members.positions(pairs[pairs[:, 2] == 0, :2])]
        return _following(places, (repeated == 0) & ~known, negatives)

    places, splits = places_under(found.scanned.placed), ("train", *fractions)
    if any(repeated[places == split].sum() < placing.LEAST for split in splits):
        raise UserError(
            f"{dataset.train} cannot be split by identity: it has {repeated.sum()} identities with "
            f"two or more images, and each of {len(splits)} splits needs {placing.LEAST}. The "
            f"largest holds {np.bincount(numbers).max()} of {len(members)} images (in a pair list, "
            "one wrong positive pair joins two identities, and so do labels in which 1 means "
            "different: see `same_label`). Add identities, or give "
            f"{' and '.join(f'`{s}`' for s in fractions)} lists of your own."
        )
    remembered = bool(found.scanned.placed) and bool((places != places_under({})).any())
    parts = {split: members.where(places[numbers] == split) for split in splits}
    return parts, placing.record(units, places), remembered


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
