"""Batches as pure functions of the seed and their number, so the step is the data position."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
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


@dataclass(frozen=True)
class BatchPlan:
    """One replica's share of a batch, before any image is opened."""

    images: np.ndarray
    """Ids in the dataset."""
    slots: np.ndarray
    """Each image's place in the global batch, which seeds its augmentation."""
    targets: Batch = field(default_factory=dict)
    rows: np.ndarray | None = None
    """What `Sampler.example` is told of each image. By default, its id."""


class Sampler(ABC):
    """Its methods run in forked processes, so they cannot use TensorFlow or change shared state."""

    seed: int
    batch_size: int
    batches_per_epoch: float

    @abstractmethod
    def plan(self, number: int, part: Part) -> BatchPlan:
        """One replica's share of global batch `number`. Shapes never vary.

        The whole batch must not depend on the replica count.
        """

    @abstractmethod
    def example(self, image: np.ndarray, row: int, rng: np.random.Generator) -> Batch:
        """The augmented uint8 picture under `images`, and any targets that follow its changes."""

    def phases(self) -> "list[Phase]":
        """Samplers that take turns. Their shapes may differ, and the step is traced for each."""
        return [Phase(self)]


@dataclass(frozen=True)
class Phase:
    sampler: Sampler
    end: float = 1
    """The share of the run at which its turn ends."""
    work: float = 1
    """What a step costs, beside those of the other phases."""


def load_batch(
    sampler: Sampler, load: Callable[[int], np.ndarray], number: int, part: Part
) -> Batch:
    """Turn any sampler's plan into pixels."""
    plan = sampler.plan(number, part)
    rows = plan.images if plan.rows is None else plan.rows
    examples = [
        sampler.example(load(image), row, np.random.default_rng([sampler.seed, AUGMENT, number, n]))
        for image, row, n in np.column_stack([plan.images, rows, plan.slots]).tolist()
    ]
    return {key: np.stack([one[key] for one in examples]) for key in examples[0]} | plan.targets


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
