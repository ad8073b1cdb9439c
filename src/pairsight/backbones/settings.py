"""The `weights` setting of a run."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from pairsight.backbones.locate import files_of, locate
from pairsight.settings import Named, PathText

Scope = Annotated[str, AfterValidator(lambda scope: scope.strip().strip("/"))]


class WeightSettings(Named):
    """The weights that training starts from. A plain string stands for `source`."""

    name_key = "source"

    source: PathText = "imagenet"
    """`imagenet`, `none`, or the path of an archive, a checkpoint or an earlier run's model."""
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

    @model_validator(mode="after")
    def _mirror_is_used(self) -> Self:
        if self.url and self.source != "imagenet":
            raise ValueError(
                f"`url` mirrors the imagenet weights, but `source` is '{self.source}'. Remove one."
            )
        return self

    @property
    def path(self) -> Path | None:
        return None if self.source in ("imagenet", "none") else Path(self.source).expanduser()


def weight_files(settings: WeightSettings) -> list[Path]:
    """The local files that `source` stands for. `imagenet` and `none` have none."""
    return [] if settings.path is None else files_of(locate(settings.path))
