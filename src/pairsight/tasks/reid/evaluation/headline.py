"""The figures that say what a user will get, and the report's first sentences."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from pairsight.data.store.dataset import Dataset
from pairsight.errors import UserError
from pairsight.evaluation.results import Evaluation
from pairsight.tasks.reid.data.facts import is_dated
from pairsight.tasks.reid.data.identities import UNKNOWN, Members
from pairsight.tasks.reid.encoding import Encoded
from pairsight.tasks.reid.evaluation.catalogue import Trial
from pairsight.tasks.reid.evaluation.protocol import relevant_entries
from pairsight.tasks.reid.evaluation.ranking import Ranking
from pairsight.tasks.reid.evaluation.search import Search, with_visits

Rank = Callable[[Search], Ranking]

LEAST_ASKED = 2
"""Individuals, for a figure across scenes."""
UNDATED = (
    " Nothing dates these photos, so each figure is a range. The higher end counts any match, even "
    "from the same visit. The lower end counts only matches from other scenes, and is nearer to "
    "what a later visit will give. A column of dates would settle it."
)
ONE_SCENE = (
    " Nothing dates these photos, and each individual's look like one visit. A later visit will "
    "probably give less."
)


def _searched(search: Search) -> Members:
    return search.query.joined(search.gallery)


def _add_rank1(evaluation: Evaluation, key: str, search: Search, result: Ranking) -> None:
    evaluation.metrics[key] = result.metrics()["rank1"]
    evaluation.draws[key] = search.draws(result)["rank1"]


def _across_scenes(data: Dataset, search: Search) -> Search | None:
    found = Search.of(with_visits(data, data.facts["scenes"]), search.options)
    if found is None or not found.rule[1]:
        return None
    return found if len({*found.query.identities[found.matched()]}) >= LEAST_ASKED else None


def _add_sides(evaluation: Evaluation, search: Search, result: Ranking, sides: np.ndarray) -> None:
    """Rank-1 for the queries whose individual the gallery shows from their side, and the rest."""
    if search.single_shot or (sides[search.query.images] == UNKNOWN).all():
        return
    entries = zip(search.query.images, relevant_entries(*search.labels()), strict=True)
    shown = np.array([sides[n] in sides[search.gallery.images[found[0]]] for n, found in entries])
    usable = result.valid & (sides[search.query.images] != UNKNOWN)
    for key, chosen in {"rank1_same_side": shown, "rank1_other_side": ~shown}.items():
        if (usable & chosen).any():
            _add_rank1(evaluation, key, search, replace(result, valid=usable & chosen))
            evaluation.headline.append(key)


def _lead(evaluation: Evaluation, trial: Trial, ranged: bool, knows_them: bool) -> str:
    def figure(key: str) -> str:
        lower = ranged and evaluation.metrics[f"{key}_other_scenes"] < evaluation.metrics[key]
        return f"{{{key}_other_scenes}} to " * lower + f"{{{key}}}"

    first, count = "catalogue_first" if trial.enlarged else "rank1", len(trial.names)
    lead = f"the first match is right {figure(first)} of the time, among {count:,} individuals"
    if not trial.enlarged and (images := evaluation.metrics["gallery_images"]) > count:
        lead += f" in {images:,} images"
    lead += f"{{{first}_interval}}" * (not ranged)
    lead += (
        f". The right one is among the first five for {figure('catalogue_first_five')} of the "
        f"photos, and is named unaided for {figure('catalogue_named')}."
    )
    if trial.enlarged:
        tested = evaluation.metrics["gallery_identities"]
        lead += f" Among the {tested:,} test individuals alone, it is first for {figure('rank1')}."
    return lead + " The model has learnt these individuals from other photos." * knows_them


def add_headline(
    evaluation: Evaluation,
    search: Search,
    result: Ranking,
    rank: Rank,
    encoded: Encoded,
    data: Dataset,
) -> None:
    """`result` is the ranking of `search`, by `rank`."""
    most, members = len(search.query), _searched(search)
    _add_rank1(evaluation, "rank1_any_visit", search, result)
    if members.encounters is not None and search.rule[1]:
        easy = Search.of(with_visits(data, None), search.options)
        assert easy, "it has all the matches of `search`"
        easy = easy.limited(max(most, 1000))
        _add_rank1(evaluation, "rank1_any_visit", easy, rank(easy))
        evaluation.headline.insert(1, "rank1_any_visit")
    dated = is_dated(members, data.facts) or bool(data.meta.get("later_splits"))
    scenes = None if dated else _across_scenes(data, search)
    if scenes:
        scenes = scenes.limited(most)
        with suppress(UserError):  # A single-shot draw may find no probe with another scene.
            _add_rank1(evaluation, "rank1_other_scenes", scenes, rank(scenes))
    scenes = scenes if "rank1_other_scenes" in evaluation.metrics else None
    _add_sides(evaluation, search, result, data.facts["sides"])

    trial = Trial(search, encoded, data)
    evaluation.metrics["catalogue_identities"] = len(trial.names)
    for end, own in {"": search, "_other_scenes": scenes}.items():
        for key, (value, draws) in (trial.figures(own) if own else {}).items():
            evaluation.metrics[f"catalogue_{key}{end}"] = value
            evaluation.draws[f"catalogue_{key}{end}"] = draws
    # Matches across cameras are across scenes already.
    cameras = search.rule[0] and (members.cameras != UNKNOWN).mean() > 0.5
    ranged = "catalogue_first_other_scenes" in evaluation.metrics and not cameras
    # A user's own queries may all be of other visits already.
    settled = ranged and evaluation.metrics["rank1_other_scenes"] >= evaluation.metrics["rank1"]
    ranged &= not settled
    if ranged:
        evaluation.headline.insert(1, "rank1_other_scenes")
    if "catalogue_first" not in evaluation.metrics:
        evaluation.lead = "the first match is right {rank1} of the time{rank1_interval}."
        return
    seen, individuals = encoded.model.seen, data.facts["individuals"]
    learnt = individuals[seen.rows(data.facts["signatures"]) >= 0] if seen else ()
    knows_them = np.isin(individuals[search.query.images], learnt).mean() > 0.5
    evaluation.lead = _lead(evaluation, trial, ranged, bool(knows_them))
    evaluation.lead += UNDATED if ranged else "" if dated or cameras or settled else ONE_SCENE
