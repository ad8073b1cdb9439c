"""Identities, and pairs drawn from them. Pairs are rows of (image a, image b, label)."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

UNKNOWN = -1


def grouped(numbers: np.ndarray) -> list[np.ndarray]:
    """The positions of each value, from the lowest up."""
    order = np.argsort(numbers, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1)


def components(size: int, edges: np.ndarray) -> np.ndarray:
    """A number for each of `size` nodes, which those share that the (edges, 2) connect."""
    graph = coo_array((np.ones(len(edges), bool), tuple(edges.T)), shape=(size, size))
    return np.asarray(connected_components(graph, directed=False)[1])


def chained(items: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Edges that connect the items of each label."""
    order = np.argsort(labels, kind="stable")
    return np.column_stack([items[order[:-1]], items[order[1:]]])[np.diff(labels[order]) == 0]


@dataclass(frozen=True)
class Members:
    """The images of a split, each with its identity, its camera and perhaps its encounter."""

    images: np.ndarray
    identities: np.ndarray
    cameras: np.ndarray
    encounters: np.ndarray | None = None
    """Numbered in the order of time."""

    def __len__(self) -> int:
        return len(self.images)

    def _columns(self) -> dict[str, np.ndarray]:
        columns = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: values for name, values in columns.items() if values is not None}

    def where(self, chosen: np.ndarray) -> "Members":
        return Members(**{name: values[chosen] for name, values in self._columns().items()})

    def joined(self, other: "Members") -> "Members":
        """Both, each image once and in order."""
        own, more = self._columns(), other._columns()
        both = Members(
            **{name: np.concatenate([own[name], more[name]]) for name in own.keys() & more}
        )
        return both.where(np.unique(both.images, return_index=True)[1])

    def to_arrays(self, split: str) -> dict[str, np.ndarray]:
        return {f"{split}_{name}": v.astype(np.int32) for name, v in self._columns().items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], split: str) -> Self:
        keys = (f"{split}_{field.name}" for field in fields(cls))
        return cls(*(arrays[key] for key in keys if key in arrays))

    @cached_property
    def groups(self) -> list[np.ndarray]:
        """The positions of each identity's images."""
        return grouped(self.identities)

    def with_visits(self, visits: np.ndarray | None) -> "Members":
        """With these, which are by image id, as the encounters."""
        return replace(self, encounters=None if visits is None else visits[self.images])

    def positions(self, images: np.ndarray) -> np.ndarray:
        """Of images that are all among the members."""
        return np.asarray(_places(self.images)[images])

    def identities_of(self, images: np.ndarray) -> np.ndarray:
        return np.asarray(self.identities[self.positions(images)])


def _places(images: np.ndarray) -> np.ndarray:
    """By image id, its position in `images`; past their end for one that is absent."""
    places = np.full(images.max(initial=0) + 1, len(images))
    places[images] = np.arange(len(images))
    return places


def connect(pairs: np.ndarray, labels: np.ndarray | None = None) -> Members:
    """A pair list's images. Its identities are the components that positive pairs connect.

    Images that have the same of the `labels`, which are by image id, are connected too.
    """
    images = np.flatnonzero(np.bincount(pairs[:, :2].ravel())).astype(pairs.dtype)
    edges = _places(images)[pairs[pairs[:, 2] == 1, :2]]
    if labels is not None:
        edges = np.concatenate([edges, chained(np.arange(len(images)), labels[images])])
    return Members(images, components(len(images), edges), np.full(len(images), UNKNOWN))


def as_pairs(members: Members, a: np.ndarray, b: np.ndarray, label: int) -> np.ndarray:
    """From positions among the members."""
    rows = [members.images[a], members.images[b], np.full(len(a), label)]
    return np.stack(rows, axis=1).astype(np.int32)


