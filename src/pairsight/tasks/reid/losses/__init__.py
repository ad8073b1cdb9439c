"""The loss registry. Importing it does not import TensorFlow."""

from pairsight.plugins import Registry
from pairsight.settings import Decay, Rate, Settings

BUILT_IN = {
    "pair": f"{__name__}.standard:Pair",
    "triplet": f"{__name__}.standard:Triplet",
    "identity": f"{__name__}.standard:Identity",
    "match": f"{__name__}.standard:Match",
}
LOSSES = Registry[type]("loss", BUILT_IN)


class LossSettings(Settings):
    margin: Rate | None = None
    """Of the contrastive loss (1) or the triplet loss (0.3)."""
    identity_weight: Rate = 1
    """Of the identity loss."""
    label_smoothing: Decay = 0.1
    """Of the identity loss."""


def register_loss(name: str, loss: type | str) -> None:
    """Add a subclass of `losses.base.Loss`, given as itself or as `module:Class`."""
    LOSSES.register(name, loss)
