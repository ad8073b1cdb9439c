"""What a model's scores look like on individuals that it has not seen.

A small catalogue cannot tell how close a stranger may come, nor one of single photos how far a
known individual may stray. So each model keeps both from its validation, as quantiles.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

COUNTS = (1, 2, 4, 8, 16)
"""Of an individual's photos in a catalogue, among which the best counts."""
LEVELS = np.linspace(-4.5, 4.5, 19)
"""Of the quantiles, in standard deviations of a normal distribution."""
KINDS = ("different", "same", "same_any_visit")
DRAWS = 3


class Block(NamedTuple):
    """Photos, each scored against each of the others."""

    scores: np.ndarray
    """Minus infinity where a pair is not to count."""
    identities: np.ndarray
    together: np.ndarray
    """Which pairs of one individual are of one visit."""


def _best_of(scores: np.ndarray, allowed: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(rows, COUNTS): the best of so many allowed scores, drawn at random."""
    order = np.argsort(rng.random(scores.shape) + ~allowed, axis=1)
    drawn = np.take_along_axis(np.where(allowed, scores, -np.inf), order, 1)
    return np.maximum.accumulate(drawn, axis=1)[:, np.minimum(COUNTS, scores.shape[1]) - 1]


def _samples(
    block: Block, rng: np.random.Generator, kinds: tuple[str, ...] = KINDS
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """A kind, its scores and their weights, under which every individual counts alike."""
    _, numbers, sizes = np.unique(block.identities, return_inverse=True, return_counts=True)
    for own in (numbers == number for number in range(len(sizes))):
        if "different" in kinds:
            others = block.scores[np.ix_(~own, own)]
            yield "different", _best_of(others, others > -np.inf, rng), 1 / sizes[numbers[~own]]
        inner = block.scores[np.ix_(own, own)]
        another = ~np.eye(len(inner), dtype=bool) & (inner > -np.inf)
        apart = another & ~block.together[np.ix_(own, own)]
        for kind, allowed in {"same": apart, "same_any_visit": another}.items():
            if len(rows := np.flatnonzero(allowed.any(axis=1)).repeat(DRAWS)):
                weights = np.full(len(rows), 1 / len(rows))
                yield kind, _best_of(inner[rows], allowed[rows], rng), weights


def _quantiles(scores: np.ndarray, weights: np.ndarray, perfect: float) -> np.ndarray:
    """Beyond what so many individuals can show, they go on as they have begun, short of perfect."""
    found = np.quantile(scores, ndtr(LEVELS), weights=weights, method="inverted_cdf")
    reach = max(1.0, float(ndtri(1 - 1 / max(weights.sum(), 2))))
    low, below, above, high = np.interp([-reach, -reach / 2, reach / 2, reach], LEVELS, found)
    beyond, top = (np.abs(LEVELS) - reach).clip(0) / (reach / 2), max(perfect, high) + 1e-4
    upper = top - (top - high) * ((top - high) / (top - above)) ** beyond
    found = np.where(reach < LEVELS, np.maximum(found, upper), found)
    return np.where(-reach > LEVELS, np.minimum(found, low - beyond * (below - low)), found)


def measure(blocks: list[Block], learnt: Block | None = None) -> dict[str, Any]:
    """What a calibration keeps under `reference`. It is empty if the blocks lack a kind of pair.

    `learnt` scores photos that a fit has not seen against others of their individuals that it has.
    """
    rng, found = np.random.default_rng(0), defaultdict(list)
    samples = [sample for block in blocks for sample in _samples(block, rng)]
    if learnt:
        samples += [(f"learnt_{k}", s, w) for k, s, w in _samples(learnt, rng, KINDS[1:])]
    for kind, scores, weights in samples:
        if (usable := np.isfinite(scores[:, 0])).any():
            found[kind].append((scores[usable], weights[usable]))
    if not found.keys() >= {"different", "same_any_visit"}:
        return {}
    perfect = float(np.median(np.concatenate([block.scores.diagonal() for block in blocks])))
    reference: dict[str, Any] = {}
    for kind, own in found.items():
        scores, weights = map(np.concatenate, zip(*own, strict=True))
        table = np.maximum.accumulate([_quantiles(column, weights, perfect) for column in scores.T])
        reference[kind] = {"trials": round(weights.sum()), "scores": table.round(4).tolist()}
    return reference


def cautious(rate: float, trials: float) -> float:
    """A rate to aim at, so that a sample of this many seldom leads to more than `rate`."""
    return float(rate / (1 + 0.5 / np.sqrt(rate * max(trials, 1))))


@dataclass(frozen=True)
class Reference:
    tables: dict[str, np.ndarray]
    """For each kind, (COUNTS, LEVELS)."""
    trials: dict[str, float]
    """How many individuals, or pairs of them, lie behind each."""

    @classmethod
    def of(cls, calibration: Mapping[str, Any]) -> "Reference":
        if stored := calibration.get("reference"):
            stored = {"same": stored["same_any_visit"]} | stored
            tables = {kind: np.array(entry["scores"]) for kind, entry in stored.items()}
            return cls(tables, {kind: entry["trials"] for kind, entry in stored.items()})
        # Two normal distributions of one width, which have the model's error rates and slope.
        least = 1 / (calibration["pairs"] + 2)
        below, above = -ndtri(np.clip([calibration["far"], calibration["frr"]], least, 1 - least))
        width = max(below + above, 0.1) / max(calibration["slope"], 1e-6)
        best = ndtri(ndtr(LEVELS) ** (1 / np.sqrt(COUNTS))[:, None])
        different, same = (calibration["threshold"] + width * (best + z) for z in (-below, above))
        return cls(dict(zip(KINDS, (different, same, same), strict=True)), dict.fromkeys(KINDS, 30))

    def quantiles(self, kind: str, sizes: np.ndarray) -> np.ndarray:
        """(individuals, LEVELS), for individuals with so many photos."""
        places = np.log2(sizes)
        return np.column_stack([np.interp(places, np.log2(COUNTS), q) for q in self.tables[kind].T])

    def _below(self, kind: str, sizes: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, ...]:
        """For each size of individual, how often it stays under each score; and their counts."""
        counts, often = np.unique(sizes, return_counts=True)
        tables = self.quantiles(kind, counts)
        return np.array([ndtr(np.interp(scores, table, LEVELS)) for table in tables]), often

    def _scale(self) -> np.ndarray:
        tables = np.array(list(self.tables.values()))
        return np.linspace(tables.min(), tables.max(), 4000)

    def stranger_limit(self, sizes: np.ndarray, rate: float) -> float:
        """This share of strangers reach it with one of the individuals that have these `sizes`."""
        below, often = self._below("different", sizes, scores := self._scale())
        return float(np.interp(1 - rate, np.exp(often @ np.log(below)), scores))

    def known_limit(
        self, sizes: np.ndarray, rate: float, rivals: np.ndarray | None = None
    ) -> float:
        """This share of their later photos stay under it: with the best of any `rivals` too."""
        below, often = self._below("same", sizes, scores := self._scale())
        shares = often @ below / often.sum()
        if rivals is not None:
            shares *= np.sqrt(np.searchsorted(np.sort(rivals), scores) / len(rivals))
        return float(scores[np.searchsorted(shares[:-1], rate)])
