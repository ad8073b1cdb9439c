"""Pairsight: from a CSV of image pairs to trained models and a report."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pairsight.api import load
    from pairsight.backbones.catalog import Backbone, register_backbone
    from pairsight.errors import UserError
    from pairsight.tasks import register_task
    from pairsight.tasks.reid.losses import register_loss
    from pairsight.tasks.reid.matchers import register_matcher

__version__ = "0.2.0"

# NumPy and SciPy each have a pool of threads. Left to spin, they hold up each other and the rest.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "12")

__all__ = [
    "Backbone",
    "UserError",
    "__version__",
    "load",
    "register_backbone",
    "register_loss",
    "register_matcher",
    "register_task",
]

# Every job and command imports this file, so each name is imported when it is first used.
_HOMES = {
    "Backbone": "backbones.catalog",
    "UserError": "errors",
    "load": "api",
    "register_backbone": "backbones.catalog",
    "register_loss": "tasks.reid.losses",
    "register_matcher": "tasks.reid.matchers",
    "register_task": "tasks",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
