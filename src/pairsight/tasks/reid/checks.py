"""Why a run's keys cannot work together, whatever its data."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from pairsight.backbones.catalog import get_backbone
from pairsight.errors import UserError
from pairsight.tasks.reid.losses import LOSSES, ON_EMBEDDINGS
from pairsight.tasks.reid.matchers import MATCHERS, design_of
from pairsight.tasks.reid.matchers.settings import OwnSettings
from pairsight.tasks.reid.presets import PRESETS
from pairsight.tasks.reid.rescorer.settings import TAKEN_FROM_BASE

if TYPE_CHECKING:
    from pairsight.tasks.reid.settings import ReidRun


def _check_fit(run: "ReidRun") -> None:
    if run.fit is None:
        for key in ("effort", "patches", *["steps"] * (run.steps == 0)):
            if getattr(run, key) is not None:
                raise UserError(
                    f"`{key}: {getattr(run, key)}` is for the models `auto` and `fitted`, and "
                    f"not for `{run.model}`. Remove it, or change the model."
                )
        return
    if run.nodes > 1 and not run.gradient_run():
        raise UserError("The search and the fit run on one node. Remove `nodes`.")
    trains = run.effort or run.gradient_run()
    if run.fit.keeps != 0 and not (trains and run.matcher.name == "metric"):
        raise UserError(
            "`fit.keeps` is the share of an embedding that `steps` or `epochs` train with the "
            "metric matcher. This run has none: set `fit: {keeps: 0}`."
        )
    names = [view.name for view in run.views()]
    for view in run.views():
        if names.count(view.name) > 1:
            raise UserError(f"The backbone {view.name} is named twice. Name it once.")
        backbone = get_backbone(view.name)
        least = (backbone.patch * backbone.min_size,) * 2
        for stage in view.stages or [backbone.default_endpoint]:
            backbone.check(stage, view.image_size or least)


def _check_growth(run: "ReidRun") -> None:
    backbone = get_backbone(run.backbone)
    if not (backbone.any_size and run.matcher.name in ("metric", "embedding")):
        raise UserError(
            f"`grow` needs a network that takes any size, and {run.backbone} with the "
            f"{run.matcher.name} matcher takes one. Remove it, or set `grow: [1]`."
        )
    for size in run.grown_sizes():
        try:
            backbone.check(run.top_endpoint(), size, run.final_stride())
        except UserError as error:
            raise UserError(f"`grow` starts too small. {error}") from None


def check_given(run: "ReidRun", keys: Collection[str]) -> None:
    if (run.model == "rescorer") != bool(run.base):
        raise UserError(
            "`model: rescorer` and `base` go together, as in `{model: rescorer, base: first}`, "
            "where `first` is another run."
        )
    if "adapts" in keys and "adapts" not in PRESETS[run.model]:
        raise UserError(f"`adapts` is for the original presets, and not for `{run.model}`.")
    weights = run.loss_weights(design_of(run.matcher.name).losses)
    if {name for name in weights if weights[name]} == {"match"} and not (
        run.base or run.weights.path
    ):
        raise UserError(
            "The loss `match` alone ranks no better than chance here: it trains on the pairs that "
            "the embedding finds hardest, and nothing trains the embedding. Give `losses: {pair: "
            "1}`, or build on a finished run with `{model: rescorer, base: RUN}`."
        )
    if run.base and (idle := [f"`{key}`" for key in TAKEN_FROM_BASE if key in keys]):
        raise UserError(
            f"A rescorer reads the frozen features of {run.base.run}. Remove {', '.join(idle)}."
        )


def _check_rivals(run: "ReidRun") -> None:
    """For batches of the identities that another run confuses."""
    key = "base" if run.base else "lookalikes"
    if run.hard_negatives or run.sampler == "listed" or run.unlisted_pairs == "ignore":
        raise UserError(
            f"`{key}` draws its own negatives into `identities` batches. Remove "
            "`hard_negatives`, `sampler: listed` and `unlisted_pairs: ignore`."
        )
    if run.base and run.matcher.name in ("metric", "embedding", "hybrid"):
        raise UserError(
            f"The {run.matcher.name} matcher learns an embedding, which {run.base.run} has "
            "already. Choose one that compares maps, such as `cells`."
        )
    if run.base and (unfit := sorted(ON_EMBEDDINGS & {*(run.losses or ())})):
        raise UserError(
            f"A rescorer's embedding is frozen, so `{unfit[0]}` trains nothing. Use the losses "
            "`match` and `pair`."
        )
    if run.base and (run.augment != type(run.augment)(flip=run.augment.flip)):
        raise UserError("A rescorer's features are cached, so of `augment` it has only `flip`.")


def check(run: "ReidRun") -> None:
    backbone, matcher = get_backbone(run.backbone), run.matcher
    if not run.base:
        backbone.check(run.top_endpoint(), run.image_size, run.final_stride())
    _check_fit(run)
    if run.grows():
        _check_growth(run)
    if run.base or run.lookalikes:
        _check_rivals(run)
    MATCHERS.check(matcher.name)
    own = matcher.own(design_of(matcher.name).settings)
    own.check(run.width, run.attention_width)
    for loss in run.losses or ():
        LOSSES.check(loss)
    used = {name for name, weight in (run.losses or {}).items() if weight}
    if not matcher.identity_weight or run.unlisted_pairs == "ignore":
        used.discard("identity")
    if run.unlisted_pairs == "ignore":
        used.discard("cosine_margin")
    # The matchers with keys of their own have layers that only a loss on scores can train.
    idle = (type(own) is not OwnSettings or matcher.name == "cells") and used <= ON_EMBEDDINGS
    if run.losses and (idle or not used):
        raise UserError(f"`losses` would leave the {matcher.name} matcher untrained. Add `pair`.")
    if run.needs_identities() and (run.sampler == "listed" or run.hard_negatives):
        raise UserError(
            f"With these losses, the {matcher.name} matcher mines its own pairs in "
            "`identities` batches. Remove `sampler: listed` and `hard_negatives`."
        )
    if run.hard_negatives and run.sampler == "identities":
        raise UserError("`hard_negatives` makes a pair list. Remove `sampler: identities`.")
    if run.hard_negatives and run.unlisted_pairs == "ignore":
        raise UserError(
            "`hard_negatives` trains on unlisted pairs, which `unlisted_pairs: ignore` "
            "forbids. Remove one of them."
        )


def check_miner(run: "ReidRun", miner: "ReidRun") -> None:
    if not run.base:
        return
    if miner.base:
        raise UserError(
            f"{run.base.run} is a rescorer itself. Set `base: {miner.base.run}` instead."
        )
    if run.base.stages and miner.effort:
        raise UserError(
            f"`base.stages` cannot be known before {run.base.run} has chosen its backbone. "
            "Remove them, or build on the run that its report prints."
        )
    backbone = get_backbone(miner.backbone)
    for stage in run.base.stages or ():
        backbone.check(stage, miner.image_size)
        names = list(backbone.endpoints)
        if names.index(stage) > names.index(miner.top_endpoint()):
            raise UserError(
                f"{run.base.run} ends at {miner.top_endpoint()}, so it has no {stage}. "
                "Remove that from `base.stages`."
            )
