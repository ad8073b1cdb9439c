"""The matcher registry. Importing it does not import TensorFlow."""

from pkgutil import resolve_name
from typing import Any

from pairsight.errors import UserError, suggest

BUILT_IN = {
    "concat": f"{__name__}.concat:Concat",
    "stacked": f"{__name__}.stacked:Stacked",
    "four_way": f"{__name__}.four_way:FourWay",
    "align": f"{__name__}.align:Align",
    "gated": f"{__name__}.gated:Gated",
    "embedding": f"{__name__}.embedding:Contrastive",
    "metric": f"{__name__}.metric:Metric",
    "hybrid": f"{__name__}.hybrid:Hybrid",
}
MINING = ("metric", "hybrid")
"""These choose their own pairs within a batch, so they need the `identities` sampler."""

_matchers: dict[str, type | str] = dict(BUILT_IN)


def register_matcher(name: str, matcher: type | str) -> None:
    """Add a subclass of `matchers.base.Matcher`, given as itself or as `module:Class`."""
    if name in BUILT_IN:
        raise UserError(f"'{name}' is a built-in matcher. Give yours another name.")
    _matchers[name] = matcher


def check_matcher(name: str) -> None:
    if name not in _matchers:
        raise UserError(
            f"There is no matcher '{name}'. {suggest(name, _matchers)} For one of your own, name "
            "its module under `plugins` in the config, or in PAIRSIGHT_PLUGINS."
        )


def matcher_class(name: str) -> Any:
    check_matcher(name)
    found = _matchers[name]
    return resolve_name(found) if isinstance(found, str) else found
