"""Pieces that the architectures share."""

from collections.abc import Iterator
from typing import Any

from keras import KerasTensor, layers

from pairsight.backbones.convolution import Convolution

Endpoints = Iterator[tuple[str, KerasTensor]]


def convolve(
    x: KerasTensor, name: str, width: int, kernel: int | tuple[int, int], **options: Any
) -> KerasTensor:
    """By default padded and without a bias, as before a batch norm."""
    defaults = {"padding": "same", "use_bias": False, "kernel_initializer": "he_uniform"}
    return Convolution(width, kernel, name=name, **(defaults | options))(x)


def relu(x: KerasTensor, scope: str) -> KerasTensor:
    return layers.Activation("relu", name=f"{scope}.relu")(x)
