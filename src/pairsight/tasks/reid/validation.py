"""What the validation split decides: progress, the matcher's weight and the threshold."""

import logging

import numpy as np

from pairsight.core.model import Model
from pairsight.core.photos import photos_of
from pairsight.data.store.dataset import Dataset
from pairsight.files import Json
from pairsight.tasks.reid.data.facts import across_visits, together
from pairsight.tasks.reid.data.identities import Members
from pairsight.tasks.reid.encoding import (
    HAS_EMBEDDING,
    RESCORES,
    WEIGHTED,
    Encoded,
    EncodedFromLower,
)
from pairsight.tasks.reid.evaluation import ranking, verification
from pairsight.tasks.reid.evaluation.protocol import Labels
from pairsight.tasks.reid.evaluation.search import usable_labels
from pairsight.tasks.reid.retrieval import reference
from pairsight.tasks.reid.retrieval.scorer import SHORTLIST, blended
from pairsight.tasks.reid.settings import ReidRun

MATCHER_WEIGHTS = (0, 0.25, 0.5, 1, 2, 4, 8, 16)
MOST_QUERIES = 1000
CHANCE_AUC = 0.55
REFERENCE_IMAGES, MATCHER_IMAGES, OF_EACH = 320, 96, 4
"""Every two of them are scored, which costs a matcher more."""

log = logging.getLogger(__name__)


def _search(data: Dataset) -> tuple[Labels, Labels] | None:
    """Some validation images as queries among all of them, if their identities are known.

    Later encounters are searched among the training images that their pairs hold.
    """
    if "val" not in data.meta["named_splits"]:
        return None
    known = members = Members.from_arrays(data.arrays, "val")
    if "val" in data.meta.get("later_splits", ()):
        known = Members.from_arrays(data.arrays, "train")
        known = known.where(np.isin(known.images, data.arrays["val_pairs"][:, 1]))
    else:
        known = members = across_visits(members, data.facts)
    asked = members.where(np.arange(0, len(members), -(-len(members) // MOST_QUERIES)))
    return usable_labels(asked, known)


def _encoded(model: Model[ReidRun], data: Dataset) -> Encoded:
    images = data.arrays["val_images"], data.arrays["val_pairs"][:, :2]
    if "lower_maps" in data.arrays:
        return EncodedFromLower(model, data.arrays, *images)
    encoded = Encoded(model, photos_of(data), *images)
    if "unseen_embeddings" in data.arrays:  # A rescorer's base has learnt from these images.
        encoded.features["embedding"] = data.arrays["unseen_embeddings"][encoded.images]
    return encoded


def some_of(members: Members, most: int, first: np.ndarray | None = None) -> np.ndarray:
    """The positions of up to `most` members: of all individuals, if each can have a few.

    Individuals with one of the `first` images come first.
    """
    if len(members) <= most:
        return np.arange(len(members))
    rng = np.random.default_rng(0)
    groups = [rng.permutation(members.groups[n]) for n in rng.permutation(len(members.groups))]
    if first is not None:
        wanted = np.isin(members.images, first)
        groups.sort(key=lambda group: not wanted[group].any())
    groups = groups[: int(np.sum(np.cumsum([min(len(own), OF_EACH) for own in groups]) <= most))]
    turns = np.concatenate([np.arange(len(group)) for group in groups])
    return np.sort(np.concatenate(groups)[np.argsort(turns, kind="stable")[:most]])


def block_of(members: Members, scores: np.ndarray, data: Dataset) -> reference.Block:
    contents = data.facts["contents"][members.images]
    copies = (contents[:, None] == contents) & ~np.eye(len(members), dtype=bool)
    at_once = together(across_visits(members, data.facts))
    return reference.Block(np.where(copies, -np.inf, scores), members.identities, at_once)


def _similarity(encoded: Encoded, *sides: Labels) -> ranking.Similarity:
    return ranking.cosine(*(encoded.embeddings(np.asarray(side.images)) for side in sides))


def collapse(scores: np.ndarray) -> list[str]:
    if np.ptp(scores) > 1e-3:
        return []
    return [
        "The model has collapsed: it gives every validation pair the same score. Lower "
        "`learning_rate`, add a warm-up, or start from pretrained weights."
    ]


def validate(model: Model[ReidRun], data: Dataset) -> dict[str, float]:
    a, b, labels = data.arrays["val_pairs"].T
    encoded = _encoded(model, data)
    scores, metrics = encoded.scores(a, b), {}
    for warning in collapse(scores):
        log.warning(warning)
    if HAS_EMBEDDING in model.runner.traits and (search := _search(data)):
        result = ranking.rank(*search, _similarity(encoded, *search)).metrics()
        metrics = {key: result[key] for key in ("mAP", "rank1")}
        if model.settings.builds_on_miner():  # Its embedding never changes.
            metrics = {"mAP": max(_try_weights(encoded, data).values())}
    return metrics | {"auc": verification.weighted_auc(scores, labels, np.ones(len(labels)))}


def at_chance(metrics: dict[str, float], data: Dataset) -> bool:
    return metrics["auc"] < CHANCE_AUC


def _try_weights(encoded: Encoded, data: Dataset) -> dict[float, float]:
    """Validation mAP, or AUC for a pair list, at each weight of the matcher in the score."""
    if not (search := _search(data)):
        a, b, labels = data.arrays["val_pairs"].T
        parts, ones = encoded.compare(a, b, "score_parts"), np.ones(len(labels))
        return {
            weight: verification.weighted_auc(blended(**parts, weight=weight), labels, ones)
            for weight in MATCHER_WEIGHTS
        }
    query, gallery = (np.asarray(side.images) for side in search)
    matches: dict[int, np.ndarray] = {}

    def mean_ap(weight: float) -> float:
        def rescore(rows: np.ndarray, entries: np.ndarray, cosines: np.ndarray) -> np.ndarray:
            if rows[0] not in matches:
                parts = encoded.compare(query[rows, None], gallery[entries], "score_parts")
                matches[rows[0]] = parts["match"]
            return blended(cosines, matches[rows[0]], weight)

        similarity = _similarity(encoded, *search)
        return float(
            ranking.rank(*search, similarity, rescore=rescore, shortlist=SHORTLIST).metrics()["mAP"]
        )

    return {weight: mean_ap(weight) for weight in MATCHER_WEIGHTS}


def calibrate(model: Model[ReidRun], data: Dataset) -> Json:
    encoded, chosen = _encoded(model, data), Json()
    if WEIGHTED in model.runner.traits:
        results = _try_weights(encoded, data)
        weight = max(results, key=results.__getitem__)
        chosen = {"matcher_weight": weight, "matcher_weight_trials": list(results.items())}
        log.info("Matcher weight %g, from validation results %s", weight, results)

    def scores_of(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        if not chosen:
            return encoded.scores(a, b)
        return np.asarray(blended(**encoded.compare(a, b, "score_parts"), weight=weight))

    a, b, labels = data.arrays["val_pairs"].T
    scores, members = scores_of(a, b), Members.from_arrays(data.arrays, "val")
    if "val" not in data.meta["named_splits"]:  # An image without a positive may be of anyone.
        members = members.where(np.bincount(members.identities)[members.identities] > 1)
    most = MATCHER_IMAGES if RESCORES in model.runner.traits else REFERENCE_IMAGES
    members = members.where(some_of(members, most))
    block = block_of(members, scores_of(members.images[:, None], members.images), data)
    found = verification.calibrate(scores, labels) | chosen
    return found | {"warnings": collapse(scores), "reference": reference.measure([block])}
