"""What `identify` promises, beside what happens in random catalogues. See README.md."""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np

import pairsight
from pairsight.tasks.reid.encoding import HAS_EMBEDDING
from pairsight.tasks.reid.learnt import fair_to
from pairsight.tasks.reid.questions.inputs import Inputs
from pairsight.tasks.reid.questions.known import Photos
from pairsight.tasks.reid.questions.odd import odd_ones
from pairsight.tasks.reid.questions.scoring import scorer_of
from pairsight.tasks.reid.retrieval.naming import VERDICTS, Catalogue, Rates
from pairsight.tasks.reid.retrieval.scorer import Scorer
from pairsight.tasks.reid.retrieval.trials import Known

CATALOGUES, SIZES = 50, (5, 20, 100)
MOST_ASKED, LEAST_STRANGERS = 4, 10
"""Photos of one individual; and individuals that stay out of every catalogue."""


@dataclass(frozen=True)
class Tabled(Scorer):
    """Shortlists by a table that is made once."""

    whole: np.ndarray | None = None

    def table(self, queries: np.ndarray, gallery: np.ndarray) -> np.ndarray:
        return self.whole[np.ix_(queries, gallery)]

    _nearest = Scorer._by_table


def remembering(scorer: Scorer) -> Scorer:
    """The catalogues share their photos, so a matcher scores each pair only once."""
    if not scorer.shortlist:
        return scorer
    rows = np.arange(len(scorer.embeddings))
    kept = np.full((len(rows), len(rows)), np.nan, np.float32)

    def scores(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        new = np.isnan(kept[a, b])
        kept[a[new], b[new]] = scorer.scores(a[new], b[new])
        return kept[a, b]

    same = scorer.shortlist, scorer.share, scorer.most_trials
    return Tabled(scorer.embeddings, scores, *same, scorer.table(rows, rows))


class Pool:
    """The photos that catalogues and their queries are drawn from."""

    def __init__(self, model: Path, listed: Path) -> None:
        predictor = pairsight.load(model)
        model, self.calibration = predictor.model, predictor.calibration
        with Inputs(predictor, None, None) as inputs:
            part = inputs.labelled(listed, "gallery", *inputs.read_labels(listed, "gallery"))
            self.scorer, photos = remembering(scorer_of(model, part)), Photos([part])
        fair = fair_to(self.scorer, model.seen, photos.signatures)
        odd = odd_ones(model, self.scorer.embeddings[photos.rows]) & ~fair.learnt[photos.rows]
        self.photos = replace(photos.known(fair, np.zeros_like(odd)), unfit=odd)
        self.fair = fair.scorer
        self.relative = HAS_EMBEDDING in model.runner.traits

    def names(self, learnt: bool) -> np.ndarray:
        """The individuals that the model has learnt from, or the others."""
        trained = np.unique(self.photos.identities[self.photos.learnt])
        return trained if learnt else np.setdiff1d(self.photos.identities, trained)

    def sizes(self, learnt: bool) -> list[int]:
        most = len(self.names(learnt)) - LEAST_STRANGERS * (not learnt)
        return sorted({min(size, most) for size in SIZES if most > 0})

    def draw(
        self, size: int, skewed: bool, learnt: bool, rng: np.random.Generator
    ) -> tuple[np.ndarray, ...]:
        """Places of the catalogue's photos, of others of its individuals, and of strangers."""
        photos, names, stored, later = self.photos, rng.permutation(self.names(learnt)), [], []
        for name in names[:size]:
            own = rng.permutation(np.flatnonzero(photos.identities == name))
            first = own[photos.learnt[own]] if learnt else own[: max(len(own) - 1, 1)]
            stored.append(first[: rng.geometric(0.35) if skewed else 1])
            others = ~photos.learnt[own] & ~np.isin(photos.visits[own], photos.visits[stored[-1]])
            later.append(own[others][:MOST_ASKED])
        unknown = np.setdiff1d(self.names(False), names[:size])
        strangers = rng.permutation(np.flatnonzero(np.isin(photos.identities, unknown)))
        later = np.concatenate(later)
        return np.concatenate(stored), later, strangers[: max(len(later), 20)]

    def tried(self, stored: np.ndarray, later: np.ndarray, strangers: np.ndarray) -> np.ndarray:
        """Each verdict's share: for the known, for the strangers, and as expected for the known."""
        known = Known(*(values[stored] for values in vars(self.photos).values()))
        known = replace(known, identities=np.unique(known.identities, return_inverse=True)[1])
        catalogue = Catalogue(
            self.scorer, known, self.calibration, Rates(), self.relative, self.fair
        )
        answers = catalogue.answers(self.photos.rows[np.append(later, strangers)], 3)
        parts = np.split(answers.verdicts, [len(later)])
        shares = [np.bincount(part, minlength=len(VERDICTS)) / len(part) for part in parts]
        return np.array([*shares, list(catalogue.expected(answers).values())])


def rows(pool: Pool) -> Iterator[str]:
    for learnt in False, True:
        for size, skewed in product(pool.sizes(learnt), (False, True)):
            rng = np.random.default_rng(0)
            draws = (pool.draw(size, skewed, learnt, rng) for _ in range(CATALOGUES))
            if not (shares := [pool.tried(*draw) for draw in draws if len(draw[1])]):
                continue
            known, strangers, expected = 100 * np.mean(shares, axis=0)
            yield (
                f"{'training' if learnt else 'unseen':8} {size:4} {'skewed' if skewed else 'one':7}"
                f"strangers named {strangers[0]:4.1f}  known called new {known[2]:4.1f}  "
                f"known named {known[0]:4.1f}, expected {expected[0]:4.1f}  "
                f"largest gap {np.abs(known - expected).max():4.1f}"
            )


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.naming", description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("list", type=Path, help="of `path,identity`, and `encounter` if known")
    options = parser.parse_args()
    for row in rows(Pool(options.model, options.list)):
        print(row, flush=True)


if __name__ == "__main__":
    main()