def strangers(members: Members, anchors: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each anchor position, the position of a random image of another identity."""
    order = np.argsort(members.identities, kind="stable")
    own = members.identities[anchors]
    first = np.searchsorted(members.identities[order], own)
    size = np.searchsorted(members.identities[order], own, side="right") - first
    drawn = rng.integers(len(members) - size)
    return np.asarray(order[drawn + size * (drawn >= first)])


def distinct(pairs: np.ndarray, count: int) -> np.ndarray:
    """The first `count` pairs that differ, whichever way round they are."""
    firsts = np.unique(np.sort(pairs[:, :2], axis=1), axis=0, return_index=True)[1]
    return pairs[np.sort(firsts)[:count]]


def fill_negatives(
    members: Members, listed: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """The `listed` negatives, then random new ones until there are `count` or no more exist."""
    anchors = rng.integers(len(members), size=4 * count + 16)
    drawn = as_pairs(members, anchors, strangers(members, anchors, rng), 0)
    return distinct(np.concatenate([listed, drawn]), max(count, len(listed)))


def held_out_pairs(members: Members, limit: int, rng: np.random.Generator) -> np.ndarray:
    """Distinct pairs, half of them positive.

    Positives cross encounters if any can, and cameras wherever an identity does.
    """
    positives, bursts = [], []
    for group in members.groups:
        group = rng.permutation(group)[:200]
        a, b = (group[side] for side in np.triu_indices(len(group), 1))
        if (seen := members.encounters) is not None:
            apart = (seen[a] != seen[b]) | (seen[a] == UNKNOWN)
            bursts.append(as_pairs(members, a[~apart], b[~apart], 1)[:limit])
            a, b = a[apart], b[apart]
        crossing = members.cameras[a] != members.cameras[b]
        positives.append(as_pairs(members, a, b, 1)[crossing if crossing.any() else slice(None)])
    found = positives if any(map(len, positives)) else positives + bursts
    chosen = rng.permutation(np.concatenate(found))[: limit // 2]
    return np.concatenate([chosen, fill_negatives(members, chosen[:0], len(chosen), rng)])


def without_copies(pairs: np.ndarray, contents: np.ndarray) -> np.ndarray:
    """Without the positives that show one picture twice, unless there are no others."""
    copies = (pairs[:, 2] == 1) & (contents[pairs[:, 0]] == contents[pairs[:, 1]])
    return pairs[~copies] if copies.sum() < pairs[:, 2].sum() else pairs


def pairs_with_catalogue(
    later: Members, catalogue: Members, limit: int, rng: np.random.Generator
) -> np.ndarray:
    """Distinct pairs of a later image and one of the catalogue, half of them positive."""
    entries = {
        catalogue.identities[group[0]]: catalogue.images[group] for group in catalogue.groups
    }
    found = []
    for group in later.groups:
        if (own := entries.get(later.identities[group[0]])) is not None:
            a, b = np.meshgrid(rng.permutation(later.images[group])[:50], rng.permutation(own)[:50])
            found.append(np.column_stack([a.ravel(), b.ravel(), np.ones(a.size)]))
    positives = rng.permutation(np.concatenate([np.empty((0, 3)), *found]))[: limit // 2]
    a, b = (rng.integers(len(side), size=8 * len(positives) + 16) for side in (later, catalogue))
    drawn = np.column_stack([later.images[a], catalogue.images[b], np.zeros(len(a))])
    negatives = distinct(drawn[later.identities[a] != catalogue.identities[b]], len(positives))
    return np.concatenate([positives, negatives]).astype(np.int32)


def training_pairs(members: Members, positives: int, rng: np.random.Generator) -> np.ndarray:
    """The original recipe: per image, P positives from other cameras, P/3 from its own, and 4P
    random negatives. An image is never paired with itself."""
    anchors = np.repeat(np.arange(len(members)), 4 * positives)
    pairs = [as_pairs(members, anchors, strangers(members, anchors, rng), 0)]
    for group in (group for group in members.groups if len(group) > 1):
        for anchor in group:
            others = group[group != anchor]
            own = members.cameras[others] == members.cameras[anchor]
            for pool, count in ((others[~own], positives), (others[own], positives // 3)):
                partners = rng.choice(pool if len(pool) else others, count)
                pairs.append(as_pairs(members, np.full(count, anchor), partners, 1))
    return np.concatenate(pairs)
