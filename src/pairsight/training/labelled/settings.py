"""The run keys of tasks with classes."""

from pydantic import Field

from pairsight.data.settings import Settings
from pairsight.training.settings import Decay, RunSettings


class LabelledAugment(Settings):
    crop: bool = False
    """Put the `central_fraction` window at a random place."""
    flip: bool = True
    """Mirror half of the images."""
    colour: bool = False
    """Vary brightness, contrast, saturation and hue."""


class LabelledRun(RunSettings):
    central_fraction: float = Field(0.875, gt=0, le=1)
    """The share of each side that is kept before resizing."""
    augment: LabelledAugment = LabelledAugment()
    dropout: Decay = 0
    """The share of the pooled features that is dropped."""
    label_smoothing: Decay = 0
    """The share of each target that is spread evenly."""
