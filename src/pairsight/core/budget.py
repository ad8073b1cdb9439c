"""The length of a run."""

import math
from dataclasses import dataclass

from pairsight.core.settings import RunSettings


@dataclass(frozen=True)
class Budget:
    """What a run's settings come to on its dataset."""

    batch_size: int
    steps: int
    steps_per_epoch: float
    validate_every: int
    batch_norm_momentum: float


def fit_batch_size(settings: RunSettings, usual: int, examples: int) -> int:
    """The run's batch size, or else `usual`, halved until an epoch has four batches."""
    if settings.batch_size:
        return settings.batch_size
    while usual > 8 and usual * 4 > examples:
        usual //= 2
    return usual


def budget(settings: RunSettings, batch_size: int, batches_per_epoch: float) -> Budget:
    steps_per_epoch = batches_per_epoch / settings.accumulate
    steps = settings.steps or max(
        settings.min_steps, math.ceil((settings.epochs or 0) * steps_per_epoch)
    )
    momentum = settings.batch_norm_momentum
    if momentum is None:
        # The stored statistics must forget their start, and follow the weights, within the run.
        momentum = 0.99 if steps >= 5000 else min(0.9, max(0.5, 1 - 10 / steps))
    every = math.ceil(steps / 5) if settings.validate_every is None else settings.validate_every
    return Budget(batch_size, steps, steps_per_epoch, every or steps, momentum)
