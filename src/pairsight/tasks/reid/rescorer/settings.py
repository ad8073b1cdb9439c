"""The run that a rescorer builds on."""

from pydantic import Field

from pairsight.settings import ImageSize, Named

TAKEN_FROM_BASE = (
    *("backbone", "endpoint", "weights", "image_size", "last_stride", "fit", "patches"),
    *("grow", "lookalikes", "hard_negatives", "freeze", "freeze_batch_norm", "sampler"),
)
"""Run keys that would have no effect."""


class BaseSettings(Named):
    """A plain string stands for `run`."""

    name_key = "run"

    run: str
    """The finished run whose frozen features the matcher learns from, and whose score it joins."""
    stages: list[str] | None = Field(None, min_length=1)
    """The endpoints of its backbone that the matcher reads. By default the two stages below the
    top of a trained one, and otherwise the last two."""
    grid: ImageSize | None = None
    """Rows and columns that they are averaged to. By default the coarsest stage's, halved until
    there are at most 64 cells."""
