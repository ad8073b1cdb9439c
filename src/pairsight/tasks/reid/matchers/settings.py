"""Each matcher's own keys. In a config they share one section, `matcher`."""

from typing import Annotated, Literal, TypeVar

from pydantic import PositiveInt

from pairsight.errors import UserError
from pairsight.files import Json
from pairsight.settings import Added, Named, Rate, Settings
from pairsight.tasks.reid.losses import LossSettings


class OwnSettings(Settings):
    def check(self, width: int, attention_width: int | None) -> None:
        """Raise UserError if the matcher cannot be built so."""


class ConcatSettings(OwnSettings):
    readout: Literal["match", "wide", "mean"] = "match"
    """The last block of `concat`, `stacked` and `four_way`. Only `stacked` has `mean`."""

    def check(self, width: int, attention_width: int | None) -> None:
        if self.readout == "mean":
            raise UserError("Only the stacked matcher has a `mean` readout. Use `match`.")


class AttentionSettings(OwnSettings):
    heads: PositiveInt = 8
    """Attention heads."""
    positions: bool = True
    """Whether attention sees where each cell lies."""

    def check(self, width: int, attention_width: int | None) -> None:
        if (channels := attention_width or width) % self.heads:
            raise UserError(
                f"{channels} channels do not split over {self.heads} attention heads. "
                "Change `width` or `matcher.heads`."
            )


class FourWaySettings(AttentionSettings, ConcatSettings):
    def check(self, width: int, attention_width: int | None) -> None:
        ConcatSettings.check(self, width, attention_width)
        super().check(width, attention_width)


class StackedSettings(AttentionSettings, ConcatSettings):
    layers: PositiveInt = 4
    """Of `stacked`."""
    projection: Literal["dense", "point", "local"] = "point"
    """How `stacked` makes queries, keys and values."""
    output_projection: bool = False
    """Whether `stacked` follows each attention with a dense layer."""


class AlignSettings(AttentionSettings):
    tied: bool = False
    """Whether `align` uses one projection for queries and keys."""
    shared: bool = False
    """Whether `align` uses the same weights for self- and cross-attention."""
    residual: bool = False
    """Whether `align` uses residual stems and attention."""
    dilation: PositiveInt = 1
    """Of the 3x3 layers in the stem of `align`."""

    def check(self, width: int, attention_width: int | None) -> None:
        super().check(width, None)


class GatedSettings(OwnSettings):
    gate: Literal["own", "joint", "guided"] = "own"
    """What a gate of `gated` looks at."""
    branches: PositiveInt = 1
    """Of `gated`."""
    merge: Literal["chain", "concat"] = "concat"
    """How `gated` joins its branches."""
    gate_penalty: Rate = 0
    """Multiplies the sum of a pair's gate values in the loss."""


Own = TypeVar("Own", bound=OwnSettings)


class MatcherSettings(LossSettings, GatedSettings, AlignSettings, StackedSettings, Named):
    name: str
    """`concat`, `stacked`, `four_way`, `align`, `gated`, `embedding`, `metric`, `hybrid` or
    `cells`."""
    channels: Annotated[PositiveInt | None, Added(None)] = None
    """For `metric` and `hybrid`: the length of the embedding, made by one more layer before the
    pool. By default there is none, and it has the backbone's channels."""
    subtracts: Annotated[bool | None, Added(None)] = None
    """Whether the layer that first joins two maps in `concat`, `align` or `gated` starts as their
    difference. By default only in a rescorer."""
    options: Json = {}
    """Free for a matcher or a loss of your own."""

    def own(self, kind: type[Own]) -> Own:
        """The keys of one matcher. It ignores the others."""
        return kind(**self.model_dump(include=set(kind.model_fields)))
