"""The dataset keys of re-identification."""

import re
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from pairsight.data.settings import DatasetSettings
from pairsight.errors import suggest
from pairsight.settings import Added, PathText

CUHK03_SPLITS = 20
DATED = "identity+date"
LEVELS = ("identity", "encounter", "camera", "side", "split", "other", "name", DATED)
_SYNONYMS = {
    "individual": "identity",
    "date": "encounter",
    "year": "encounter",
    "visit": "encounter",
}


def _label_text(value: object) -> object:
    return str(value).lower() if isinstance(value, bool) else value


def _names(value: object) -> object:
    if isinstance(value, list | tuple) or value is None:
        return value
    return [] if str(value).lower() in ("false", "off", "no", "none", "") else [value]


def _levels(value: object) -> object:
    if not isinstance(value, str | list | tuple):
        return value
    words = re.findall(r"[^\s/,]+", value if isinstance(value, str) else "/".join(map(str, value)))
    words = [_SYNONYMS.get(word.lower(), word.lower()) for word in words]
    for word in (word for word in words if word not in LEVELS):
        raise ValueError(f"'{word}' is no kind of level. {suggest(word, LEVELS)}")
    if not {"identity", DATED} & {*words} and words[-1:] != ["name"]:
        raise ValueError("one level must be `identity`, or the last must be `name`")
    return "/".join(words)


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
    levels: Annotated[str | None, BeforeValidator(_levels), Added(None)] = None
    """What each level of folders is, from the top, as in `other/identity/encounter`. The kinds are
    those and `camera`, `side`, `split` and `identity+date`. A last `name` takes identities from
    file names."""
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
