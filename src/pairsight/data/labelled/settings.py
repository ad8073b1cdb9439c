"""The dataset keys of tasks with classes."""

from pydantic import Field

from pairsight.data.settings import DatasetSettings, PathText


class LabelledDataset(DatasetSettings):
    class_names: PathText | None = None
    """A file that names the class indices: one name on each line, or `name,index`."""
    label_offset: int = Field(0, ge=0)
    """The class index that the first line of `class_names` stands for."""
