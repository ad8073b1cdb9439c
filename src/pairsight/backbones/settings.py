"""The `weights` setting of a run."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PositiveFloat, model_validator

from pairsight.backbones.locate import files_of, locate
from pairsight.files import Json
from pairsight.settings import Added, Named, PathText, Share

Scope = Annotated[str, AfterValidator(lambda scope: scope.strip().strip("/"))]
CONVENTIONS = ("mean", "std", "layout")
"""The keys that say how to run the weights. Unset ones come with the weights."""


class WeightSettings(Named):
    """The weights that training starts from. A plain string stands for `source`."""

    name_key = "source"

    source: PathText = "imagenet"
    """`imagenet`, `none`, `hf:OWNER/NAME` on Hugging Face, or the path of an archive, a checkpoint
    or an earlier run's model."""
    url: Annotated[str, Field(pattern=r"^https?://")] | None = None
    """A mirror to download the `imagenet` weights from."""
    sha256: Annotated[str, Field(pattern=r"^[0-9a-fA-F]{64}$")] | None = None
    """The checksum of the download or the file. By default, the published one."""
    exclude: list[Scope] = []
    """Scopes that keep their random start, such as `Mixed_5c`."""
    rename: dict[Scope, Scope] = {}
    """Scope prefixes in the checkpoint, and what they are called here."""
    ignore_missing: bool = False
    """Whether a variable that the weights lack, or hold in another shape, may start at random."""
    mean: Annotated[tuple[Share, Share, Share] | None, Added(None)] = None
    """Subtracted from red, green and blue, each in 0..1. By default that of the weights."""
    std: Annotated[tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None, Added(None)] = None
    """What they are then divided by. By default that of the weights."""
    layout: Annotated[Literal["timm"] | None, Added(None)] = None
    """Build an Inception as timm does, and not as TF-slim does. It follows from the weights."""

    @model_validator(mode="after")
    def _mirror_is_used(self) -> Self:
        if self.url and self.source != "imagenet":
            raise ValueError(
                f"`url` mirrors the imagenet weights, but `source` is '{self.source}'. Remove one."
            )
        return self

    @model_validator(mode="after")
    def _hub_model_is_named(self) -> Self:
        if self.on_hub and not re.fullmatch(r"hf:\w[\w.-]*/\w[\w.-]*(@\w[\w.-]*)?", self.source):
            raise ValueError(
                f"'{self.source}' names no model. Write hf:OWNER/NAME, with no spaces, such as "
                "hf:timm/resnet18.a1_in1k."
            )
        return self

    @property
    def on_hub(self) -> bool:
        return self.source.startswith("hf:")

    @property
    def path(self) -> Path | None:
        named = self.on_hub or self.source in ("imagenet", "none")
        return None if named else Path(self.source).expanduser()

    def conventions(self) -> Json:
        return self.model_dump(mode="json", include={*CONVENTIONS}, exclude_none=True)

    def completed(self, conventions: Json) -> Self:
        """With the weights' own conventions, where none are given."""
        return self.model_validate(conventions | self.model_dump(exclude_none=True))


def weight_files(settings: WeightSettings) -> list[Path]:
    """The local files that `source` stands for. A download has none."""
    return [] if settings.path is None else files_of(locate(settings.path))
