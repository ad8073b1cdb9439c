"""The run keys that every kind of re-identification model has."""

from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator

from pairsight.backbones.catalog import get_backbone
from pairsight.core.settings import (
    EvaluationSettings,
    RunSettings,
)
from pairsight.errors import UserError
from pairsight.settings import Added, Decay, Named, Rate, Settings, Share
from pairsight.tasks.reid.losses import LOSSES, ON_EMBEDDINGS
from pairsight.tasks.reid.matchers import MATCHERS, design_of
from pairsight.tasks.reid.matchers.settings import MatcherSettings, OwnSettings

Protocol = Literal["single_query", "single_shot", "cuhk01", "cuhk03", "viper"]
Scale = Annotated[float, Field(gt=0, le=2)]


class AugmentSettings(Settings):
    crop: bool = False
    """Keep 70% to 100% of the area, at about the network's aspect ratio."""
    flip: bool | None = None
    """Mirror half of the images. By default only if an individual matches its mirror image as well
    as itself, and no list gives left and right sides."""
    shift: float = Field(0, ge=0, le=0.5)
    """Move by up to this share of the height."""
    erase: Share = 0
    """The chance of greying out a rectangle."""
    rotate: float = Field(0, ge=0, le=180)
    """Rotate by up to this many degrees."""

    def flips(self) -> bool:
        """`Task.adapt` turns it off where it would harm."""
        return self.flip is not False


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
    }
    mining_sections: ClassVar[tuple[str, ...]] = ("hard_negatives", "lookalikes")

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
    grow: Annotated[list[Scale] | None, Added(None)] = Field(None, min_length=1, max_length=20)
    """Factors on the sides of `image_size`, each for an equal part of the run: `[0.5, 0.75, 1]`."""
    augment: AugmentSettings = AugmentSettings()
    evaluation: ReidEvaluation = ReidEvaluation()

    @field_validator("backbone", mode="before")
    @classmethod
    def _one_backbone(cls, names: Any) -> Any:
        if isinstance(names, list) and len(names) > 1:
            raise ValueError("several backbones need `model: fitted` or `model: auto`")
        return names[0] if isinstance(names, list) and names else names

    def grown_sizes(self) -> list[tuple[int, int]]:
        """For each equal part of the run. A scaled side is a multiple of 8."""
        height, width = self.image_size
        return [
            (height, width) if k == 1 else (8 * round(height * k / 8), 8 * round(width * k / 8))
            for k in self.grow or [1]
        ]

    def held(self) -> list[str]:
        return ["flip"] if self.augment.flip else []

    def training_key(self) -> dict[str, Any]:
        key = super().training_key()
        key["augment"]["flip"] = self.augment.flips()
        return key

    def grows(self) -> bool:
        return set(self.grow or [1]) != {1}

    def check(self) -> None:
        get_backbone(self.backbone).check(self.top_endpoint(), self.image_size, self.final_stride())
        if self.grows():
            self._check_growth()
        if self.lookalikes:
            self._check_drawn_negatives("lookalikes")
        self._check_losses()

    def _check_growth(self) -> None:
        backbone = get_backbone(self.backbone)
        if not (backbone.any_size and self.matcher.name in ("metric", "embedding")):
            raise UserError(
                f"`grow` needs a network that takes any size, and {self.backbone} with the "
                f"{self.matcher.name} matcher takes one. Remove it, or set `grow: [1]`."
            )
        for size in self.grown_sizes():
            try:
                backbone.check(self.top_endpoint(), size, self.final_stride())
            except UserError as error:
                raise UserError(f"`grow` starts too small. {error}") from None

    def _check_drawn_negatives(self, key: str) -> None:
        """For batches of the identities that another run confuses."""
        if self.hard_negatives or self.sampler == "listed" or self.unlisted_pairs == "ignore":
            raise UserError(
                f"`{key}` draws its own negatives into `identities` batches. Remove "
                "`hard_negatives`, `sampler: listed` and `unlisted_pairs: ignore`."
            )

    def _check_losses(self) -> None:
        matcher = self.matcher
        MATCHERS.check(matcher.name)
        own = matcher.own(design_of(matcher.name).settings)
        own.check(self.width, self.attention_width)
        for loss in self.losses or ():
            LOSSES.check(loss)
        used = {name for name, weight in (self.losses or {}).items() if weight}
        if not matcher.identity_weight or self.unlisted_pairs == "ignore":
            used.discard("identity")
        if self.unlisted_pairs == "ignore":
            used.discard("cosine_margin")
        # The matchers with keys of their own have layers that only a loss on scores can train.
        idle = (type(own) is not OwnSettings or matcher.name == "cells") and used <= ON_EMBEDDINGS
        if self.losses and (idle or not used):
            raise UserError(
                f"`losses` would leave the {matcher.name} matcher untrained. Add `pair`."
            )
        if self.needs_identities() and (self.sampler == "listed" or self.hard_negatives):
            raise UserError(
                f"With these losses, the {matcher.name} matcher mines its own pairs in "
                "`identities` batches. Remove `sampler: listed` and `hard_negatives`."
            )
        if self.hard_negatives and self.sampler == "identities":
            raise UserError("`hard_negatives` makes a pair list. Remove `sampler: identities`.")
        if self.hard_negatives and self.unlisted_pairs == "ignore":
            raise UserError(
                "`hard_negatives` trains on unlisted pairs, which `unlisted_pairs: ignore` "
                "forbids. Remove one of them."
            )

    def subtracts(self) -> bool:
        return bool(self.matcher.subtracts)

    def final_stride(self) -> int:
        fine = design_of(self.matcher.name).fine and get_backbone(self.backbone).has_last_stride
        return self.last_stride or (1 if fine else 2)

    def loss_weights(self, usual: Iterable[str]) -> dict[str, float]:
        """`usual` are the matcher's own losses."""
        return self.losses or dict.fromkeys(usual, 1.0)

    def needs_identities(self) -> bool:
        """Whether a loss chooses its own pairs in a batch, or reads its identities."""
        return set(self.loss_weights(design_of(self.matcher.name).losses)) != {"pair"}

    def evaluation_runs(self) -> list[str]:
        return [self.evaluation.shortlist_run] if self.evaluation.shortlist_run else []
