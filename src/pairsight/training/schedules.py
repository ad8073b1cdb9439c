"""The learning rate at each step."""

import math

from pairsight.core.budget import Budget
from pairsight.core.settings import RunSettings


def learning_rate(settings: RunSettings, plan: Budget, step: int) -> float:
    """The rate of the update that takes the run from `step` to `step + 1`."""
    schedule = settings.schedule
    rate = settings.learning_rate or settings.optimizer.usual_rate()
    warmup = schedule.warmup_steps
    if warmup is None:
        warmup = round(schedule.warmup * plan.steps)
    end = schedule.end_learning_rate
    if schedule.name == "stepped":
        drops = sum(step >= milestone * plan.steps for milestone in schedule.milestones)
        rate *= (schedule.factor or 0.1) ** drops
    elif schedule.name == "exponential":
        rate *= (schedule.factor or 0.94) ** (
            step // ((schedule.epochs or 2) * plan.steps_per_epoch)
        )
    elif schedule.name == "polynomial":
        length = schedule.epochs * plan.steps_per_epoch if schedule.epochs else plan.steps
        rate = end + (rate - end) * (1 - min(1, step / length)) ** schedule.power
    elif schedule.name == "cosine":
        done = max(0, step - warmup) / max(1, plan.steps - warmup)
        rate = end + (rate - end) * (1 + math.cos(math.pi * done)) / 2
    return rate * min(1, (step + 1) / warmup) if warmup else rate
