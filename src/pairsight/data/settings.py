"""The dataset keys that every task shares."""

from typing import Literal

from pydantic import Field

from pairsight.settings import PathText, Settings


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
