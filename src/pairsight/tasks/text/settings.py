"""The dataset and run keys of text detection."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt, model_validator

from pairsight.backbones.catalog import get_backbone
from pairsight.core.settings import EvaluationSettings, RunSettings, TaskSpec
from pairsight.data.settings import DatasetSettings
from pairsight.errors import UserError
from pairsight.settings import ImageSize, PathText, Rate, Share

FULL_SIZE, FULL_TEST_SIZE = (512, 512), (768, 1280)


def _ascending(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] > ends[1]:
        raise ValueError("give the lower end first")
    return ends


Portion = Annotated[float, Field(gt=0, le=1)]


class TextDataset(DatasetSettings):
    train_truth: PathText | None = None
    """The folder or zip of `train`'s ground truth, if that does not lie with the images."""
    val_truth: PathText | None = None
    """The same for `val`."""
    test_truth: PathText | None = None
    """The same for `test`."""

    @model_validator(mode="after")
    def _truth_needs_images(self) -> Self:
        for split in ("val", "test"):
            if self.truth(split) and not getattr(self, split):
                raise ValueError(f"`{split}_truth` needs `{split}`, which names the images")
        return self

    def truth(self, split: str) -> str | None:
        return {"train": self.train_truth, "val": self.val_truth, "test": self.test_truth}[split]

    def image_sources(self) -> dict[str, str]:
        return super().sources()

    def sources(self) -> dict[str, str]:
        images = self.image_sources()
        return images | {f"{split}_truth": path for split in images if (path := self.truth(split))}


class TextEvaluation(EvaluationSettings):
    batch_size: PositiveInt = 4
    """Images per forward pass."""
    image_size: ImageSize | None = None
    """Height and width outside training: 768x1280 after 512x512, and else the run's own."""
    pixel_threshold: Share = 0.8
    """The lowest probability of a text pixel."""
    link_threshold: Share = 0.8
    """The lowest probability of a link that joins two text pixels."""
    min_side: Rate = 10
    """Drop boxes with a shorter side, in pixels of the original image."""
    min_area: Rate = 300
    """Drop boxes with a smaller area, in pixels of the original image."""


class TextRun(RunSettings):
    preset_dependents: ClassVar[dict[str, tuple[str, ...]]] = RunSettings.preset_dependents | {
        "backbone": ("endpoint", "context_width", "weights")
    }

    stride: Literal[2, 4, 8] = 4
    """Image pixels per cell of the output maps."""
    context_width: int = Field(0, ge=0)
    """Channels of `fc6` and `fc7`, the dilated layers above the backbone; 0 for none."""
    rotate: Share = 0.5
    """How often an image is turned by a random multiple of 90 degrees, 0 included."""
    crop_area: Annotated[tuple[Portion, Portion], AfterValidator(_ascending)] = (0.1, 1)
    """The share of the image that a training crop covers. `[1, 1]` turns cropping off."""
    crop_aspect: Annotated[tuple[PositiveFloat, PositiveFloat], AfterValidator(_ascending)] = (
        0.5,
        2,
    )
    """A crop's width over its height."""
    colour: bool = True
    """Distort brightness, contrast, saturation and hue."""
    min_word_side: Rate = 10
    """A word with a shorter side, once cropped and resized, adds no loss."""
    train_on_ignored: bool = False
    """Train on `###` words, and on small and cut ones, as text."""
    negative_ratio: PositiveFloat = 3
    """Hard background pixels per text pixel."""
    pixel_weight: Rate = 2
    """The factor of the pixel loss."""
    link_weight: Rate = 1
    """The factor of the link loss."""
    evaluation: TextEvaluation = TextEvaluation()

    def check(self) -> None:
        backbone, top = get_backbone(self.backbone), self.top_endpoint()
        if not backbone.any_size:
            raise UserError(
                f"{backbone.name} takes images of one size, but a text detector trains on crops "
                "and runs on whole images. Choose another backbone."
            )
        for size in (self.image_size, self.test_size()):
            backbone.check(top, size)
        if backbone.stride(self.taps()[0]) != self.stride:
            raise UserError(
                f"{backbone.name} has no map of stride {self.stride} up to {top}. "
                "Change `stride`, or choose a later `endpoint`."
            )

    def framing(self) -> tuple[tuple[int, int], float]:
        return self.test_size(), 1.0

    def finest_view(self) -> tuple[float, float]:
        zoom = self.crop_area[0] ** -0.5
        height, width = map(max, self.test_size(), (side * zoom for side in self.image_size))
        return height, width

    def test_size(self) -> tuple[int, int]:
        usual = FULL_TEST_SIZE if self.image_size == FULL_SIZE else self.image_size
        return self.evaluation.image_size or usual

    def grid(self, size: tuple[int, int]) -> tuple[int, int]:
        """The height and width of the output maps for images of this size."""
        return -(-size[0] // self.stride), -(-size[1] // self.stride)

    def taps(self) -> list[str]:
        """The backbone's endpoints that feed the heads, finest first."""
        backbone, top = get_backbone(self.backbone), self.top_endpoint()
        strides = range(self.stride, backbone.stride(top))
        return [*(name for name in backbone.pyramid if backbone.stride(name) in strides), top]

    def training_key(self) -> dict[str, Any]:
        key = super().training_key()
        if self.patience or self.final_weights == "best":
            # Validation then picks the weights, and it decodes with these settings.
            unused = set(EvaluationSettings.model_fields)
            key["decoding"] = self.evaluation.keyed(exclude=unused)
        return key


# PixelLink as its authors released it (Deng et al., 2018), for the original script's length.
_PIXELLINK = {
    "backbone": "vgg16",
    "endpoint": "conv5_3",
    "context_width": 1024,
    "weights": "none",
    "image_size": [512, 512],
    "steps": 60_000,
    "optimizer": "momentum",
    "learning_rate": 0.01,
    "schedule": {"name": "fixed", "warmup_steps": 100},
    "weight_decay": 1e-4,
    "average_decay": 0.9999,
}

PRESETS: dict[str, dict[str, Any]] = {
    "pixellink_4s": _PIXELLINK | {"stride": 4},
    "pixellink_2s": _PIXELLINK | {"stride": 2},
}


SPEC = TaskSpec(
    *("text", "pairsight.tasks.text.task:Text", TextDataset, TextRun, PRESETS),
    generators={"scenes": "pairsight.tasks.text.synthetic:draw_scenes"},
)
