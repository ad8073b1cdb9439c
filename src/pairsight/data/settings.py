"""The dataset keys that every task shares."""

from typing import Annotated, Literal, Self

from pydantic import Field

from pairsight.settings import Added, PathText, Settings

SplitName = Literal["train", "val", "test", "query", "gallery"]


class DatasetSettings(Settings):
    task: str = "reid"
    """`reid`, `classify`, `attributes` or `text`."""
    train: PathText
    """A list or a folder."""
    val: PathText | None = None
    """Split from `train` if absent."""
    test: PathText | None = None
    """Split from `train` if absent."""
    root: PathText | dict[SplitName, PathText] | None = None
    """Where image paths start: a folder, or one for each split. By default, the list's folder."""
    on_bad_rows: Literal["stop", "skip"] = "stop"
    """Whether a bad label or a missing or broken image stops the run, or is dropped and listed."""
    max_side: Annotated[int | None, Added(None)] = Field(None, ge=16, le=65_000)
    """Shrink an image with a longer side to this many pixels: once at ingest, and in inference."""
    reduced_decoding: Annotated[bool, Added(False)] = False
    """With `max_side`: decode a large JPEG at a fraction of its size, which is much faster."""
    val_fraction: float = Field(0.1, gt=0, lt=1)
    """The share held out when `val` is absent."""
    test_fraction: float = Field(0.2, gt=0, lt=1)
    """The share held out when `test` is absent."""
    split_seed: int = Field(0, ge=0)
    """Seeds the split, apart from any run's seed."""
    columns: dict[str, str | int | list[str | int] | None] = {}
    """Role to column name or number (from 1), when the list's own names do not settle it. `box`
    takes a list of four too. `null` turns off `split`, `box`, `camera`, `encounter` or `side`;
    for `identity`, it leaves that to the paths."""
    box_format: Annotated[Literal["xyxy", "xywh", "cxcywh"] | None, Added(None)] = None
    """Whether boxes are corners, origin and size, or centre and size. Detected by default."""
    box_units: Annotated[Literal["pixels", "percent", "fractions"] | None, Added(None)] = None
    """What a box's numbers count. Detected by default."""
    find: Annotated[Literal["animal", "person", "none"] | None, Added(None)] = None
    """What to look for in clips and in photos without a box. `none` says that they are cropped."""
    detector: Annotated[PathText | None, Added(None)] = None
    """Your own ONNX detector for `find`."""
    least_confidence: Annotated[float | None, Added(None)] = Field(None, ge=0, le=1)
    """Of a box that counts. By default 0.7 for animals and 0.9 for people, or 0.2 for the boxes of
    other detectors."""
    frames_per_second: Annotated[float, Added(3)] = Field(3, gt=0, le=1000)
    """How many of a clip's frames `find` looks at."""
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

    def finds(self) -> str | None:
        return None if self.find == "none" else self.find

    def roots(self) -> list[str]:
        return list(
            self.root.values() if isinstance(self.root, dict) else filter(None, [self.root])
        )

    def root_of(self, split: str) -> str | None:
        """`val` shares the root of `train`, and a query or a gallery that of `test`."""
        if not isinstance(self.root, dict):
            return self.root
        roots: dict[str, str] = {str(name): root for name, root in self.root.items()}
        sharing = {"val": "train", "query": "test", "gallery": "test"}
        return roots.get(split) or roots.get(sharing.get(split, split))

    def split(self, number: int) -> Self:
        """One of the random splits of a run with `splits`, from 1."""
        return self.model_copy(update={"split_seed": self.split_seed + number - 1})

    def sources(self) -> dict[str, str]:
        """Split name to list or folder, for those that are given."""
        given = {"train": self.train, "val": self.val, "test": self.test}
        return {split: path for split, path in given.items() if path}
