"""CMC, mAP and mINP, a chunk of queries at a time."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from itertools import islice
from typing import Any

import numpy as np

from pairsight.errors import UserError
from pairsight.tasks.reid.evaluation.protocol import (
    JUNK,
    Labels,
    check_ap_rule,
    explain_unmatched,
    relevant_entries,
    single_shot_pools,
)

Similarity = Callable[[slice], np.ndarray]
Rescore = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

CHUNK_SCORES = 2**25
CHUNK_QUERIES = 512
# Each tied match costs a pass over the row; past this many, one stable argsort is cheaper.
FEW_TIES = 64


@dataclass(frozen=True, eq=False)
class Ranking:
    """One row per query.

    `first_hit` is the place of the best true match, from 0. Where `valid` is false it is -1, and
    `ap` and `inp` are 0. `top` and `top_scores` are padded with -1. `queries` indexes the queries.
    """

    valid: np.ndarray
    first_hit: np.ndarray
    ap: np.ndarray
    inp: np.ndarray
    top: np.ndarray
    top_scores: np.ndarray
    queries: np.ndarray

    def hits(self, k: int) -> np.ndarray:
        """Whether each query has a true match among its first `k` entries."""
        return self.valid & (self.first_hit < k)

    def cmc(self, n: int) -> np.ndarray:
        """Rank-1 to rank-`n`, as shares of the valid queries."""
        return np.bincount(self.first_hit[self.hits(n)], minlength=n).cumsum() / self.valid.sum()

    def metrics(self) -> dict[str, Any]:
        cmc = self.cmc(10)
        return {
            **{f"rank{k}": float(cmc[k - 1]) for k in (1, 5, 10)},
            "mAP": float(self.ap[self.valid].mean()),
            "mINP": float(self.inp[self.valid].mean()),
            "queries": int(self.valid.sum()),
            "unmatched_queries": int((~self.valid).sum()),
        }


def chunks(rows: int, columns: int) -> list[slice]:
    """Slices of rows whose scores fit in bounded memory."""
    size = max(1, min(CHUNK_QUERIES, CHUNK_SCORES // max(columns, 1)))
    return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]


def unit_rows(embeddings: np.ndarray) -> np.ndarray:
    """Rows of length 1 in single precision. A zero row stays zero."""
    embeddings = np.asarray(embeddings)
    lengths = np.sqrt(np.einsum("ij,ij->i", embeddings, embeddings, dtype=np.float64))
    lengths[lengths == 0] = 1
    return np.divide(embeddings, lengths[:, None], out=np.empty(embeddings.shape, np.float32))


def cosine(query_embeddings: np.ndarray, gallery_embeddings: np.ndarray) -> Similarity:
    query, gallery = unit_rows(query_embeddings), unit_rows(gallery_embeddings)
    return lambda rows: query[rows] @ gallery.T


def best_entries(row: np.ndarray, count: int, cutoff: float) -> np.ndarray:
    """The `count` best entries, ties in order, given the score of the last of them."""
    candidates = np.flatnonzero(row >= cutoff)
    return candidates[np.argsort(-row[candidates], kind="stable")[:count]]


def _places(row: np.ndarray, ascending: np.ndarray, matches: np.ndarray) -> np.ndarray:
    """How many entries come before each match.

    Sorting values is vectorised and several times faster than sorting indices.
    """
    values = row[matches]
    above = ascending.searchsorted(values, "right")
    tied = np.flatnonzero(above - ascending.searchsorted(values, "left") > 1)
    if len(tied) > FEW_TIES:
        places = np.empty(len(row), np.int64)
        places[np.argsort(-row, kind="stable")] = np.arange(len(row))
        return places[matches]
    places = len(row) - above
    for index in tied:
        places[index] += np.count_nonzero(row[: matches[index]] == values[index])
    return places


def average_precisions(
    queries: np.ndarray, places: np.ndarray, ap_rule: str = "step"
) -> np.ndarray:
    """For each query from 0 up, given each true match's query and place, both in order."""
    found = np.arange(len(queries)) - np.searchsorted(queries, queries) + 1
    precision = found / (places + 1)
    if ap_rule == "trapezoid":
        before = np.divide(found - 1, places, out=np.ones(len(places)), where=places > 0)
        precision = (precision + before) / 2
    return np.asarray(np.bincount(queries, precision) / np.bincount(queries))


