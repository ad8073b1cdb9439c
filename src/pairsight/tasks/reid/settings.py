"""The run keys of re-identification."""

import math
from collections.abc import Collection, Iterable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from pairsight.backbones.catalog import get_backbone
from pairsight.backbones.settings import WeightSettings
from pairsight.core.settings import (
    EvaluationSettings,
    OptimizerSettings,
    Outline,
    RunSettings,
    ScheduleSettings,
)
from pairsight.files import Json
from pairsight.settings import Added, Decay, Named, Rate, Settings, Share
from pairsight.tasks.reid import checks
from pairsight.tasks.reid.data.settings import ReidDataset
from pairsight.tasks.reid.fit.settings import FitSettings, Joined
from pairsight.tasks.reid.matchers import design_of
from pairsight.tasks.reid.matchers.settings import MatcherSettings
from pairsight.tasks.reid.presets import ORIGINAL_RATE, PRESETS
from pairsight.tasks.reid.rescorer.settings import BaseSettings

Protocol = Literal["single_query", "single_shot", "cuhk01", "cuhk03", "viper"]
Adaptable = Literal[
    "freeze", "sampler", "subtracts", "dropout", "optimizer", "learning_rate", "schedule"
]
Scale = Annotated[float, Field(gt=0, le=2)]


class AugmentSettings(Settings):
    crop: bool = False
    """Keep 70% to 100% of the area, at about the network's aspect ratio."""
    flip: bool = True
    """Mirror half of the images. Turn it off for writing."""
    shift: float = Field(0, ge=0, le=0.5)
    """Move by up to this share of the height."""
    erase: Share = 0
    """The chance of greying out a rectangle."""
    rotate: float = Field(0, ge=0, le=180)
    """Rotate by up to this many degrees."""


class HardNegativeSettings(Settings):
    run: str
    """The trained run that scores the candidates."""
    candidates: PositiveInt = 400
    """Random negatives scored for each image."""
    hardest: PositiveInt | None = None
    """Kept for each image. By default twice its positives."""
    random: int | None = Field(None, ge=0)
    """Others kept for each image. By default half its positives."""


class LookalikeSettings(Named):
    """A plain string stands for `run`."""

    name_key = "run"

    run: str
    """The finished run whose embedding says who resembles whom."""


class ReidEvaluation(EvaluationSettings):
    batch_size: PositiveInt = 128
    """Images or pairs per forward pass."""
    shortlist: NonNegativeInt | Literal["all"] = 100
    """How many of a query's nearest embeddings the matcher rescores; 0 for none, or `all`."""
    shortlist_run: str | None = None
    """Another run whose embedding makes the shortlist."""
    rerank: bool = False
    """Apply k-reciprocal re-ranking to the embeddings."""
    cameras: bool = True
    """Ignore gallery images that share the query's identity and camera."""
    ap_rule: Literal["step", "trapezoid"] = "step"
    """`step` averages the precision at each true match."""
    protocol: Annotated[Protocol | None, Added(None)] = None
    """`single_query`, or `single_shot` draws, for which `cuhk01`, `cuhk03` and `viper` stand too.
    By default `single_shot` for the CUHK03 layout alone."""
    draws: Annotated[PositiveInt, Added(10)] = 10
    """The galleries that `single_shot` draws."""
    queries: Annotated[PositiveInt | None, Added(None)] = None
    """The most test images to search for if there is no `query` list. By default 5,000, or 500 if
    a matcher rescores."""


