"""Ranking a dataset's gallery with a model: shortlist by embedding, rescore with the matcher."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from pairsight.data.store.dataset import Dataset
from pairsight.evaluation import bootstrap
from pairsight.tasks.reid.data.identities import Members
from pairsight.tasks.reid.encoding import WEIGHTED, Encoded
from pairsight.tasks.reid.evaluation import protocol, ranking
from pairsight.tasks.reid.evaluation.reranking import k_reciprocal
from pairsight.tasks.reid.retrieval.scorer import blended
from pairsight.tasks.reid.settings import ReidEvaluation

Embed = Callable[[np.ndarray], np.ndarray]

SINGLE_SHOT = {"single_shot": "The", "cuhk01": "CUHK01", "cuhk03": "CUHK03", "viper": "VIPeR"}


def _labels(
    members: Members, cameras: bool, encounters: bool, pictures: np.ndarray | None = None
) -> protocol.Labels:
    """`pictures` gives each image id a number that its copies share."""
    known = members.cameras if cameras else np.full(len(members), protocol.UNKNOWN_CAMERA)
    images = members.images if pictures is None else pictures[members.images]
    return protocol.Labels(
        members.identities, known, images, members.encounters if encounters else None
    )


def _matched(query: protocol.Labels, gallery: protocol.Labels) -> np.ndarray:
    return np.array([len(found) > 0 for found, _, _ in protocol.relevant_entries(query, gallery)])


def _strictest(
    query: Members, gallery: Members, cameras: bool = True, pictures: np.ndarray | None = None
) -> tuple[bool, bool] | None:
    """Whether matches within a camera, and within an encounter, can be left out and leave some."""
    for rule in (cameras, True), (False, True), (cameras, False), (False, False):
        if _matched(_labels(query, *rule, pictures), _labels(gallery, *rule, pictures)).any():
            return rule
    return None


def usable_labels(
    query: Members, gallery: Members
) -> tuple[protocol.Labels, protocol.Labels] | None:
    rule = _strictest(query, gallery)
    return rule and (_labels(query, *rule), _labels(gallery, *rule))


def with_visits(data: Dataset, visits: np.ndarray | None) -> Dataset:
    """With these as the encounters of the held-out images. They are by image id."""
    other = copy.copy(data)
    other.arrays = {k: v for k, v in data.arrays.items() if not k.endswith("_encounters")}
    for split in ("test", "query", "gallery"):
        if visits is not None and f"{split}_images" in data.arrays:
            other.arrays[f"{split}_encounters"] = visits[data.arrays[f"{split}_images"]]
    return other


def pair_cosines(embed: Embed, pairs: np.ndarray) -> np.ndarray:
    parts = np.array_split(pairs, len(pairs) // 2048 + 1)
    sides = ([ranking.unit_rows(embed(part[:, side])) for side in (0, 1)] for part in parts)
    return np.concatenate([np.sum(a * b, axis=1) for a, b in sides])


def pair_weights(data: Dataset) -> Iterator[np.ndarray]:
    """How often each test pair occurs in each bootstrap draw of the identities."""
    members = Members.from_arrays(data.arrays, "test")
    if "test" in data.meta.get("later_splits", ()):
        for earlier in {"train", "val"} & {*data.meta["named_splits"]}:
            members = members.joined(Members.from_arrays(data.arrays, earlier))
    return bootstrap.pair_weights(*members.identities_of(data.arrays["test_pairs"][:, :2]).T)


@dataclass
class Search:
    """The queries and the gallery of a dataset. Unless it lists them, both are the test split."""

    query: Members
    gallery: Members
    options: ReidEvaluation
    pictures: np.ndarray
    """By image id, a number that copies share."""
    single_shot: str = ""
    """The name of the protocol, if it draws its galleries."""
    listed: bool = False
    rule: tuple[bool, bool] = (True, True)
    """Whether matches within the query's camera, and within its encounter, are left out."""

    @classmethod
    def of(cls, data: Dataset, options: ReidEvaluation) -> "Search | None":
        """None if no identity of the test split has two images."""
        listed, name = "query_images" in data.arrays, options.protocol
        if name is None and not listed:
            name = data.meta.get("protocol")
        pictures = np.unique(data.facts["contents"], return_inverse=True)[1]
        if name not in SINGLE_SHOT and listed:
            query, gallery = (Members.from_arrays(data.arrays, s) for s in ("query", "gallery"))
            return cls(query, gallery, options, pictures, listed=True, rule=(options.cameras, True))
        test = Members.from_arrays(data.arrays, "test")
        if (rule := _strictest(test, test, options.cameras, pictures)) is None:
            return None
        whole = cls(test, test, options, pictures, SINGLE_SHOT.get(name or "", ""), rule=rule)
        return whole if whole.single_shot else replace(whole, query=test.where(whole.matched()))

    def matched(self) -> np.ndarray:
        """Which queries have a true match."""
        return _matched(*self.labels())

    def limited(self, most: int) -> "Search":
        """With at most this many queries, unless they are listed. Identities take turns."""
        if self.listed or self.single_shot or len(self.query) <= most:
            return self
        rng, turns = np.random.default_rng(0), np.empty(len(self.query))
        for group in self.query.groups:
            turns[group] = rng.permutation(len(group)) + rng.random()
        return replace(self, query=self.query.where(np.sort(np.argsort(turns)[:most])))

    def images(self) -> list[np.ndarray]:
        return [self.query.images, self.gallery.images]

    def labels(self) -> tuple[protocol.Labels, protocol.Labels]:
        rule = *self.rule, self.pictures
        return _labels(self.query, *rule), _labels(self.gallery, *rule)

    def extent(self) -> tuple[int, int]:
        """The identities and the images among which a query is searched for."""
        if not self.single_shot:
            return len(self.gallery.groups), len(self.gallery)
        pools = protocol.single_shot_pools(self.labels()[0])
        count = sum(len(np.union1d(*pool)) > 1 and len(pool[1]) > 0 for pool in pools)
        return count, count

    def figures(self, result: ranking.Ranking) -> dict[str, float]:
        return {key: value for key, value in result.metrics().items() if "queries" not in key}

    def draws(self, result: ranking.Ranking) -> dict[str, np.ndarray]:
        people = self.query.identities[result.queries][result.valid]
        values = {"mAP": result.ap, "mINP": result.inp}
        values |= {f"rank{k}": result.hits(k) for k in (1, 5, 10)}
        return {key: bootstrap.mean_draws(v[result.valid], people) for key, v in values.items()}

    def shortlist(self, rescores: bool) -> int:
        wanted = self.options.shortlist if rescores else 0
        return len(self.gallery) if wanted == "all" else int(wanted)

    def describe(self, rescores: bool) -> str:
        if self.single_shot:
            return protocol.describe_single_shot(
                self.labels()[0], self.options.draws, self.single_shot
            )
        options, shortlist = self.options, self.shortlist(rescores) or None
        text = protocol.describe(
            *self.labels(), options.ap_rule, rerank=options.rerank, shortlist=shortlist
        )
        return text + (
            f" Shortlists come from {options.shortlist_run}." if options.shortlist_run else ""
        )

    def rank(
        self, embed: Embed, matcher: Encoded | None = None, rerank: bool = False
    ) -> ranking.Ranking:
        """By the embeddings that `embed` gives for image ids, and then by `matcher`."""
        query, gallery = self.query.images, self.gallery.images
        if self.single_shot:

            def score(probes: np.ndarray, shots: np.ndarray) -> np.ndarray:
                if matcher:
                    return matcher.scores(query[probes, None], gallery[shots])
                return ranking.cosine(embed(query[probes]), embed(gallery[shots]))(slice(None))

            return ranking.single_shot(self.labels()[0], score, self.options.draws)

        def rescore(rows: np.ndarray, entries: np.ndarray, base: np.ndarray) -> np.ndarray:
            assert matcher is not None
            if rerank and WEIGHTED in matcher.model.runner.traits:
                # The re-ranked similarity takes the place of the cosine in the hybrid's score.
                parts = matcher.compare(query[rows, None], gallery[entries], "score_parts")
                return blended(base, parts["match"], matcher.model.calibration["matcher_weight"])
            return matcher.scores(query[rows, None], gallery[entries])

        def by_cells(part: slice) -> np.ndarray:
            assert matcher and matcher.cells
            return matcher.cells.table(
                *(matcher.images.searchsorted(s) for s in (query[part], gallery))
            )

        similarity: ranking.Similarity = by_cells
        if rerank or self.options.shortlist_run or not (matcher and matcher.cells):
            similarity = (k_reciprocal if rerank else ranking.cosine)(embed(query), embed(gallery))
        return ranking.rank(
            *self.labels(),
            similarity,
            rescore=rescore if matcher else None,
            shortlist=self.shortlist(True),
            ap_rule=self.options.ap_rule,
        )
