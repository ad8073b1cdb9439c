"""The run keys of a model that ends in a closed-form fit."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from pairsight.backbones.catalog import get_backbone
from pairsight.backbones.settings import WeightSettings
from pairsight.errors import UserError
from pairsight.files import Json
from pairsight.settings import Added, ImageSize, Named, Settings
from pairsight.tasks.reid.models.trained.settings import TrainedRun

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
    """Keep the validation images out of the last projection too."""
    most_images: Annotated[PositiveInt | None, Added(None)] = Field(None, ge=2000)
    """The last projection is solved from about this many, which saves encoding the others."""
    joined: list[Joined] = []
    """Further frozen backbones, each a name or `{name, weights, image_size, stages}`."""
    input_size: ImageSize | None = None
    """What images are resized to first. By default the largest size of any backbone."""


class FittedRun(TrainedRun):
    marked_by = "fit"
    preset_dependents = TrainedRun.preset_dependents | {"image_size": ("patches",)}

    steps: NonNegativeInt | None = None
    """Instead of `epochs`. It may be 0."""
    fit: FitSettings
    """End with a projection solved in closed form, which replaces the matcher."""
    effort: Annotated[Literal["quick", "standard", "thorough"] | None, Added(None)] = None
    """How much `auto` tries: `quick`, `standard` or `thorough`."""
    patterns: Annotated[bool, Added(True)] = True
    """Whether `auto` looks for patterns to match, as `correspondence` does."""
    int8: Annotated[bool, Added(True)] = True
    """Whether a CPU may run frozen backbones in eight bits, where the images show that it can."""
    patches: Annotated[PositiveInt | None, Added(None)] = None
    """Instead of `image_size`: the cells of each backbone's grid, at the images' own
    aspect ratio. A convolutional network's cell counts as 8 pixels square."""

    @model_validator(mode="before")
    @classmethod
    def _several_backbones(cls, values: Any) -> Any:
        """`backbone: [a, b]` is `backbone: a` with b among `fit.joined`."""
        names = values.get("backbone") if isinstance(values, dict) else None
        if not (isinstance(names, list) and names):
            return values
        if not isinstance(fit := values.get("fit"), dict):
            return values
        if isinstance(joined := fit.get("joined", []), list):
            named = [entry.get("name") if isinstance(entry, dict) else entry for entry in joined]
            joined = [*(name for name in names[1:] if name not in named), *joined]
        return values | {"backbone": names[0], "fit": fit | {"joined": joined}}

    def views(self) -> list[Joined]:
        """Each backbone, the run's own first."""
        fit, usual = self.fit, "none" if self.weights.source == "none" else "imagenet"
        own = {"weights": self.weights, "image_size": self.image_size, "stages": fit.stages}
        return [Joined.model_validate({"name": self.backbone} | own)] + [
            view.model_copy(update={"weights": view.weights or WeightSettings(source=usual)})
            for view in fit.joined
        ]

    def starting_weights(self) -> dict[str, WeightSettings]:
        return {v.name: v.weights for v in self.views() if v.weights and v.weights.source != "none"}

    def with_conventions(self, conventions: Mapping[str, Json]) -> Self:
        run = super().with_conventions(conventions)
        joined = [
            given.model_copy(update={"weights": view.weights.completed(conventions[view.name])})
            if view.weights and conventions.get(view.name)
            else given
            for given, view in zip(self.fit.joined, self.views()[1:], strict=True)
        ]
        return run.model_copy(update={"fit": self.fit.model_copy(update={"joined": joined})})

    def gradient_run(self) -> TrainedRun | None:
        return None if self.effort or self.steps == 0 else TrainedRun.like(self)

    def direct_runner(self) -> str | None:
        written = all(get_backbone(view.name).graph for view in self.views())
        plain = written and self.fit.keeps == 0
        return "pairsight.tasks.reid.models.fitted.runner:FittedRunner" if plain else None

    def direct_scopes(self) -> list[tuple[str, str]]:
        joined = [(view.name, f"joined/{view.name}/") for view in self.fit.joined]
        return [(self.backbone, "backbone/"), *joined]

    def encodes_first(self) -> bool:
        return not self.gradient_run() and bool(FittedRun.direct_runner(self))

    def useful_gpus(self) -> int:
        """A fit encodes on one device, and the quick search trains only briefly."""
        trains = self.gradient_run() or self.effort in ("standard", "thorough")
        return self.gpus if trains else min(1, self.gpus)

    def corrected_as(self) -> str:
        return "" if self.gradient_run() else "fitted"

    def framing(self) -> tuple[tuple[int, int], float]:
        sizes = [self.image_size, *filter(None, (view.image_size for view in self.fit.joined))]
        return self.fit.input_size or max(sizes, key=math.prod), 1.0

    def check(self) -> None:
        super().check()
        if self.nodes > 1 and not self.gradient_run():
            raise UserError("The search and the fit run on one node. Remove `nodes`.")
        trains = self.effort or self.gradient_run()
        if self.fit.keeps != 0 and not (trains and self.matcher.name == "metric"):
            raise UserError(
                "`fit.keeps` is the share of an embedding that `steps` or `epochs` train with the "
                "metric matcher. This run has none: set `fit: {keeps: 0}`."
            )
        names = [view.name for view in self.views()]
        for view in self.views():
            if names.count(view.name) > 1:
                raise UserError(f"The backbone {view.name} is named twice. Name it once.")
            backbone = get_backbone(view.name)
            least = (backbone.patch * backbone.min_size,) * 2
            for stage in view.stages or [backbone.default_endpoint]:
                backbone.check(stage, view.image_size or least)


def usual_stages(backbone: str, top: str) -> list[str]:
    """Up to `top`: the ends of the stages from stride 4 on, or some evenly spaced blocks."""
    known = get_backbone(backbone)
    names = list(known.endpoints)
    names = names[: names.index(top) + 1]
    if not known.pyramid:
        return names[:: -max(1, len(names) // TRANSFORMER_STAGES)][::-1]
    finer = [name for name in known.pyramid if 4 <= known.stride(name) < known.stride(top)]
    return [*finer, top]
