"""The recipe of `finetuned`, for a backbone that `auto` trains."""

from contextlib import suppress

from pairsight.errors import UserError
from pairsight.tasks.reid.models.fitted.settings import FittedRun
from pairsight.tasks.reid.models.fitted.sources import with_fit
from pairsight.tasks.reid.presets import FINETUNING, PRESETS

RATE_KEYS = {"optimizer", "learning_rate"}
"""A rate only suits its own optimizer, so either both change or neither."""


def preset_run(name: str) -> FittedRun:
    return FittedRun.model_validate(PRESETS[name] | {"dataset": "", "model": name})


def finetuning(run: FittedRun, given: FittedRun) -> FittedRun:
    """`run`, changed in the keys that `given` leaves as `auto` has them."""
    usual, better = preset_run("auto"), preset_run("finetuned")
    keys = [key for key in FINETUNING if getattr(given, key) == getattr(usual, key)]
    if given.matcher.name != "metric":
        return run
    if not set(keys) >= RATE_KEYS:
        keys = [key for key in keys if key not in RATE_KEYS]
    changes = {key: getattr(better, key) for key in keys}
    stages = run.fit.stages or []
    if run.backbone == better.backbone and not (given.endpoint or given.fit.stages):
        changes["endpoint"] = better.endpoint
        stages = stages[: stages.index(better.top_endpoint()) + 1]
    run = with_fit(run.model_copy(update=changes), stages=stages, keeps=given.fit.keeps or None)
    with suppress(UserError):  # Small images have no room to grow.
        growing = run.model_copy(update={"grow": given.grow or better.grow})
        growing.check()
        return growing
    return run
