"""A model as a task sees it: a runner, and the facts that go with its weights."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import numpy as np

from pairsight.core.batches import joined
from pairsight.core.preprocessing import Preprocessing
from pairsight.core.runner import Arrays, Runner
from pairsight.core.sampling import even_size
from pairsight.core.seen import Seen
from pairsight.core.settings import RunSettings
from pairsight.files import Json
from pairsight.progress import progress

Source = TypeVar("Source")
Load = Callable[[Source], np.ndarray]
Sources = Sequence[Source] | np.ndarray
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

    @property
    def prepare(self) -> Preprocessing:
        return Preprocessing(*self.settings.framing(), self.meta.get("max_side"))

    def stream(
        self, function: str, load: Load[Source], sources: Sources[Source]
    ) -> Iterator[Arrays]:
        """Run `function` over images, batch by batch. `load` decodes one."""
        size, prepare = even_size(len(sources), self.settings.evaluation.batch_size), self.prepare

        def read(start: int) -> np.ndarray:
            return np.stack([prepare(load(source)) for source in sources[start : start + size]])

        readers, starts = self.readers, range(0, len(sources), size)
        with ThreadPoolExecutor(readers) as pool, progress("Images", len(sources), "image") as bar:
            pending = [pool.submit(read, start) for start in starts[:readers]]
            for following in range(readers, len(starts) + readers):
                images = pending.pop(0).result()
                if following < len(starts):
                    pending.append(pool.submit(read, starts[following]))
                yield self.runner.run(function, images, size=size)
                bar.update(len(images))

    def collect(self, function: str, load: Load[Source], sources: Sources[Source]) -> Arrays:
        """All the outputs of `stream`, joined."""
        return joined(self.stream(function, load, sources), len(sources))


Others = Callable[[str], Model[RunSettings]]
"""Loads the model of another run."""
