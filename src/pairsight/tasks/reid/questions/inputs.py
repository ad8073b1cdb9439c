"""What `search`, `identify`, `group` and `review` share: reading their images for one model."""

import os
from contextlib import ExitStack
from pathlib import Path

import pandas as pd

from pairsight.data.clips import has_clip_suffix
from pairsight.data.lists import Lists, image_columns
from pairsight.data.shrinking import decoding_side
from pairsight.detection.finding import to_search, with_boxes
from pairsight.detection.frames import refuse_frames, whole_frames
from pairsight.detection.labelled import subjects
from pairsight.detection.shots import about
from pairsight.errors import UserError
from pairsight.inference.inputs import (
    is_one_image,
    listed,
    read_image_list,
    read_shots,
    without_split_cautions,
)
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
        every_box: bool = False,
    ) -> Collection:
        """Images, folders and lists. If `lenient`, bad rows are skipped unless the user objects.

        Queries also get their `shots`, of which only each sighting's best are encoded.
        """
        sources, lists = as_list(given), Lists()
        paths = self.enter_context(as_files(sources))
        self._places |= {p: n for n, p in enumerate(paths) if name_of(sources[n]) is None}
        dataset = self._dataset(paths[0], side)
        if lenient and "on_bad_rows" not in self.keys:
            dataset = dataset.model_copy(update={"on_bad_rows": "skip"})
        if side == "query":
            shots, lists = read_shots(paths, dataset, self.predictor.shapes)
            rows = shots[shots["best"] | every_box]
        else:
            rows = self._boxed_if_whole(
                listed(paths, dataset, read_image_list, lists), dataset, lists
            )
        few = len(paths) <= FEW_FILES and all(map(is_one_image, paths))
        arrays = any(path in self._places for path in paths)
        found = self._collect(paths, rows, lists, dataset, index, not (few or arrays))
        if side == "query":
            found.take(shots)
        return found

    def _whole(self, rows: pd.DataFrame, dataset: ReidDataset) -> pd.Series:
        """Known photos are often crops beside whole queries, so `find` leaves their crops alone."""
        searched, shapes = to_search(rows["image"], dataset), self.predictor.shapes
        if not dataset.finds():
            refuse_frames(rows["image"].tolist(), None if dataset.find else shapes)
            return searched
        frames = rows["image"].isin(whole_frames(rows["image"].tolist(), shapes))
        return frames | rows["image"].map(has_clip_suffix).astype(bool)

    def _boxed_if_whole(
        self, rows: pd.DataFrame, dataset: ReidDataset, lists: Lists
    ) -> pd.DataFrame:
        rows = rows.astype({"image": object}).reset_index(drop=True)
        if not (whole := self._whole(rows, dataset)).any():
            return rows
        return (subjects if "identity" in rows else with_boxes)(rows, whole, dataset, lists)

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
        dataset = self._dataset(path, side)
        rows = self._boxed_if_whole(rows, dataset, lists) if "image" in rows else rows
        return self._collect([path], rows, lists, dataset)

    def name(self, reference: str) -> str | None:
        """None for an image that came as an array."""
        return None if reference in self._places else reference

    def about(self, shots: pd.DataFrame) -> list[Record]:
        return [facts | {"path": self.name(facts["path"])} for facts in about(shots)]

    def name_or_place(self, reference: str) -> str | int:
        return self._places.get(reference, reference)

    def closing(self, main: list[Collection], *warnings: str) -> Record:
        """The keys that every answer ends with."""
        names = (self.name(image) for part in self.collections for image in part.images)
        found = [*self.predictor.warnings(names), *warnings]
        found += [warning for part in self.collections for warning in part.warnings]
        return {
            "newly_encoded": sum(part.index.encoded for part in main),
            "empty": [
                self.name(path) for part in self.collections if part.asks for path in part.empty
            ],
            "index": main[0].index.file and str(main[0].index.file),
            "warnings": list(dict.fromkeys(found)),
        }
