"""The network that a task hands to the engine."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

import keras
import tensorflow as tf

from pairsight.core.replicas import Tensor
from pairsight.files import Json

Signature: TypeAlias = "dict[str, tf.TensorSpec | dict[str, tf.TensorSpec]]"
"""A method's arguments, each a tensor or named tensors."""


@dataclass
class Objective:
    """Scalars, each this replica's share of a global value (see `replicas.mean_share`)."""

    losses: dict[str, Tensor]
    """Their sum is minimised. The engine adds weight decay."""
    statistics: dict[str, Tensor] = field(default_factory=dict)
    """Only logged."""


class Network(keras.layers.Layer):
    """Takes uint8 images. Give every layer an explicit name: stored weights are keyed by them."""

    def pretrained_parts(self) -> list[keras.Model]:
        """The backbones, each of which receives the pretrained weights."""
        raise NotImplementedError

    def separate_parts(self) -> dict[str, keras.Model]:
        """By name, the backbones of a network that takes other weights for each, and no more."""
        return {}

    def label_scopes(self) -> tuple[str, ...]:
        """The layers whose shape follows the labels. An earlier model's need not fit."""
        return ()

    def objective(self, batch: Mapping[str, Tensor]) -> Objective:
        """The training loss of one replica's part of a batch."""
        raise NotImplementedError

    def signatures(self) -> dict[str, Signature]:
        """The methods to export. Each takes its inputs by name and returns a dict of tensors."""
        raise NotImplementedError

    def traits(self) -> frozenset[str]:
        """What the task's evaluation and inference need to know of this network."""
        return frozenset()

    def adopt(self, calibration: Json) -> None:
        """Take up any value of `Task.calibrate` that belongs among the weights."""

    def image_signature(self, size: tuple[int, int]) -> Signature:
        return {"images": tf.TensorSpec((None, *size, 3), tf.uint8)}

    def decays(self, name: str) -> bool:
        """Whether weight decay applies to the variable with this name."""
        return name.endswith("kernel")
