"""The keys of tasks with classes."""

from pydantic import Field

from pairsight.core.settings import RunSettings
from pairsight.data.settings import DatasetSettings
from pairsight.settings import Decay, PathText, Settings


class LabelledDataset(DatasetSettings):
    class_names: PathText | None = None
    """A file that names the class indices: one name on each line, or `name,index`."""
    label_offset: int = Field(0, ge=0)
    """The class index that the first line of `class_names` stands for."""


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

    def framing(self) -> tuple[tuple[int, int], float]:
        return self.image_size, self.central_fraction
