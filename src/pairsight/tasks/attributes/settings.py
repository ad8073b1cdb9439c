"""The keys and the preset of attribute classification."""

from typing import Any, Literal

from pydantic import Field, PositiveInt, field_validator, model_validator

from pairsight.backbones.catalog import get_backbone
from pairsight.core.settings import TaskSpec
from pairsight.errors import UserError
from pairsight.settings import ImageSize, PathText, Rate
from pairsight.tasks.labelled.settings import LabelledDataset, LabelledRun


class AttributesDataset(LabelledDataset):
    attribute_names: PathText | None = None
    """A file that names the attribute indices: one name on each line, or `name,index`."""
    attribute_columns: list[str] | None = None
    """A table's yes-or-no columns. By default, all that hold such values."""
    categorical_columns: list[str] = []
    """A table's columns in which each value is an attribute, such as `colour=red`."""
    yes_value: str | None = None
    """What a table writes for yes, if that is unusual, such as `2` or `x`."""
    use_identifiers: bool = True
    """Whether rows with one identifier stay in one split, and are resampled together."""

    @field_validator("yes_value", mode="before")
    @classmethod
    def _as_text(cls, value: Any) -> Any:
        return str(value).lower() if isinstance(value, bool) else value


class AttributesRun(LabelledRun):
    backbone_scope = "branch*"
    transformers: PositiveInt = 2
    """The number of windows. Each has a backbone of its own."""
    crop_size: ImageSize | None = None
    """The height and width to which a window is sampled. By default half of `image_size`."""
    windows: Literal["learned", "shifted", "fixed"] = "learned"
    """What the localiser chooses: size and place, only the place, or nothing (there is none)."""
    window_scale: float = Field(0.5, gt=0, le=1)
    """The share of each side that a window covers at the start."""
    localiser_width: PositiveInt = 128
    """The channels of the localiser's own layers."""
    attribute_weight: Rate = 1
    """Of the attribute loss, which is a mean over all attributes."""

    @model_validator(mode="before")
    @classmethod
    def _no_rate_without_localiser(cls, values: Any) -> Any:
        """The preset slows the localiser down, and a scope that does not exist is an error."""
        rates = values.get("learning_rate_multipliers") if isinstance(values, dict) else None
        if isinstance(rates, dict) and values.get("windows") == "fixed":
            rest = {scope: rate for scope, rate in rates.items() if scope != "localiser"}
            return values | {"learning_rate_multipliers": rest}
        return values

    def check(self) -> None:
        super().check()
        try:
            get_backbone(self.backbone).check(self.top_endpoint(), self.branch_size())
        except UserError as error:
            raise UserError(str(error).replace("image_size", "crop_size")) from None

    def branch_size(self) -> tuple[int, int]:
        height, width = self.image_size
        return self.crop_size or (-(-height // 2), -(-width // 2))


PRESETS: dict[str, dict[str, Any]] = {
    "spatial_transformer": {
        "backbone": "inception_v2",
        "endpoint": "Mixed_5c",
        "image_size": [448, 448],
        "dropout": 0.3,
        "optimizer": {"name": "sgd"},
        "learning_rate": 0.01,
        "learning_rate_multipliers": {"localiser": 0.001},
        "schedule": {"name": "exponential", "factor": 0.94, "epochs": 2},
        "epochs": 120,
        "min_steps": 200,
    }
}


SPEC = TaskSpec(
    *(
        "attributes",
        "pairsight.tasks.attributes.task:Attributes",
        AttributesDataset,
        AttributesRun,
        PRESETS,
    ),
    generators={"badges": "pairsight.tasks.attributes.synthetic:draw_badges"},
)
