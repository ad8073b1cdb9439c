"""Batches as pure functions of the seed and their number, so the step is the data position."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

Batch = dict[str, np.ndarray]

# Separate random streams under one seed.
ORDER, PLAN, AUGMENT = range(3)


@dataclass(frozen=True)
class Part:
    """One replica's share of a global batch."""

    index: int = 0
    count: int = 1

    def of(self, size: int) -> np.ndarray:
        """This replica's positions among `size`, which the replica count divides."""
        share = size // self.count
        return np.arange(self.index * share, (self.index + 1) * share)


class Sampler(ABC):
    batch_size: int
    batches_per_epoch: float

    @abstractmethod
    def batch(self, number: int, part: Part) -> Batch:
        """One replica's arrays of global batch `number`. Shapes never vary; any thread may call.

        `images` holds uint8 pictures. The whole batch must not depend on the replica count.
        """


def slot_rng(seed: int, number: int, slot: int) -> np.random.Generator:
    """The augmentation stream of one image slot of the global batch."""
    return np.random.default_rng([seed, AUGMENT, number, slot])


@lru_cache(maxsize=4)
def _order(seed: int, epoch: int, count: int) -> np.ndarray:
    return np.random.default_rng([seed, ORDER, epoch]).permutation(count).astype(np.int32)


def shuffled_rows(seed: int, number: int, size: int, count: int) -> np.ndarray:
    """The rows of batch `number`. Each epoch visits each of `count` rows once, in a new order."""
    epochs, places = np.divmod(np.arange(number * size, (number + 1) * size), count)
    rows = np.empty(size, np.int64)
    for epoch in np.unique(epochs):
        rows[epochs == epoch] = _order(seed, int(epoch), count)[places[epochs == epoch]]
    return rows


def even_size(count: int, most: int) -> int:
    """A batch size up to `most` that leaves the last batch of `count` rows nearly full."""
    return math.ceil(count / math.ceil(count / most)) if count else most
