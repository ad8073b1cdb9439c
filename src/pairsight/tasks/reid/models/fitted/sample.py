"""The images that a fit learns from, the sample on which it makes its choices, and its folds."""

from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from pairsight.data.store.dataset import Dataset
from pairsight.tasks.reid.data.facts import across_visits
from pairsight.tasks.reid.data.identities import Members
from pairsight.tasks.reid.evaluation.protocol import relevant_entries
from pairsight.tasks.reid.evaluation.ranking import average_precisions
from pairsight.tasks.reid.evaluation.search import usable_labels
from pairsight.tasks.reid.models.fitted.solve import unit

MOST_IMAGES, LEAST_OF_EACH = 1600, 4
MANY_IDENTITIES, FOLDS = 100, 3


def pooled_members(data: Dataset) -> Members:
    """Training and validation images in the order of their identities, without those seen once.

    A pair list numbers its identities for each split, so there a shared image joins two.
    """
    train, val = (Members.from_arrays(data.arrays, split) for split in ("train", "val"))
    if not {"train", "val"} <= {*data.meta["named_splits"]}:
        val = replace(val, identities=val.identities + train.identities.max() + 1)
    both = train.joined(val)
    own = np.concatenate([train.identities, val.identities])
    first = both.identities_of(np.concatenate([train.images, val.images]))
    graph = coo_array((np.ones(len(own), bool), (own, first)), shape=(own.max() + 1,) * 2)
    identities = connected_components(graph, directed=False)[1][both.identities]
    order = np.argsort(identities, kind="stable")
    repeated = np.bincount(identities)[identities[order]] > 1
    return across_visits(replace(both, identities=identities).where(order[repeated]), data.facts)


def _drawn(members: Members, most: int, rng: np.random.Generator) -> np.ndarray:
    """Up to `most` images: of as many identities as can have a few, and about as many of each."""
    if len(members) <= most:
        return members.images
    groups = [rng.permutation(members.groups[i]) for i in rng.permutation(len(members.groups))]
    taken = np.cumsum([min(len(group), LEAST_OF_EACH) for group in groups]) <= most
    groups = groups[: taken.sum()]
    turns = np.concatenate([np.arange(len(group)) for group in groups])
    return np.asarray(
        members.images[np.concatenate(groups)[np.argsort(turns, kind="stable")[:most]]]
    )


class Fold:
    """Some identities of the sample, each image of which is searched among the others."""

    def __init__(self, sample: Members, held: np.ndarray) -> None:
        self.held, self.members = held, sample.where(held)
        self.matches, self.ignored = np.zeros((2, len(self.members), len(self.members)), bool)
        labels = usable_labels(self.members, self.members)
        assert labels, "each identity has two images"
        for row, (matches, easy, own) in enumerate(relevant_entries(*labels)):
            self.matches[row, matches] = self.ignored[row, easy] = self.ignored[row, own] = True
        self.asked = self.matches.any(axis=1)

    def precisions(self, embeddings: np.ndarray) -> np.ndarray:
        """(queries, 2): the average precision, and whether the first match is right."""
        vectors = unit(embeddings)
        return self.precisions_by(vectors @ vectors.T)

    def precisions_by(self, table: np.ndarray) -> np.ndarray:
        scores = np.where(self.ignored, -np.inf, table)[self.asked]
        hits = np.take_along_axis(self.matches[self.asked], np.argsort(-scores, axis=1), axis=1)
        queries, places = np.nonzero(hits)
        return np.column_stack([average_precisions(queries, places), hits[:, 0]])


class Sample:
    """Its size is bounded, so its features can stay in memory."""

    def __init__(self, data: Dataset, seed: int) -> None:
        self.pool, rng = pooled_members(data), np.random.default_rng(seed)
        trained = np.isin(self.pool.images, data.arrays["train_images"])
        unseen = ~np.isin(self.pool.identities, self.pool.identities[trained])
        own, others = self.pool.where(unseen), self.pool.where(~unseen)
        held = _drawn(own, max(MOST_IMAGES // FOLDS, MOST_IMAGES - len(others)), rng)
        chosen = np.concatenate([held, _drawn(others, MOST_IMAGES - len(held), rng)])
        self.members = self.pool.where(np.isin(self.pool.images, chosen))
        self.validation = np.isin(self.members.images, held)
        """Which are of identities that only the validation split has."""
        self.unseen_identities = len(np.unique(self.members.identities[self.validation]))
        if self.unseen_identities >= MANY_IDENTITIES:
            self.folds = [Fold(self.members, self.validation)]
            return
        names, classes = np.unique(self.members.identities, return_inverse=True)
        count = min(FOLDS, max(2, len(names) // 2))
        places = rng.permutation(len(names))[classes] % count
        self.folds = [Fold(self.members, places == index) for index in range(count)]

    def widened(self, most: int | None) -> Members:
        """The sample and more of the pool, up to about `most` images."""
        if most is None or len(self.pool) <= most:
            return self.pool
        rest = self.pool.where(~np.isin(self.pool.images, self.members.images))
        more = _drawn(rest, most - len(self.members), np.random.default_rng(0))
        return self.pool.where(np.isin(self.pool.images, np.append(self.members.images, more)))

    def describe(self, folds: list[Fold]) -> str:
        count = sum(len(fold.members.groups) for fold in folds)
        if len(folds) == 1:
            return f"{count:,} held-out identities"
        return f"{count:,} identities in {len(folds)} folds"
