"""Pydantic's errors, restated with the config's own key paths and a remedy."""

import typing
from collections.abc import Mapping
from typing import Any, TypeVar

import pydantic

from pairsight.errors import UserError, suggest

Section = TypeVar("Section", bound=pydantic.BaseModel)


def section_type(model: type[pydantic.BaseModel], key: object) -> type[pydantic.BaseModel] | None:
    """The settings class of a nested section, if `key` is one."""
    field = model.model_fields.get(str(key))
    for kind in (field.annotation, *typing.get_args(field.annotation)) if field else ():
        if isinstance(kind, type) and issubclass(kind, pydantic.BaseModel):
            return kind
    return None


def _unknown_key(model: Any, path: tuple[Any, ...], also: tuple[str, ...]) -> str:
    for key in path[:-1]:
        model = section_type(model, key) or model
    for key in model.model_fields:
        if (inner := section_type(model, key)) and path[-1] in inner.model_fields:
            return f"unknown key. Did you mean `{key}: {{{path[-1]}: ...}}`?"
    return f"unknown key. {suggest(path[-1], [*model.model_fields, *also])}"


def validated(
    model: type[Section], values: Mapping[str, Any], place: str, also: tuple[str, ...] = ()
) -> Section:
    """`place` is the section's path in the config; `also` names keys handled before this."""
    try:
        return model.model_validate(values)
    except pydantic.ValidationError as failure:
        lines = []
        for error in failure.errors():
            if error["type"] == "extra_forbidden":
                cause = _unknown_key(model, error["loc"], also)
            elif error["type"] == "missing":
                cause = "this key is required."
            elif error["type"] == "value_error":
                cause = f"{error['msg'].removeprefix('Value error, ').rstrip('.')}."
            else:
                cause = (
                    f"{error['msg'].replace('Input', 'the value')}, but it is {error['input']!r}."
                )
            lines.append(f"{'.'.join(filter(None, [place, *map(str, error['loc'])]))}: {cause}")
        raise UserError("\n".join(lines)) from None
