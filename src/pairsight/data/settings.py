"""The dataset keys that every task shares."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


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

    def keyed(self, exclude: Collection[str] = ()) -> dict[str, Any]:
        """The values that enter a job's key."""
        values = self.model_dump(mode="json", exclude=set(exclude))
        for name in list(values):
            value = getattr(self, name)
            if Added(value) in type(self).model_fields[name].metadata:
                del values[name]
            elif isinstance(value, Settings):
                values[name] = value.keyed()
        return values


def _forward_slashes(value: object) -> object:
    return value.strip().replace("\\", "/") if isinstance(value, str) else value


PathText = Annotated[str, Field(min_length=1), BeforeValidator(_forward_slashes)]


class DatasetSettings(Settings):
    task: str = "reid"
    """`reid`, `classify`, `attributes` or `text`."""
    train: PathText
    """A list or a folder."""
    val: PathText | None = None
    """Split from `train` if absent."""
    test: PathText | None = None
    """Split from `train` if absent."""
    root: PathText | None = None
    """Where image paths start. By default, the list's folder."""
    on_bad_rows: Literal["stop", "skip"] = "stop"
    """Whether a bad label or a missing or broken image stops the run, or is dropped and listed."""
    val_fraction: float = Field(0.1, gt=0, lt=1)
    """The share held out when `val` is absent."""
    test_fraction: float = Field(0.2, gt=0, lt=1)
    """The share held out when `test` is absent."""
    split_seed: int = Field(0, ge=0)
    """Seeds the split, apart from any run's seed."""
    columns: dict[str, str | int] = {}
    """Role to column name or number (from 1), when the list's own names do not settle it."""
    header: bool | None = None
    """Whether lists have a header row. Detected by default."""
    separator: str | None = None
    """Detected by default."""
    encoding: str | None = None
    """Detected by default."""
    sheet: str | None = None
    """The sheet of an xlsx list."""
    synthetic: str | None = None
    """The generator that draws this dataset into the folder of `train`, if that is absent."""

    def sources(self) -> dict[str, str]:
        """Split name to list or folder, for those that are given."""
        given = {"train": self.train, "val": self.val, "test": self.test}
        return {split: path for split, path in given.items() if path}
