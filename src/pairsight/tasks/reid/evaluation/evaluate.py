"""Verification and ranking on the test split."""

import logging
from functools import partial

import cv2
import numpy as np
import pandas as pd

from pairsight.core.model import Model, Others
from pairsight.core.photos import photos_of
from pairsight.data.store.dataset import Dataset
from pairsight.errors import UserError
from pairsight.evaluation.results import Evaluation
from pairsight.files import csv_text
from pairsight.tasks.reid.encoding import RESCORES, SHOWS_UNTRAINED, Encoded, Remembering
from pairsight.tasks.reid.evaluation import (
    figures,
    headline,
    leaks,
    protocol,
    untrained,
    verification,
)
from pairsight.tasks.reid.evaluation.ranking import Ranking
from pairsight.tasks.reid.evaluation.search import Embed, Search, pair_cosines, pair_weights
from pairsight.tasks.reid.settings import ReidEvaluation, ReidRun

RAW_PIXELS = "raw pixels"
LEAST_FOR_INTERVALS = 5
MOST_QUERIES, MOST_RESCORED = 5000, 500
FROM_PAIRS = (
    "An individual is a set of images that positive pairs connect, so a true match that no pair "
    "links counts as wrong."
)

log = logging.getLogger(__name__)


def check_protocol(settings: ReidRun, data: Dataset) -> None:
    search = Search.of(data, settings.evaluation)
    if search is None or not search.listed:
        return
    if explanation := protocol.explain_unmatched(*search.labels()):
        unmatched = protocol.unmatched_queries(*search.labels())
        source = data.manifest["sources"].get("query", data.manifest["sources"]["train"])
        if sum(map(len, unmatched.values())) == len(search.query):
            raise UserError(f"{source}: {explanation}")
        log.warning("%s: %s", source, explanation)


def _raw_pixels(data: Dataset, images: np.ndarray) -> Embed:
    """The baseline that any model must beat: each image at 32x32, or less in a huge gallery."""
    side = 32 if len(images) <= 40_000 else 12
    vectors = np.empty((len(images), 3 * side * side), np.uint8)
    for vector, image in zip(vectors, images, strict=True):
        small = cv2.resize(data.images.load(image), (side, side), interpolation=cv2.INTER_AREA)
        vector[:] = small.ravel()
    return lambda wanted: vectors[np.searchsorted(images, wanted)]


def _by_origin(scores: np.ndarray, labels: np.ndarray, counts: dict[str, int]) -> dict[str, float]:
    """The AUC against listed negatives, and against the drawn ones, which are often easier."""
    if not counts.get("listed_negatives") or not counts.get("drawn_negatives"):
        return {}
    drawn = np.arange(len(labels)) >= len(labels) - counts["drawn_negatives"]
    weights = {"listed": ~drawn, "drawn": drawn | (labels == 1)}
    return {
        f"auc_{kind}_negatives": verification.weighted_auc(scores, labels, chosen.astype(float))
        for kind, chosen in weights.items()
    }


def _verify(encoded: Encoded, data: Dataset, options: ReidEvaluation, pixels: Embed) -> Evaluation:
    pairs, calibration = data.arrays["test_pairs"], encoded.model.calibration
    a, b, labels = pairs.T
    scores, threshold = encoded.scores(a, b), calibration["threshold"]
    same = scores >= threshold
    draws = [
        (
            verification.weighted_auc(scores, labels, weights),
            weights @ (same == labels) / max(1, weights.sum()),
        )
        for weights in pair_weights(data)
    ]
    raw = pair_cosines(pixels, pairs)
    baseline = verification.verification_metrics(raw, labels, 0)
    table = {
        "image_a": data.names[a],
        "image_b": data.names[b],
        "label": labels,
        "score": scores,
        "probability": verification.stated_probability(scores, calibration),
        "same": same.astype(int),
    }
    return Evaluation(
        metrics=verification.verification_metrics(scores, labels, threshold)
        | {"pairs": len(pairs)}
        | _by_origin(scores, labels, data.manifest["splits"]["test"]),
        headline=["auc", "eer", "accuracy"],
        scores=pd.DataFrame(table),
        protocol=f"Verification on {len(pairs):,} pairs ({labels.sum():,} same), with the "
        "threshold chosen on validation pairs.",
        draws=dict(zip(("auc", "accuracy"), np.transpose(draws), strict=True)),
        charts=[figures.roc_chart(scores, labels), figures.score_chart(scores, labels, threshold)],
        galleries=[
            *figures.worst_pairs(data, pairs, scores, options.examples),
            figures.attention_gallery(encoded, data, pairs, options.examples),
        ],
        baselines={RAW_PIXELS: {key: baseline[key] for key in ("auc", "eer")}},
    )


