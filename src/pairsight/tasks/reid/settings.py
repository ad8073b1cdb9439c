"""The run keys of re-identification."""

from typing import Any, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from pairsight.backbones.catalog import get_backbone
from pairsight.data.settings import Settings
from pairsight.tasks.reid.matchers import MINING
from pairsight.training.settings import (
    Decay,
    EvaluationSettings,
    Named,
    Rate,
    RunSettings,
    Share,
)


class MatcherSettings(Named):
    name: str
    """`concat`, `stacked`, `four_way`, `align`, `gated`, `embedding`, `metric` or `hybrid`."""
    heads: PositiveInt = 8
    """Attention heads."""
    layers: PositiveInt = 4
    """Of `stacked`."""
    projection: Literal["dense", "point", "local"] = "point"
    """How `stacked` makes queries, keys and values."""
    output_projection: bool = False
    """Whether `stacked` follows each attention with a dense layer."""
    readout: Literal["match", "wide", "mean"] = "match"
    """The last block of `concat`, `stacked` and `four_way`. Only `stacked` has `mean`."""
    tied: bool = False
    """Whether `align` uses one projection for queries and keys."""
    shared: bool = False
    """Whether `align` uses the same weights for self- and cross-attention."""
    residual: bool = False
    """Whether `align` uses residual stems and attention."""
    positions: bool = True
    """Whether attention sees where each cell lies."""
    dilation: PositiveInt = 1
    """Of the 3x3 layers in the stem of `align`."""
    gate: Literal["own", "joint", "guided"] = "own"
    """What a gate of `gated` looks at."""
    branches: PositiveInt = 1
    """Of `gated`."""
    merge: Literal["chain", "concat"] = "concat"
    """How `gated` joins its branches."""
    gate_penalty: Rate = 0
    """Multiplies the sum of a pair's gate values in the loss."""
    margin: Rate | None = None
    """Of the contrastive loss (1) or the triplet loss (0.3)."""
    identity_weight: Rate = 1
    """Of the identity loss in `metric` and `hybrid`."""
    label_smoothing: Decay = 0.1
    """Of the identity loss."""
    options: dict[str, Any] = {}
    """Free for a matcher of your own."""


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


class ReidRun(RunSettings):
    preset_dependents = RunSettings.preset_dependents | {
        "width": ("attention_width",),
    }

    matcher: MatcherSettings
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
    augment: AugmentSettings = AugmentSettings()
    evaluation: ReidEvaluation = ReidEvaluation()

    def final_stride(self) -> int:
        fine = self.matcher.name in MINING and get_backbone(self.backbone).has_last_stride
        return self.last_stride or (1 if fine else 2)

    def mining_run(self) -> str | None:
        return self.hard_negatives.run if self.hard_negatives else None

    def evaluation_runs(self) -> list[str]:
        return [self.evaluation.shortlist_run] if self.evaluation.shortlist_run else []
