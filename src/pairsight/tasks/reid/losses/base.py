"""What a loss is: a function of what a model makes of a batch."""

from collections.abc import Mapping

import keras

from pairsight.core.network import Objective
from pairsight.core.replicas import Tensor
from pairsight.tasks.reid.matchers.base import Outputs
from pairsight.tasks.reid.settings import ReidRun


class Loss(keras.layers.Layer):
    """A loss with weights makes them in `build`, which is given the shape of the vectors."""

    layer_name: str | None = None
    """The scope of its weights under `matcher/`. By default the name that it is registered with."""

    def __init__(self, settings: ReidRun, identities: int, name: str, factor: float) -> None:
        super().__init__(name=self.layer_name or name, dtype="float32")
        self.settings, self.options, self.identities = settings, settings.matcher, identities
        self.factor = factor

    def gathers(self, outputs: Outputs) -> list[Tensor]:
        """Tensors that `objective` will `gather`. Those named here travel in one collective."""
        return []

    def objective(self, outputs: Outputs, batch: Mapping[str, Tensor]) -> Objective:
        """`batch` has the pairs' `labels` and `weights`. An `identities` batch also has the images'
        `identities`, and masks of (own images, global images): `positives` and `negatives`."""
        raise NotImplementedError
