"""What `search`, `identify`, `group` and `review` share: reading their images for one model."""

import os
from contextlib import ExitStack
from pathlib import Path

import pandas as pd

from pairsight.data.lists import Lists, image_columns
from pairsight.data.shrinking import decoding_side
from pairsight.errors import UserError
from pairsight.inference.inputs import is_one_image, listed, read_image_list, without_split_cautions
from pairsight.inference.predictor import Keys, Location, Predictor
from pairsight.inference.records import Record
from pairsight.inference.sources import Sources, as_files, as_list, name_of
from pairsight.tasks.reid.data.lists import read_lists
from pairsight.tasks.reid.data.settings import ReidDataset
from pairsight.tasks.reid.questions.collection import Collection
from pairsight.tasks.reid.questions.index import GalleryIndex

FEW_FILES = 16
"""So many images that are named one by one get no index."""


class Inputs(ExitStack):
    """One call. Images that came as arrays are files until it ends.

    A `side` is `query` or `gallery`, for a `root` that gives each its own folder.
    """

    def __init__(self, predictor: Predictor, root: Location | None, keys: Keys | None) -> None:
        super().__init__()
        self.predictor, self.root, self.keys = predictor, root, keys or {}
        self.collections: list[Collection] = []
        self._places: dict[str, int] = {}

    def _dataset(self, source: str, side: str) -> ReidDataset:
        dataset = self.predictor.dataset(source, self.root, self.keys)
        assert isinstance(dataset, ReidDataset)
        others = dict.fromkeys(("val", "test", "query", "gallery"))
        root = dataset.root_of(side) or dataset.root_of("train")
        return dataset.model_copy(update=others | {"root": root})

    def _collect(
        self,
        sources: list[str],
        rows: pd.DataFrame,
        lists: Lists,
        dataset: ReidDataset,
        index: Location | None = None,
        indexed: bool = True,
    ) -> Collection:
        file = None if index is None else Path(index).expanduser()
        references = rows[image_columns(rows)].to_numpy(object).ravel()
        key, side = self.predictor.stored.key, decoding_side(self.predictor.description["meta"])
        stored = GalleryIndex(sources, references, key, file, indexed, side)
        self.collections.append(Collection(sources[0], rows, lists, dataset, stored))
        return self.collections[-1]

    def unlabelled(
        self,
        given: Sources,
        side: str,
        index: Location | None = None,
        *,
        lenient: bool = False,
    ) -> Collection:
        """Images, folders and lists. If `lenient`, bad rows are skipped unless the user objects."""
        sources, lists = as_list(given), Lists()
        paths = self.enter_context(as_files(sources))
        self._places |= {p: n for n, p in enumerate(paths) if name_of(sources[n]) is None}
        dataset = self._dataset(paths[0], side)
        if lenient and "on_bad_rows" not in self.keys:
            dataset = dataset.model_copy(update={"on_bad_rows": "skip"})
        rows = listed(paths, dataset, read_image_list, lists)
        few = len(paths) <= FEW_FILES and all(map(is_one_image, paths))
        arrays = any(path in self._places for path in paths)
        return self._collect(paths, rows, lists, dataset, index, not (few or arrays))

    def read_labels(self, source: Location, side: str) -> tuple[pd.DataFrame, Lists]:
        """Every row in its own order, as the workflow reads them, with its `split`."""
        path = os.path.expanduser(source)
        if not os.path.exists(path):
            raise UserError(f"{path}: no such file or folder. Check the path.")
        if is_one_image(path):
            raise UserError(
                f"{path} is one image. Give a list of `image,identity`, or a folder that has a "
                "folder for each individual."
            )
        lists = read_lists(self._dataset(path, side))
        lists.cautions = without_split_cautions(lists.cautions)
        frames = [frame.assign(split=split) for split, frame in lists.frames.items()]
        rows = pd.concat(frames).sort_values(["file", "row"], kind="stable", ignore_index=True)
        if "identity" in rows:
            # Distractors share a label, not an identity.
            rows = rows[~rows["identity"].isin(lists.meta["distractors"])]
        return rows, lists

    def labelled(self, source: Location, side: str, rows: pd.DataFrame, lists: Lists) -> Collection:
        """The images of what `read_labels` gave."""
        path = os.path.expanduser(source)
        return self._collect([path], rows, lists, self._dataset(path, side))

    def name(self, reference: str) -> str | None:
        """None for an image that came as an array."""
        return None if reference in self._places else reference

    def name_or_place(self, reference: str) -> str | int:
        return self._places.get(reference, reference)

    def closing(self, main: list[Collection], *warnings: str) -> Record:
        """The keys that every answer ends with."""
        names = (self.name(image) for part in self.collections for image in part.images)
        found = [*self.predictor.warnings(names), *warnings]
        found += [warning for part in self.collections for warning in part.warnings]
        return {
            "newly_encoded": sum(part.index.encoded for part in main),
            "index": main[0].index.file and str(main[0].index.file),
            "warnings": list(dict.fromkeys(found)),
        }
