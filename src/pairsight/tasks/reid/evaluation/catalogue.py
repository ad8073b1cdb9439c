"""What `identify` would answer for the test photos, in a catalogue of the user's own size."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from pairsight.core.photos import photos_of
from pairsight.data.store.dataset import Dataset
from pairsight.evaluation import bootstrap
from pairsight.tasks.reid.data.identities import Members
from pairsight.tasks.reid.encoding import (
    HAS_EMBEDDING,
    RESCORES,
    Encoded,
    EncodedOnDemand,
    cell_scorer,
)
from pairsight.tasks.reid.evaluation.protocol import JUNK, relevant_entries, single_shot_pools
from pairsight.tasks.reid.evaluation.search import Search
from pairsight.tasks.reid.learnt import fair_to
from pairsight.tasks.reid.retrieval import cell_index
from pairsight.tasks.reid.retrieval.naming import Catalogue, Rates
from pairsight.tasks.reid.retrieval.scorer import Scorer
from pairsight.tasks.reid.retrieval.trials import Known
from pairsight.tasks.reid.validation import some_of

MOST_OTHERS, MOST_QUERIES = 2400, 1500
MATCHER_SHARE, SHORTLIST = 6, 50
"""A matcher gets one in so many of each."""
FIRST = 5


def _others(data: Dataset, most: int) -> np.ndarray:
    """Photos of the individuals that the test was held out from."""
    if "test" not in data.manifest.get("held_out", ()) or "query_images" in data.arrays:
        return np.empty(0, int)
    images = np.union1d(data.arrays["train_images"], data.arrays["val_images"])
    members = Members(images, data.facts["individuals"][images], images)
    if "train" not in data.meta["named_splits"]:  # An image without a positive may be of anyone.
        members = members.where(np.bincount(members.identities)[members.identities] > 1)
    return np.asarray(members.images[some_of(members, most)])


def _one_photo_each(search: Search) -> Search:
    shots = [shots[-1] for _, shots in single_shot_pools(search.labels()[0]) if len(shots)]
    return replace(search, gallery=search.gallery.where(np.array(shots)), single_shot="")


class Trial:
    """The gallery of a test, and the dataset's other individuals."""

    def __init__(self, search: Search, encoded: Encoded, data: Dataset) -> None:
        model, facts = encoded.model, data.facts
        self.share = MATCHER_SHARE if RESCORES in model.runner.traits else 1
        self.gallery = (_one_photo_each(search) if search.single_shot else search).gallery
        self.gallery = self.gallery.where(self.gallery.identities != JUNK)
        others, pairs = (
            _others(data, MOST_OTHERS // self.share),
            EncodedOnDemand(model, photos_of(data)),
        )
        self.enlarged, pairs.parts = bool(len(others)), [encoded]
        self.images = np.concatenate([self.gallery.images, others, encoded.images])
        vectors = [encoded.embeddings(self.gallery.images), encoded.features["embedding"]]
        vectors[1:1] = [pairs.embeddings(others)] if self.enlarged else []
        scorer = Scorer(
            np.concatenate(vectors),
            lambda a, b: pairs.scores(self.images[a], self.images[b]),
            SHORTLIST * (self.share > 1),
        )
        if encoded.cells:
            own = encoded.cells.rows
            parts = [own[encoded.images.searchsorted(self.gallery.images)], own]
            parts[1:1] = [part.cells.rows for part in pairs.parts[1:] if part.cells]
            scorer = cell_scorer(model, np.concatenate(parts), cell_index.SHORTLIST)
        stored = self.images[: len(self.gallery) + len(others)]
        labels = np.append(self.gallery.identities, -2 - facts["individuals"][others])
        self.names, identities = np.unique(labels, return_inverse=True)
        fair, rows = (
            fair_to(scorer, model.seen, facts["signatures"][stored]),
            np.arange(len(stored)),
        )
        judged = fair.judged[rows] & (
            np.random.default_rng(0).permutation(rows) < MOST_QUERIES // self.share
        )
        known = Known(
            rows, identities, facts["scenes"][stored], fair.learnt[rows], judged, rows < 0
        )
        relative = HAS_EMBEDDING in model.runner.traits
        self.catalogue = Catalogue(scorer, known, model.calibration, Rates(), relative, fair.scorer)

    def figures(self, search: Search) -> dict[str, tuple[float, np.ndarray]]:
        """The shares that are `first`, in the `first_five` and `named`, with their draws."""
        kept = np.isin(search.gallery.images, self.gallery.images)
        search = replace(search, gallery=search.gallery.where(kept), single_shot="", listed=False)
        search = replace(search, query=search.query.where(search.matched()))
        search, known = search.limited(MOST_QUERIES // self.share), self.catalogue.known
        if not len(search.query):
            return {}
        columns = self.gallery.positions(search.gallery.images)
        hidden = [
            columns[np.append(easy, own)] for _, easy, own in relevant_entries(*search.labels())
        ]
        starts = np.cumsum([0, *map(len, hidden)])
        parts = np.ones(starts[-1], bool), np.concatenate(hidden), starts
        rows = len(known.rows) + np.searchsorted(
            self.images[len(known.rows) :], search.query.images
        )
        answers = self.catalogue.answers(
            rows, FIRST, csr_array(parts, (len(rows), len(known.rows)))
        )
        right = (
            self.names[known.identities[answers.leaders.places]] == search.query.identities[:, None]
        )
        right &= np.isfinite(answers.leaders.scores)
        hits = {"first": right[:, 0], "first_five": right.any(axis=1)}
        hits["named"] = right[:, 0] & (answers.verdicts == 0)
        people = search.query.identities
        return {k: (float(v.mean()), bootstrap.mean_draws(v, people)) for k, v in hits.items()}
