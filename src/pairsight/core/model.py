"""A model as a task sees it: a runner, and the facts that go with its weights."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np

from pairsight import plugins
from pairsight.core.batches import joined, read_ahead
from pairsight.core.photos import Pass, Photos
from pairsight.core.preprocessing import Preprocessing
from pairsight.core.runner import Arrays, DirectRunner, Encoding, Runner, Steps
from pairsight.core.sampling import even_size
from pairsight.core.seen import Seen
from pairsight.core.settings import RunSettings
from pairsight.data import images
from pairsight.data.shrinking import decoding_side
from pairsight.files import Json
from pairsight.progress import progress

Source = TypeVar("Source")
Load = Callable[[Source], np.ndarray]
Sources = Sequence[Source] | np.ndarray
Work = tuple[Callable[[Source], Any], Callable[[list[Any]], Arrays]]
"""How to read one image, and how to encode a batch of what that gives."""
Own = TypeVar("Own", bound=RunSettings, covariant=True)


@dataclass
class Model(Generic[Own]):
    runner: Runner
    settings: Own
    meta: Json
    """Of the dataset that it was trained on."""
    calibration: Json = field(default_factory=dict)
    readers: int = 1
    """Threads that decode images ahead of the network."""
    seen: Seen | None = None
    """None if it is not known what the model has learnt from."""
    identity: Callable[[], object] | None = None
    """All that decides the runner's outputs, for the feature cache. None while it trains."""

    @property
    def prepare(self) -> Preprocessing:
        return Preprocessing(*self.settings.framing(), self.meta.get("max_side"))

    def load(self, reference: str) -> np.ndarray:
        """An image file, decoded as those that the model learnt from were."""
        return images.load(reference, decoding_side(self.meta))

    def _steps(self, function: str, size: int) -> Steps | None:
        if isinstance(self.runner, DirectRunner):
            return self.runner.steps(function)
        if self.identity is None:
            return None
        key = [self.identity(), sorted(plugins.DIGESTS), function]
        return [Encoding([key], partial(self.runner.run, function, size=size))], dict

    @contextmanager
    def _working(self, function: str, load: Load[Source], size: int) -> Iterator[Work[Source]]:
        if isinstance(load, Photos) and (steps := self._steps(function, size)):
            with closing(Pass(steps[0], load, self.prepare)) as cached:
                yield cached.look_up, lambda batch: steps[1](cached.encode(batch))
        else:
            prepare, run = self.prepare, partial(self.runner.run, function, size=size)
            yield lambda source: prepare(load(source)), lambda batch: run(np.stack(batch))

    def stream(
        self, function: str, load: Load[Source], sources: Sources[Source]
    ) -> Iterator[Arrays]:
        """Run `function` over images, batch by batch. `load` decodes one.

        If it is `Photos`, they go through the feature cache.
        """
        size = even_size(len(sources), self.settings.evaluation.batch_size)
        with (
            self._working(function, load, size) as (read, run),
            progress("Images", len(sources), "image") as bar,
        ):
            for batch in read_ahead(read, sources, size, self.readers):
                yield run(batch)
                bar.update(len(batch))

    def collect(self, function: str, load: Load[Source], sources: Sources[Source]) -> Arrays:
        """All the outputs of `stream`, joined."""
        return joined(self.stream(function, load, sources), len(sources))


Others = Callable[[str], Model[RunSettings]]
"""Loads the model of another run."""
