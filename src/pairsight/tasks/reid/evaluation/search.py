"""Ranking a dataset's gallery with a model: shortlist by embedding, rescore with the matcher."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pairsight.data.store.dataset import Dataset
from pairsight.tasks.reid.data.identities import Members
from pairsight.tasks.reid.evaluation import protocol, ranking
from pairsight.tasks.reid.evaluation.reranking import k_reciprocal
from pairsight.tasks.reid.scoring import WEIGHTED, Encoded
from pairsight.tasks.reid.settings import ReidEvaluation

Embed = Callable[[np.ndarray], np.ndarray]


@dataclass
class Search:
    """The queries and the gallery of a dataset. Under CUHK03's protocol both are the test split."""

    query: Members
    gallery: Members
    options: ReidEvaluation
    single_shot: bool

    @classmethod
    def of(cls, data: Dataset, options: ReidEvaluation) -> "Search | None":
        if "query_images" in data.arrays:
            query, gallery = (Members.from_arrays(data.arrays, s) for s in ("query", "gallery"))
            return cls(query, gallery, options, False)
        if data.meta.get("protocol") == "cuhk03":
            test = Members.from_arrays(data.arrays, "test")
            return cls(test, test, options, True)
        return None

    def labels(self) -> tuple[protocol.Labels, protocol.Labels]:
        def of(members: Members) -> protocol.Labels:
            unknown = np.full(len(members), protocol.UNKNOWN_CAMERA)
            cameras = members.cameras if self.options.cameras else unknown
            return protocol.Labels(members.identities, cameras, members.images, members.encounters)

        return of(self.query), of(self.gallery)

    def shortlist(self, rescores: bool) -> int:
        wanted = self.options.shortlist if rescores else 0
        return len(self.gallery) if wanted == "all" else int(wanted)

    def describe(self, rescores: bool) -> str:
        if self.single_shot:
            return protocol.describe_single_shot(self.labels()[0])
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

            return ranking.single_shot(self.labels()[0], score)

        def rescore(rows: np.ndarray, entries: np.ndarray, base: np.ndarray) -> np.ndarray:
            assert matcher is not None
            if rerank and WEIGHTED in matcher.model.runner.traits:
                # The re-ranked similarity takes the place of the cosine in the hybrid's score.
                parts = matcher.compare(query[rows, None], gallery[entries], "score_parts")
                return np.asarray(
                    base + matcher.model.calibration["matcher_weight"] * parts["match"]
                )
            return matcher.scores(query[rows, None], gallery[entries])

        similarity = (k_reciprocal if rerank else ranking.cosine)(embed(query), embed(gallery))
        return ranking.rank(
            *self.labels(),
            similarity,
            rescore=rescore if matcher else None,
            shortlist=self.shortlist(True),
            ap_rule=self.options.ap_rule,
        )