class ReidRun(RunSettings):
    preset_dependents = RunSettings.preset_dependents | {
        "backbone": ("endpoint", "freeze", "grow"),
        "weights": ("freeze",),
        "width": ("attention_width",),
        "matcher": ("losses",),
        "image_size": ("patches",),
    }
    outside_training_key = RunSettings.outside_training_key | {"adapts"}
    mining_sections = ("base", "hard_negatives", "lookalikes")

    steps: NonNegativeInt | None = None
    """Instead of `epochs`. With `fit` it may be 0."""
    fit: Annotated[FitSettings | None, Added(None)] = None
    """End with a projection solved in closed form, which replaces the matcher."""
    effort: Annotated[Literal["quick", "standard", "thorough"] | None, Added(None)] = None
    """How much `auto` tries: `quick`, `standard` or `thorough`."""
    patches: Annotated[PositiveInt | None, Added(None)] = None
    """With `fit`, instead of `image_size`: the cells of each backbone's grid, at the images' own
    aspect ratio. A convolutional network's cell counts as 8 pixels square."""
    matcher: MatcherSettings
    losses: Annotated[dict[str, Rate] | None, Added(None), Field(min_length=1)] = None
    """Loss to weight, such as `{triplet: 1, identity: 0.5}`. By default the matcher's own."""
    width: PositiveInt = 256
    """The channels of the matcher's convolutions."""
    dense_width: PositiveInt | None = None
    """Of the matcher's dense layers. By default four times `width`, up to 1024."""
    attention_width: PositiveInt | None = None
    """The channels of all heads together in `stacked` and `four_way`. By default `width`."""
    dropout: Decay | None = None
    """The share dropped in the matcher's dense layers. By default 0.5, or 0.6 after a pool."""
    last_stride: Literal[1, 2] | None = None
    """1 keeps the resolution in a ResNet's last stage; the default for `metric` and `hybrid`."""
    sampler: Literal["listed", "identities"] | None = None
    """By default `listed` for a pair list and `identities` otherwise."""
    images_per_identity: int | None = Field(None, ge=2)
    """In an `identities` batch. By default 4, or 2 if most identities have no more."""
    pairs_per_image: PositiveInt = 4
    """An `identities` batch has this many pairs for each of its images."""
    positive_share: float = Field(0.25, gt=0, lt=1)
    """Of those pairs."""
    unlisted_pairs: Literal["negative", "ignore"] = "negative"
    """Whether two identities of a pair list differ even if no row says so."""
    positives_per_image: PositiveInt = 20
    """When `listed` must draw its pairs from an identity list."""
    hard_negatives: HardNegativeSettings | None = None
    """Train on negatives that another run finds hard."""
    lookalikes: Annotated[LookalikeSettings | None, Added(None)] = None
    """Fill each batch with the identities that another run mistakes one image for."""
    base: Annotated[BaseSettings | None, Added(None)] = None
    """For `model: rescorer`: the run that it builds on."""
    grow: Annotated[list[Scale] | None, Added(None)] = Field(None, min_length=1, max_length=20)
    """Factors on the sides of `image_size`, each for an equal part of the run: `[0.5, 0.75, 1]`."""
    adapts: Annotated[list[Adaptable] | None, Added(None)] = None
    """What an original preset may suit to the data and the machine: by default each of `freeze`,
    `sampler`, `subtracts`, `dropout`, `optimizer`, `learning_rate` and `schedule` left out."""
    augment: AugmentSettings = AugmentSettings()
    evaluation: ReidEvaluation = ReidEvaluation()

    @model_validator(mode="before")
    @classmethod
    def _several_backbones(cls, values: Any) -> Any:
        """`backbone: [a, b]` is `backbone: a` with b among `fit.joined`."""
        names = values.get("backbone") if isinstance(values, dict) else None
        if not (isinstance(names, list) and names):
            return values
        if len(names) == 1:
            return values | {"backbone": names[0]}
        if not isinstance(fit := values.get("fit"), dict):
            raise ValueError("several backbones need `model: fitted` or `model: auto`")
        if isinstance(joined := fit.get("joined", []), list):
            named = [entry.get("name") if isinstance(entry, dict) else entry for entry in joined]
            joined = [*(name for name in names[1:] if name not in named), *joined]
        return values | {"backbone": names[0], "fit": fit | {"joined": joined}}

    def views(self) -> list[Joined]:
        """Each backbone of a run with `fit`, its own first."""
        fit, usual = (
            self.fit or FitSettings(),
            "none" if self.weights.source == "none" else "imagenet",
        )
        own = {"weights": self.weights, "image_size": self.image_size, "stages": fit.stages}
        return [Joined.model_validate({"name": self.backbone} | own)] + [
            view.model_copy(update={"weights": view.weights or WeightSettings(source=usual)})
            for view in fit.joined
        ]

    def starting_weights(self) -> dict[str, WeightSettings]:
        return {v.name: v.weights for v in self.views() if v.weights and v.weights.source != "none"}

    def with_conventions(self, conventions: Mapping[str, Json]) -> Self:
        run = super().with_conventions(conventions)
        if not self.fit:
            return run
        joined = [
            given.model_copy(update={"weights": view.weights.completed(conventions[view.name])})
            if view.weights and conventions.get(view.name)
            else given
            for given, view in zip(self.fit.joined, self.views()[1:], strict=True)
        ]
        return run.model_copy(update={"fit": self.fit.model_copy(update={"joined": joined})})

    def gradient_run(self) -> Self | None:
        if self.fit and (self.effort or self.steps == 0):
            return None
        return self.model_copy(update={"fit": None, "patches": None}) if self.fit else self

    def framing(self) -> tuple[tuple[int, int], float]:
        if self.fit is None:
            return super().framing()
        sizes = [self.image_size, *filter(None, (view.image_size for view in self.fit.joined))]
        return self.fit.input_size or max(sizes, key=math.prod), 1.0

    def grown_sizes(self) -> list[tuple[int, int]]:
        """For each equal part of the run. A scaled side is a multiple of 8."""
        height, width = self.image_size
        return [
            (height, width) if k == 1 else (8 * round(height * k / 8), 8 * round(width * k / 8))
            for k in self.grow or [1]
        ]

    def grows(self) -> bool:
        return set(self.grow or [1]) != {1}

    def may_keep_maps(self) -> bool:
        """Whether frozen layers would see each image, or its mirror image, always the same."""
        steady = self.augment == AugmentSettings(flip=self.augment.flip) and not self.grows()
        return steady and bool(self.freeze) and not self.fit

    def leaving_open(self, given: Mapping[str, Any]) -> Self:
        if self.adapts is None:
            return self
        taken = {*given} | {"subtracts"} if self.matcher.subtracts is not None else {*given}
        if "learning_rate_multipliers" in given:
            taken.add("freeze")
        return self.model_copy(update={"adapts": [key for key in self.adapts if key not in taken]})

    def held(self) -> list[str]:
        if self.adapts is None:
            return []
        as_preset = {
            "freeze": not (self.freeze or self.learning_rate_multipliers),
            "sampler": self.sampler is None,
            "subtracts": self.matcher.subtracts is None,
            "dropout": self.dropout is None,
            "optimizer": self.optimizer == OptimizerSettings(),
            "learning_rate": self.learning_rate == ORIGINAL_RATE,
            "schedule": self.schedule == ScheduleSettings(),
        }
        return [key for key, usual in as_preset.items() if usual and key not in self.adapts]

    def check_given(self, keys: Collection[str]) -> None:
        checks.check_given(self, keys)

    def check(self) -> None:
        checks.check(self)

    def final_stride(self) -> int:
        fine = design_of(self.matcher.name).fine and get_backbone(self.backbone).has_last_stride
        return self.last_stride or (1 if fine else 2)

    def loss_weights(self, usual: Iterable[str]) -> dict[str, float]:
        """`usual` are the matcher's own losses."""
        return self.losses or dict.fromkeys(["match"] if self.base else usual, 1.0)

    def needs_identities(self) -> bool:
        """Whether a loss chooses its own pairs in a batch, or reads its identities."""
        return set(self.loss_weights(design_of(self.matcher.name).losses)) != {"pair"}

    def check_miner(self, miner: Self) -> None:
        checks.check_miner(self, miner)

    def builds_on_miner(self) -> bool:
        return self.base is not None

    def evaluation_runs(self) -> list[str]:
        return [self.evaluation.shortlist_run] if self.evaluation.shortlist_run else []


OUTLINE = Outline(
    *("reid", "pairsight.tasks.reid.task:Reid", ReidDataset, ReidRun, PRESETS),
    generators={"pedestrians": "pairsight.tasks.reid.synthetic.dataset:draw_pedestrians"},
)
