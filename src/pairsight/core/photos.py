"""Running encoders over images, and over each only once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from pairsight.core import feature_cache
from pairsight.core.preprocessing import Preprocessing
from pairsight.core.runner import Arrays, Encoding
from pairsight.data import augment
from pairsight.data.pictures import content_of
from pairsight.data.store.dataset import Dataset

Source = TypeVar("Source")


@dataclass(frozen=True)
class Photos(Generic[Source]):
    """A way to decode images, whose features are worth keeping."""

    load: Callable[[Source], np.ndarray]
    content: Callable[[Source], int] | None = None
    """`content_of` an image's pixels, if that is known without decoding them."""
    stored_side: int | None = None
    """Of a dataset's shards, which cannot change, and whose `content` is that of the originals."""
    mirrored: bool = False

    def __call__(self, source: Source) -> np.ndarray:
        return self.load(source)


def photos_of(data: Dataset) -> Photos[int]:
    contents = data.facts["signatures"]["content"]
    return Photos(data.images.load, lambda image: int(contents[image]), data.meta.get("max_side"))


@dataclass
class Pending:
    """An image, with the outputs of each encoding that the cache has."""

    content: int
    found: list[Arrays | None]
    pixels: np.ndarray | None


class Pass(Generic[Source]):
    """`look_up` may run in other threads, ahead of `encode`."""

    def __init__(
        self, encodings: Sequence[Encoding], photos: Photos[Source], prepare: Preprocessing
    ) -> None:
        if photos.stored_side not in (None, prepare.max_side):
            photos = replace(photos, content=None, stored_side=None)
        self.encodings, self.photos, self.prepare = encodings, photos, prepare
        framing = prepare.image_size, prepare.central_fraction, prepare.max_side, photos.mirrored
        self.shelves = [
            [feature_cache.shelf([key, framing]) for key in own.keys] for own in encodings
        ]

    def _found(self, content: int) -> list[Arrays | None]:
        return [next(filter(None, (s.get(content) for s in own)), None) for own in self.shelves]

    def look_up(self, source: Source) -> Pending:
        if self.photos.content:
            found = self._found(content := self.photos.content(source))
            if all(found):
                return Pending(content, found, None)
        pixels = self.photos.load(source)
        # A file may have changed since its content was taken.
        if not (self.photos.content and self.photos.stored_side):
            found = self._found(content := content_of(pixels))
        pixels = self.prepare(pixels)
        return Pending(content, found, augment.flip(pixels) if self.photos.mirrored else pixels)

    def encode(self, batch: list[Pending]) -> Arrays:
        outputs = Arrays()
        for number, (encoding, shelves) in enumerate(
            zip(self.encodings, self.shelves, strict=True)
        ):
            rows = [one.found[number] or {} for one in batch]
            if new := [place for place, row in enumerate(rows) if not row]:
                made = encoding.run(np.stack([np.asarray(batch[place].pixels) for place in new]))
                for row, place in enumerate(new):
                    rows[place] = {name: values[row] for name, values in made.items()}
                    for shelf in shelves[:1]:
                        shelf.put(batch[place].content, rows[place])
            names = [name for name in rows[0] if all(name in row for row in rows)]
            outputs |= {encoding.prefix + n: np.stack([row[n] for row in rows]) for n in names}
        return outputs

    def close(self) -> None:
        for shelves in self.shelves:
            for shelf in shelves:
                shelf.flush()
