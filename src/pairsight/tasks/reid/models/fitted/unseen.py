"""The training images as further fits embed them that have not seen them.

Only the vectors are kept. Without its fit, no new photo can be compared with them.
"""

from collections.abc import Callable

import numpy as np

from pairsight.data.store.dataset import Dataset
from pairsight.tasks.reid.data.identities import Members
from pairsight.tasks.reid.models.fitted.candidates import Candidate
from pairsight.tasks.reid.models.fitted.sample import Sample
from pairsight.tasks.reid.models.fitted.solve import Rows, unit
from pairsight.tasks.reid.retrieval.reference import Block
from pairsight.tasks.reid.validation import block_of, some_of

FOLDS, MOST_IMAGES = 4, 8000
"""Beyond that many images, a fit learns little by heart."""
BLOCK_IMAGES, LATER_IMAGES = 600, 120

Fit = Callable[[np.ndarray], np.ndarray]
"""From which members to learn, to the vectors of all."""


def fitter(candidate: Candidate, sample: Sample, members: Members, joined: np.ndarray) -> Fit:
    """`joined` has the members' rows after the model's own first level.

    That level has seen them too, which matters in a small set. There it is fitted again.
    """
    inside, width = np.isin(sample.members.images, members.images), int(candidate.width or 0)
    places = sample.members.positions(members.images) if inside.sum() == len(members) else None

    def fit(learns: np.ndarray) -> np.ndarray:
        rows = joined
        if places is not None:
            first = candidate.projections(places[learns], sample.members.identities)
            rows = candidate.joined(first)[places]
        found = Rows(rows[learns], members.identities[learns], rows).embed(
            candidate.shrinkage, width
        )
        return np.pad(unit(found), [(0, 0), (0, width - found.shape[1])])

    return fit


def _folds(members: Members, validation: np.ndarray) -> np.ndarray:
    """By individual. The first fit has seen none of those that only validation has."""
    _, numbers = np.unique(members.identities, return_inverse=True)
    apart = np.bincount(numbers, ~validation) == 0
    count = min(FOLDS, max(2, len(apart) // 2))
    order = np.lexsort([np.random.default_rng(0).random(len(apart)), ~apart])
    folds = np.empty(len(apart), int)
    folds[order] = np.arange(len(apart)) * count // len(apart)
    return np.unique(np.where(apart & ~apart.all(), 0, folds), return_inverse=True)[1][numbers]


def cross_fitted(
    fit: Fit, members: Members, data: Dataset
) -> tuple[dict[str, np.ndarray], list[Block], Block | None]:
    """The arrays of the model's `Seen`, and what its reference is measured on."""
    validation = ~np.isin(members.images, data.arrays["train_images"])
    folds, blocks = _folds(members, validation), []
    if not folds.any():
        return {}, [], None
    vectors = [fit(folds != fold) for fold in range(folds.max() + 1)]
    for fold, own in enumerate(vectors):
        rows = np.flatnonzero(folds == fold)[some_of(members.where(folds == fold), BLOCK_IMAGES)]
        blocks.append(block_of(members.where(rows), own[rows] @ own[rows].T, data))
    # Later photos of individuals that a fit knows: those of validation, if it has such.
    later, apart = validation, not folds[validation].any()
    if apart:
        share = np.clip(LATER_IMAGES / len(members), 0.1, 0.25)
        later = np.random.default_rng(0).random(len(members)) < share
        later[[group[0] for group in members.groups]] = False
    own, rows = fit(~later), some_of(members, 4 * BLOCK_IMAGES)
    scores = np.where(later[rows, None] & ~later[rows], own[rows] @ own[rows].T, -np.inf)
    vectors += [] if apart else [own]
    arrays = {"folds": folds, "by_fold": np.array(vectors, np.float16)}
    arrays["validation_fold"] = np.array(0 if apart else len(vectors) - 1)
    return arrays, blocks, block_of(members.where(rows), scores, data)