def _add_shortlist(evaluation: Evaluation, search: Search, result: Ranking, embed: Embed) -> None:
    """The figures without rescoring, and the gains over them in the same draws of identities."""
    plain = search.rank(embed, rerank=search.options.rerank)
    before = plain.metrics()
    evaluation.metrics |= {f"{key}_without_rescoring": before[key] for key in ("rank1", "mAP")}
    draws = search.draws(result), search.draws(plain)
    for key in ("rank1",) if search.single_shot else ("rank1", "mAP"):
        evaluation.metrics[f"{key}_gain"] = evaluation.metrics[key] - before[key]
        evaluation.draws[f"{key}_gain"] = draws[0][key] - draws[1][key]
        evaluation.headline.append(f"{key}_gain")


def _add_ranking(
    evaluation: Evaluation,
    search: Search,
    encoded: Encoded,
    data: Dataset,
    embed: Embed,
    pixels: Embed,
) -> None:
    options = search.options
    rescores = bool(
        search.shortlist(RESCORES in encoded.model.runner.traits or bool(options.shortlist_run))
    )
    search = search.limited(options.queries or (MOST_RESCORED if rescores else MOST_QUERIES))
    rank = partial(
        Search.rank, embed=embed, matcher=encoded if rescores else None, rerank=options.rerank
    )
    result = rank(search)
    evaluation.metrics = result.metrics() | evaluation.metrics
    if rescores:
        _add_shortlist(evaluation, search, result, embed)
    identities, images = search.extent()
    evaluation.metrics |= {"gallery_identities": identities, "gallery_images": images}
    evaluation.headline[:0] = (
        ["rank1", "rank5", "rank10"] if search.single_shot else ["rank1", "rank5", "mAP", "mINP"]
    )
    headline.add_headline(evaluation, search, result, rank, encoded, data)
    evaluation.protocol = f"{search.describe(rescores)} {evaluation.protocol}"
    if not search.listed and "test" not in data.meta["named_splits"]:
        evaluation.protocol += f" {FROM_PAIRS}"
    evaluation.protocol += " A gain is over the model without its matcher." * rescores
    if "split" in data.meta:
        evaluation.protocol += f" Split: {data.meta['split']}."
    evaluation.draws |= search.draws(result)
    evaluation.baselines[RAW_PIXELS] |= search.figures(search.rank(pixels))
    if search.listed and (unmatched := protocol.explain_unmatched(*search.labels())):
        evaluation.warnings.append(unmatched)

    sides = [np.stack([s.images, s.identities], axis=1) for s in (search.query, search.gallery)]
    evaluation.charts.insert(0, figures.cmc_chart(result))
    evaluation.galleries.insert(
        0, figures.ranked_strips(data, result, sides[0], sides[1], options.examples * 3 // 4)
    )
    rows = {
        "query": data.names[search.query.images[result.queries]],
        "best_match": data.names[search.gallery.images[result.top[:, 0]]],
        "first_true_match": result.first_hit + 1,
        "ap": result.ap,
    }
    evaluation.files["queries.csv"] = csv_text(pd.DataFrame(rows)[result.valid]).encode(
        "utf-8", "replace"
    )


def evaluate(model: Model[ReidRun], data: Dataset, others: Others) -> Evaluation:
    options, data = model.settings.evaluation, leaks.with_fair_pairs(data, model.seen)
    search = Search.of(data, options)
    searched, paired = search.images() if search else [], data.arrays["test_pairs"][:, :2]
    method = "encode_with_untrained" if SHOWS_UNTRAINED in model.runner.traits else "encode"
    encoded = Encoded(model, photos_of(data), paired, *searched, method=method)
    encoded = Remembering(encoded) if RESCORES in model.runner.traits else encoded
    pixels = _raw_pixels(data, encoded.images)
    evaluation = _verify(encoded, data, options, pixels)
    if search:
        embedder = encoded
        if options.shortlist_run:
            embedder = Encoded(
                others(options.shortlist_run), photos_of(data), *searched, method="embed"
            )
        _add_ranking(evaluation, search, encoded, data, embedder.embeddings, pixels)
    evaluation.headline += [key for key in evaluation.metrics if key.endswith("_negatives")]
    people = len(np.unique(data.arrays["test_identities"]))
    if people < LEAST_FOR_INTERVALS:
        evaluation.draws.clear()
        evaluation.warnings.append(
            f"The test split has only {people} identities, too few for confidence intervals. "
            "Treat its figures as rough."
        )
    untrained.compare_each(evaluation, model.settings, data, encoded)
    leaks.add_copies(evaluation, data, search)
    return evaluation