def _checked(scores: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    scores = np.asarray(scores)
    if scores.shape != shape:
        raise ValueError(f"Scores have shape {scores.shape}, expected {shape}")
    if not np.isfinite(scores).all():
        raise UserError(
            "Some ranking scores are NaN or infinite, so the model has probably diverged. "
            "Train it again with a lower learning rate."
        )
    return scores.astype(np.result_type(scores, np.float32), copy=False)


def _rescore(
    rescore: Rescore, rows: slice, top: np.ndarray, scores: np.ndarray, places: list[np.ndarray]
) -> None:
    """Reorder each row's shortlist in place, and move the matches that lie within it."""
    present = top >= 0
    # Padding repeats the row's best entry, so that `rescore` only ever sees gallery indices.
    indices = np.where(present, top, top[:, :1].clip(0))
    base = np.where(present, scores, scores[:, :1])
    new = _checked(rescore(np.arange(rows.start, rows.stop), indices, base), top.shape)
    order = np.lexsort((indices, np.where(present, -new, np.inf)))
    top[:] = np.take_along_axis(top, order, 1)
    scores[:] = np.take_along_axis(np.where(present, new, -1), order, 1)
    for moved_to, found in zip(np.argsort(order), places, strict=True):
        inside = found < top.shape[1]
        found[inside] = moved_to[found[inside]]


def rank(
    query: Labels,
    gallery: Labels,
    similarity: Similarity,
    *,
    rescore: Rescore | None = None,
    shortlist: int = 100,
    keep: int = 10,
    ap_rule: str = "step",
) -> Ranking:
    """Rank the gallery for each query, highest score first and ties in gallery order.

    `similarity(rows)` scores a slice of the queries against the whole gallery.
    `rescore(queries, gallery_indices, scores)` gives new scores to each query's best `shortlist`
    entries, which stay ahead of the rest.
    """
    check_ap_rule(ap_rule)
    relevant = list(relevant_entries(query, gallery))
    valid = np.array([len(matches) > 0 for matches, _, _ in relevant], bool)
    if not valid.any():
        reason = explain_unmatched(query, gallery) or "There are no queries: list at least one."
        raise UserError(f"Nothing can be ranked. {reason}")
    count, size = len(query), len(gallery)
    shortlist = min(shortlist, size) if rescore else 0
    width = max(keep, shortlist)
    result = Ranking(
        valid=valid,
        first_hit=np.full(count, -1),
        ap=np.zeros(count),
        inp=np.zeros(count),
        top=np.full((count, keep), -1),
        top_scores=np.full((count, keep), -1.0),
        queries=np.arange(count),
    )
    junk = np.flatnonzero(gallery.identities == JUNK)
    remaining = iter(relevant)
    # A shortlist entry takes some sixteen times the memory of a score: indices, orders, copies.
    for rows in chunks(count, size + 16 * width):
        height = rows.stop - rows.start
        scores = _checked(similarity(rows), (height, size))
        top, top_scores = np.full((height, width), -1), np.full((height, width), -1.0)
        places = []
        for line, (matches, same_camera, own) in enumerate(islice(remaining, height)):
            row = scores[line].copy()
            row[junk] = row[same_camera] = row[own] = -np.inf
            ascending = np.sort(row)
            places.append(_places(row, ascending, matches))
            usable = size - int(ascending.searchsorted(row.dtype.type(-np.inf), "right"))
            if length := min(width, usable):
                best = best_entries(row, length, ascending[-length])
                top[line, :length], top_scores[line, :length] = best, row[best]
        if rescore and shortlist > 0:
            _rescore(rescore, rows, top[:, :shortlist], top_scores[:, :shortlist], places)
        result.top[rows], result.top_scores[rows] = top[:, :keep], top_scores[:, :keep]
        for index, found in enumerate(places, rows.start):
            if len(found):
                found.sort()
                result.first_hit[index] = found[0]
                result.ap[index] = average_precisions(0 * found, found, ap_rule)[0]
                result.inp[index] = len(found) / (found[-1] + 1)
    return result


def single_shot(
    labels: Labels,
    score: Callable[[np.ndarray, np.ndarray], np.ndarray],
    draws: int = 10,
    seed: int = 0,
    *,
    keep: int = 10,
) -> Ranking:
    """CUHK03's protocol: each draw ranks one probe and one gallery shot per identity.

    `score(probes, shots)`, `queries` and `top` all index `labels`. An identity with no second
    view is an unmatched query in every draw.
    """
    random = np.random.default_rng(seed)
    pools = single_shot_pools(labels)
    images = np.arange(len(labels)) if labels.images is None else labels.images
    visits = images if labels.encounters is None else labels.encounters
    results = []
    for _ in range(draws):
        probes = np.array([random.choice(first) for first, _ in pools], np.int64)
        choices = [
            second[
                (images[second] != images[probe])
                & ((visits[second] != visits[probe]) | (visits[probe] < 0))
            ]
            for probe, (_, second) in zip(probes, pools, strict=True)
        ]
        matched = np.array([len(entries) > 0 for entries in choices], bool)
        if not matched.any():
            raise UserError(
                "The single-gallery-shot protocol needs identities seen by two cameras (or, "
                "without cameras, in two images), and the test set has none. Add a second view."
            )
        shots = np.array([random.choice(entries) for entries in choices if len(entries)])
        scores = np.zeros((len(probes), len(shots)))
        scores[matched] = _checked(score(probes[matched], shots), (len(shots), len(shots)))
        query, gallery = (
            Labels(labels.identities[side], labels.cameras[side]) for side in (probes, shots)
        )
        drawn = rank(query, gallery, scores.__getitem__, keep=keep)
        drawn.top[~matched] = drawn.top_scores[~matched] = -1
        top = np.where(drawn.top >= 0, shots[drawn.top], -1)
        results.append(replace(drawn, top=top, queries=probes))
    return Ranking(
        *(
            np.concatenate([getattr(one, field.name) for one in results])
            for field in fields(Ranking)
        )
    )
