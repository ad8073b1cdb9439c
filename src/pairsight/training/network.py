"""The network that a task hands to the engine."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import keras

from pairsight.training.replicas import Tensor


@dataclass
class Objective:
    """Scalars, each this replica's share of a global value (see `replicas.mean_share`)."""

    losses: dict[str, Tensor]
    """Their sum is minimised. The engine adds weight decay."""
    statistics: dict[str, Tensor] = field(default_factory=dict)
    """Only logged."""


class Network(keras.layers.Layer):
    """Takes uint8 images. Give every layer an explicit name: stored weights are keyed by them."""

    def pretrained_parts(self) -> list[Any]:
        """The backbones, each of which receives the pretrained weights."""
        raise NotImplementedError

    def objective(self, batch: Mapping[str, Tensor]) -> Objective:
        """The training loss of one replica's part of a batch."""
        raise NotImplementedError

    def signatures(self) -> dict[str, dict[str, Any]]:
        """The methods to export, each with its inputs' `tf.TensorSpec`s by name.

        Each method takes those inputs as keyword arguments and returns a dict of tensors.
        """
        raise NotImplementedError

    def decays(self, name: str) -> bool:
        """Whether weight decay applies to the variable with this name."""
        return name.endswith("kernel")
