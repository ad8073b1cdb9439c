"""The keys of the closed-form fit."""

from typing import Annotated

from pydantic import Field, PositiveInt

from pairsight.backbones.catalog import get_backbone
from pairsight.backbones.settings import WeightSettings
from pairsight.settings import Added, ImageSize, Named, Settings

TRANSFORMER_STAGES = 6


class Joined(Named):
    """A frozen backbone beside the run's own."""

    name: str
    """Such as `dinov2_small`."""
    weights: WeightSettings | None = None
    """By default the published ones, or none if the run has none."""
    image_size: ImageSize | None = None
    """By default as many patches as the run's backbone has."""
    stages: list[str] | None = Field(None, min_length=1)
    """Its endpoints that are read. By default they are chosen."""


class FitSettings(Settings):
    stages: list[str] | None = Field(None, min_length=1)
    """The endpoints of `backbone` that are read. This and each unset key below is chosen on
    validation identities."""
    stripes: PositiveInt | None = None
    """The horizontal bands over which each stage is averaged."""
    columns: PositiveInt | None = None
    """The parts of each stripe. 1 if only `stripes` is set."""
    shrinkage: float | None = Field(None, gt=0, lt=1)
    """How far the covariance within identities moves towards its mean eigenvalue."""
    width: PositiveInt | None = None
    """The length of the embedding."""
    channels: PositiveInt = 32
    """What each stage is reduced to before the stages are joined."""
    colours: bool | None = False
    """Whether a colour histogram counts as one more stage. `null` chooses."""
    mirror: bool = False
    """Average each image's features with those of its mirror image, at twice the cost."""
    keeps: Annotated[float | None, Added(0)] = Field(0, ge=0, lt=1)
    """After training: the share of the score that stays with the trained embedding. `null`
    chooses."""
    holds_out: Annotated[bool, Added(False)] = False
    """Keep the validation images out of the last projection too, for a rescorer to be tuned on."""
    most_images: Annotated[PositiveInt | None, Added(None)] = Field(None, ge=2000)
    """The last projection is solved from about this many, which saves encoding the others."""
    joined: list[Joined] = []
    """Further frozen backbones, each a name or `{name, weights, image_size, stages}`."""
    input_size: ImageSize | None = None
    """What images are resized to first. By default the largest size of any backbone."""


def usual_stages(backbone: str, top: str) -> list[str]:
    """Up to `top`: the ends of the stages from stride 4 on, or some evenly spaced blocks."""
    known = get_backbone(backbone)
    names = list(known.endpoints)
    names = names[: names.index(top) + 1]
    if not known.pyramid:
        return names[:: -max(1, len(names) // TRANSFORMER_STAGES)][::-1]
    finer = [name for name in known.pyramid if 4 <= known.stride(name) < known.stride(top)]
    return [*finer, top]
