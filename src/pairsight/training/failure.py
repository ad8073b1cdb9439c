"""Telling from its losses that a run has diverged, or learns nothing."""

from collections.abc import Mapping, Sequence
from statistics import fmean, median

from pairsight.core.settings import RunSettings
from pairsight.errors import UserError

RECENT_STEPS = 20
GROWTH = 10
"""A loss has diverged when it stays this many times above its start, or above this."""
LEAST_STEPS, LEAST_SHARE = 150, 0.5
"""A matcher may rest for a while before it learns, so a run is judged no sooner."""


class TrainingFailed(UserError):
    """Another attempt with the same settings would fail in the same way."""


def has_diverged(first: float, recent: Sequence[float]) -> bool:
    return len(recent) >= RECENT_STEPS / 2 and median(recent) > GROWTH * max(abs(first), 1)


def is_stuck(first: float, history: Sequence[Mapping[str, float]], steps: int) -> bool:
    """Whether the loss is still high, and no lower in the last quarter than in the second."""
    step = history[-1]["step"]
    if step < max(LEAST_STEPS, LEAST_SHARE * steps):
        return False
    before, now = (
        [row["loss"] for row in history if start * step < row["step"] <= (start + 0.25) * step]
        for start in (0.25, 0.75)
    )
    return bool(before) and fmean(now) > max(0.97 * fmean(before), first / 2)


def _rate(settings: RunSettings) -> float:
    return settings.learning_rate or settings.optimizer.usual_rate()


def too_fast(settings: RunSettings) -> str:
    rate = _rate(settings)
    return (
        f"The rate of {rate:g} is probably too high for this model and batch. Set `learning_rate: "
        f"{rate / 10:g}`, `schedule: {{warmup: 0.1}}` or `clip_norm: 1`."
    )


def no_signal(settings: RunSettings) -> str:
    start = "start from pretrained `weights`, " * (not settings.starting_weights())
    return (
        f"The labels may not match the images, or the rate of {_rate(settings):g} may not suit the "
        f"model. Check the labels, {start}or try a `learning_rate` ten times lower or higher. "
        "`gives_up: false` lets the run go on."
    )
