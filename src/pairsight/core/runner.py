"""All that evaluation and inference know of a network: named functions from arrays to arrays."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

Arrays = dict[str, np.ndarray]


class Runner(Protocol):
    @property
    def traits(self) -> frozenset[str]:
        """What the network tells its task about itself."""

    def inputs(self, function: str) -> Mapping[str, list[str]]:
        """For each argument of an exported function that takes named arrays, the names it reads."""

    def run(self, function: str, *inputs: np.ndarray | Arrays, size: int = 0) -> Arrays:
        """One row of each output for each row of the inputs.

        `size` is the caller's usual number of rows, to which a runner may pad a smaller batch.
        """


class Encoding(NamedTuple):
    """The slow part of a function of images, whose outputs the feature cache keeps."""

    keys: Sequence[object]
    """Its own, and then those of other encodings that give all that it gives."""
    run: Callable[[np.ndarray], Arrays]
    prefix: str = ""
    """For the names of its outputs."""


Steps = tuple[list[Encoding], Callable[[Arrays], Arrays]]
"""Encodings, and the quick way from their outputs to those of a function."""


class DirectRunner(ABC):
    """Runs frozen backbones and then NumPy, so it needs neither TensorFlow nor a conversion."""

    traits: frozenset[str] = frozenset()

    def __init__(self, weights: Arrays, threads: int, tensorflow: bool) -> None:
        """With `tensorflow`, that runs the backbones, on a GPU if it has one."""
        self.weights, self.threads, self.tensorflow = weights, threads, tensorflow
        self.int8: frozenset[str] = frozenset()
        """The backbones that a CPU runs in eight bits."""

    @abstractmethod
    def steps(self, function: str) -> Steps:
        """Of a function of images."""

    def inputs(self, function: str) -> Mapping[str, list[str]]:
        return {}

    def get_weights(self) -> Arrays:
        return dict(self.weights)

    def assign(self, weights: Arrays) -> None:
        self.weights |= {
            name: np.asarray(own, np.float32, order="C") for name, own in weights.items()
        }

    def run(self, function: str, *inputs: np.ndarray | Arrays, size: int = 0) -> Arrays:
        (images,), (encodings, finish) = map(np.asarray, inputs), self.steps(function)
        return finish({e.prefix + n: own for e in encodings for n, own in e.run(images).items()})
