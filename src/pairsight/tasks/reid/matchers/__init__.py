"""The matcher registry. Importing it does not import TensorFlow."""

from dataclasses import dataclass

from pairsight.plugins import Registry
from pairsight.tasks.reid.matchers import settings as keys


@dataclass(frozen=True)
class Design:
    """What is known of a matcher without building it."""

    home: str = ""
    """Its `module:Class` in this package."""
    settings: type[keys.OwnSettings] = keys.OwnSettings
    losses: tuple[str, ...] = ("pair",)
    """What it trains with, unless the run has `losses`."""
    fine: bool = False
    """Whether `last_stride` is 1 by default."""


BUILT_IN = {
    "concat": Design("concat:Concat", keys.ConcatSettings),
    "stacked": Design("stacked:Stacked", keys.StackedSettings),
    "four_way": Design("four_way:FourWay", keys.FourWaySettings),
    "align": Design("align:Align", keys.AlignSettings),
    "gated": Design("gated:Gated", keys.GatedSettings),
    "embedding": Design("embedding:Contrastive"),
    "metric": Design("metric:Metric", losses=("triplet", "identity"), fine=True),
    "hybrid": Design("hybrid:Hybrid", losses=("triplet", "identity", "match"), fine=True),
    "cells": Design("cells:Cells", losses=("match",)),
}
MATCHERS = Registry[type]("matcher", {name: f"{__name__}.{d.home}" for name, d in BUILT_IN.items()})


def register_matcher(name: str, matcher: type | str) -> None:
    """Add a subclass of `matchers.base.Matcher`, given as itself or as `module:Class`."""
    MATCHERS.register(name, matcher)


def design_of(name: str) -> Design:
    return BUILT_IN.get(name, Design())
