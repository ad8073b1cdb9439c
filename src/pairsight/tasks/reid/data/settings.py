"""The dataset keys of re-identification."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from pairsight.data.settings import DatasetSettings
from pairsight.settings import Added, PathText

CUHK03_SPLITS = 20


def _label_text(value: object) -> object:
    return str(value).lower() if isinstance(value, bool) else value


def _names(value: object) -> object:
    if isinstance(value, list | tuple) or value is None:
        return value
    return [] if str(value).lower() in ("false", "off", "no", "none", "") else [value]


class ReidDataset(DatasetSettings):
    query: PathText | None = None
    """With `gallery`, gives ranking metrics. An identity list or a folder."""
    gallery: PathText | None = None
    """The images that queries are searched in."""
    same_label: Annotated[str, BeforeValidator(_label_text)] | None = None
    """The label that means "same identity", for lists in which 1 means "different"."""
    cuhk03_split: int = Field(1, ge=1, le=CUHK03_SPLITS)
    """Which of the CUHK03 layout's splits to use."""
    held_out_pairs: int = Field(4000, ge=2)
    """The most pairs drawn from a validation or test split that lists identities."""
    split_by: Annotated[Literal["identity", "encounter"], Added("identity")] = "identity"
    """Whether `val` and `test` are unseen individuals, or the later encounters of known ones."""
    unknown_identity: Annotated[list[str] | None, BeforeValidator(_names), Added(None)] = None
    """The names that mean "not identified", in place of the usual ones. `false` for none."""

    @model_validator(mode="after")
    def _query_needs_gallery(self) -> Self:
        if bool(self.query) != bool(self.gallery):
            raise ValueError("give both `query` and `gallery`, or neither")
        return self

    def split(self, number: int) -> Self:
        official = (self.cuhk03_split + number - 2) % CUHK03_SPLITS + 1
        return super().split(number).model_copy(update={"cuhk03_split": official})

    def sources(self) -> dict[str, str]:
        ranking = {"query": self.query, "gallery": self.gallery}
        return super().sources() | {split: path for split, path in ranking.items() if path}
