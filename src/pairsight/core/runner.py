"""All that evaluation and inference know of a network: named functions from arrays to arrays."""

from collections.abc import Mapping
from typing import Protocol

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
