"""The images of folders and lists: read, checked, and then encoded through an index."""

import numpy as np
import pandas as pd

from pairsight.core.model import Model
from pairsight.core.settings import RunSettings
from pairsight.data.lists import Lists, image_columns
from pairsight.data.settings import DatasetSettings
from pairsight.errors import Problem
from pairsight.inference.inputs import check_rows
from pairsight.tasks.reid.questions.index import GalleryIndex


class Collection:
    """`rows` are those that can be used, and `images` their distinct references."""

    def __init__(
        self,
        source: str,
        rows: pd.DataFrame,
        lists: Lists,
        dataset: DatasetSettings,
        index: GalleryIndex,
    ) -> None:
        self.index, columns = index, image_columns(rows)
        cells = rows[columns].to_numpy(object)
        self.index.check()
        faults = self.index.faults
        bad = rows[columns].isin(list(faults)).to_numpy()
        places = rows[["file", "row"]].to_numpy(object)
        problems = lists.problems + [
            Problem(
                places[row, 0], places[row, 1], f"{cells[row, side]}: {faults[cells[row, side]]}"
            )
            for row, side in np.argwhere(bad)
        ]
        usable = ~bad.any(axis=1)
        self.rows = rows[usable].reset_index(drop=True)
        self.asks, self.empty = "sighting" in rows, list(dict.fromkeys(lists.empty))
        check_rows(self.rows, sorted(problems), dataset, source, self.asks and bool(self.empty))
        codes, distinct = pd.factorize(cells[usable].ravel())
        self.images: list[str] = distinct.tolist()
        self.places: np.ndarray = codes.reshape(-1, len(columns))
        """For each row, the places of its one or two images among `images`."""
        self._warnings = lists.warnings + [f"Skipped {problem}" for problem in sorted(problems)]

    def take(self, shots: pd.DataFrame) -> None:
        """All the `shots` that these rows speak for. A `place` among `images` is -1 if none."""
        shots = shots[
            shots["sighting"].isin(self.rows["sighting"])
            & ~shots["image"].isin([*self.index.faults])
        ]
        places = pd.Index(self.images, object).get_indexer(pd.Index(shots["image"], object))
        self.shots = shots.assign(place=places).reset_index(drop=True)

    def embeddings(self, model: Model[RunSettings]) -> np.ndarray:
        return self.index.update(model, self.images)

    def pictures(self) -> np.ndarray:
        return self.index.pictures(self.images)

    @property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys(self._warnings + self.index.warnings))
