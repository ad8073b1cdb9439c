"""The base of every settings class, and the kinds of value that they share."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self, cast

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveInt, model_validator


@dataclass(frozen=True)
class Added:
    """Marks a setting that came after the first release: `Annotated[int, Added(0)]`.

    While it has the value that Pairsight behaved by before, it is in no key and reruns nothing.
    """

    behaved_by: object


class Settings(BaseModel):
    """Base of every config section: frozen, and an unknown key is an error."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )

    @classmethod
    def like(cls, other: "Settings", **changes: Any) -> Self:
        """With those keys of `other` that this class has too."""
        values = {key: value for key, value in other if key in cls.model_fields} | changes
        return cast(Self, cls.model_construct(**values))

    def keyed(self, exclude: Collection[str] = ()) -> dict[str, Any]:
        """The values that enter a job's key."""
        values = self.model_dump(mode="json", exclude=set(exclude))
        for name in list(values):
            value = getattr(self, name)
            if Added(value) in type(self).model_fields[name].metadata:
                del values[name]
            elif isinstance(value, Settings):
                values[name] = value.keyed()
            elif isinstance(value, list) and all(isinstance(item, Settings) for item in value):
                values[name] = [item.keyed() for item in value]
        return values


def _forward_slashes(value: object) -> object:
    return value.strip().replace("\\", "/") if isinstance(value, str) else value


PathText = Annotated[str, Field(min_length=1), BeforeValidator(_forward_slashes)]


Share = Annotated[float, Field(ge=0, le=1)]
Decay = Annotated[float, Field(ge=0, lt=1)]
Rate = Annotated[float, Field(ge=0)]


def _size(value: Any) -> Any:
    """Accept `224` and `224x112` beside `[224, 112]`."""
    if isinstance(value, str):
        value = value.lower().replace("x", " ").replace(",", " ").split()
        return value * 2 if len(value) == 1 else value
    return (value, value) if isinstance(value, int) else value


ImageSize = Annotated[tuple[PositiveInt, PositiveInt], BeforeValidator(_size)]


class Named(Settings):
    """A section that may be written as its name alone: `optimizer: adam`."""

    name_key: ClassVar[str] = "name"

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {cls.name_key: value} if isinstance(value, str) else value
