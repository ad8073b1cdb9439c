"""The loss registry. Importing it does not import TensorFlow."""

from typing import Annotated

from pydantic import PositiveFloat, PositiveInt

from pairsight.plugins import Registry
from pairsight.settings import Added, Decay, Rate, Settings

BUILT_IN = {
    "pair": f"{__name__}.standard:Pair",
    "triplet": f"{__name__}.standard:Triplet",
    "identity": f"{__name__}.standard:Identity",
    "match": f"{__name__}.standard:Match",
    "cosine_margin": f"{__name__}.angular:CosineMargin",
    "circle": f"{__name__}.angular:Circle",
    "multi_similarity": f"{__name__}.angular:MultiSimilarity",
}
ON_EMBEDDINGS = {"triplet", "identity", "cosine_margin", "circle", "multi_similarity"}
"""Those that never see a matcher's score."""
LOSSES = Registry[type]("loss", BUILT_IN)


class LossSettings(Settings):
    margin: Rate | None = None
    """Of the contrastive loss (1) or the triplet loss (0.3)."""
    identity_weight: Rate = 1
    """Of the identity loss."""
    label_smoothing: Decay = 0.1
    """Of the identity and cosine-margin losses."""
    hardest_positives: Annotated[PositiveInt, Added(2)] = 2
    """Of each image in a batch, for the match loss."""
    hardest_negatives: Annotated[PositiveInt, Added(6)] = 6
    """The same."""
    cosine_margin: Annotated[Decay, Added(0.1)] = 0.1
    """What the cosine-margin loss takes off the cosine to an image's own identity."""
    cosine_scale: Annotated[PositiveFloat, Added(16)] = 16
    """What it multiplies cosines by."""
    circle_margin: Annotated[Decay, Added(0.25)] = 0.25
    """Of the circle loss."""
    circle_scale: Annotated[PositiveFloat, Added(32)] = 32
    """Of the circle loss."""


def register_loss(name: str, loss: type | str) -> None:
    """Add a subclass of `losses.base.Loss`, given as itself or as `module:Class`."""
    LOSSES.register(name, loss)
