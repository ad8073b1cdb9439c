"""From a run as the user wrote it to full settings: presets, seeds and grids."""

import re
from collections.abc import Iterator, Mapping
from itertools import product
from math import prod
from typing import Any

from pairsight.backbones.catalog import get_backbone
from pairsight.config.validation import validated
from pairsight.core.settings import RunSettings, TaskSpec
from pairsight.errors import UserError, some, suggest
from pairsight.files import value_digest

NAMED_SECTIONS = ("matcher", "optimizer", "schedule")
ALWAYS_REPLACE = ("epochs", "image_size")
MAX_RUNS = 1000


def _spelled_out(values: Mapping[str, Any]) -> dict[str, Any]:
    """`optimizer: adam` as `optimizer: {name: adam}`. An empty key counts as absent."""
    return {
        key: {"name": value} if key in NAMED_SECTIONS and isinstance(value, str) else value
        for key, value in values.items()
        if value is not None
    }


def _replaces(new: Any, old: Any) -> bool:
    """Whether `new` is another thing than `old`, and not `old` with other options."""
    if isinstance(new, Mapping) and isinstance(old, Mapping):
        return bool(new.get("name", old.get("name")) != old.get("name"))
    return bool(new != old)


def _suited_to_backbone(settings: RunSettings, given: Mapping[str, Any]) -> RunSettings:
    """A preset's size and rate are those of a convolutional network."""
    backbone, changes = get_backbone(settings.backbone), dict[str, Any]()
    if "image_size" not in given:
        patches = (max(1, round(side / backbone.patch)) for side in settings.image_size)
        changes["image_size"] = tuple(count * backbone.patch for count in patches)
    own_rates = given.keys() & {"learning_rate", "learning_rate_multipliers", "freeze"}
    pretrained = settings.weights.source != "none" and settings.gradient_run()
    if (
        backbone.rate_factor
        and pretrained
        and not (own_rates or settings.learning_rate_multipliers)
    ):
        factor = backbone.rate_factor / settings.optimizer.dense_rate_excess()
        changes["learning_rate_multipliers"] = {settings.backbone_scope: factor}
    return settings.model_copy(update=changes)


def _check_kind(
    task: TaskSpec, run_type: type[RunSettings], given: Mapping[str, Any], place: str
) -> None:
    for kind in (*task.kinds, task.run_type):
        if keys := sorted((given.keys() & kind.model_fields) - run_type.model_fields.keys()):
            models = [name for name, preset in task.presets.items() if keys[0] in preset]
            raise UserError(
                f"{place}: `{keys[0]}` is not for `{given['model']}`. Remove it"
                + (f", or choose a model such as {some(models)}." if models else ".")
            )


def resolve_run(task: TaskSpec, values: Mapping[str, Any], place: str = "run") -> RunSettings:
    """The preset that `values["model"]` names, overridden by the other values."""
    model = values.get("model")
    if not isinstance(model, str) or model not in task.presets:
        cause = "this key is required" if model is None else f"'{model}' is no {task.name} model"
        raise UserError(f"{place}.model: {cause}. {suggest(model, task.presets)}")
    given, preset = _spelled_out(values), _spelled_out(task.presets[model])
    merged, run_type = dict(preset), task.run_class(preset | given)
    _check_kind(task, run_type, given, place)
    for key, dependents in run_type.preset_dependents.items():
        if key in given and (key in ALWAYS_REPLACE or _replaces(given[key], preset.get(key))):
            for dependent in dependents:
                merged.pop(dependent, None)
    for key, value in given.items():
        extends = isinstance(value, Mapping) and not _replaces(value, merged.get(key))
        merged[key] = {**merged[key], **value} if extends else value
    settings = validated(run_type, merged, place, also=("seeds", "grid", "splits"))
    try:
        settings.check_given(given)
        settings = _suited_to_backbone(settings, given).leaving_open(given)
        settings.check()
    except UserError as error:
        raise UserError(f"{place}: {error}") from None
    return settings


def _with(values: Mapping[str, Any], path: str, value: Any) -> dict[str, Any]:
    key, _, rest = path.partition(".")
    inner = _spelled_out(values).get(key)
    return {
        **values,
        key: _with(inner if isinstance(inner, Mapping) else {}, rest, value) if rest else value,
    }


def _label(value: Any) -> str:
    text = "x".join(map(str, value)) if isinstance(value, list) else str(value)
    return text if re.fullmatch(r"[A-Za-z0-9_.+-]{1,60}", text) else value_digest(value)[:6]


def _choices(values: Any, place: str) -> list[Any]:
    if not isinstance(values, list) or not values or len({_label(v) for v in values}) < len(values):
        raise UserError(
            f"{place}: give a list of different values, such as [0, 1], not {values!r}."
        )
    return values


def count_runs(values: Mapping[str, Any]) -> int:
    """How many runs `expand_run` gives, without making them."""
    grid = values.get("grid")
    axes = [values.get("seeds"), *(grid.values() if isinstance(grid, Mapping) else ())]
    splits = values.get("splits")
    repeats = splits if isinstance(splits, int) else 1
    return repeats * prod(len(axis) for axis in axes if isinstance(axis, list))


def expand_run(name: str, values: Mapping[str, Any]) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """(run name, name of its group of seeds, values) for each point of `grid` and `seeds`."""
    values = dict(values)
    grid, seeds = values.pop("grid", None) or {}, values.pop("seeds", None)
    if not isinstance(grid, Mapping):
        raise UserError(f"runs.{name}.grid: give keys with lists, such as `{{width: [32, 64]}}`.")
    if seeds is not None and ("seed" in values or "seed" in grid):
        raise UserError(f"runs.{name}: give either `seed` or `seeds`.")
    axes = [_choices(choices, f"runs.{name}.grid.{key}") for key, choices in grid.items()]
    for point in product(*axes):
        group, chosen = name, values
        for key, value in zip(map(str, grid), point, strict=True):
            group, chosen = f"{group}.{_label(key)}-{_label(value)}", _with(chosen, key, value)
        if seeds is None:
            yield group, group, chosen
            continue
        for seed in _choices(seeds, f"runs.{name}.seeds"):
            yield f"{group}.seed-{_label(seed)}", group, {**chosen, "seed": seed}
