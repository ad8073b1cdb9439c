"""What `pairsight.load` returns for a pair model."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from pairsight.core.model import Model
from pairsight.core.model_folder import ModelFolder
from pairsight.core.settings import RunSettings
from pairsight.core.task import AnyTask
from pairsight.data.lists import Lists
from pairsight.data.settings import DatasetSettings
from pairsight.errors import UserError
from pairsight.files import value_digest
from pairsight.inference.predictor import Predictor
from pairsight.inference.records import Record
from pairsight.inference.sources import Source, Sources, as_list, name_of, pixels
from pairsight.tasks.reid import scoring
from pairsight.tasks.reid.data.settings import ReidDataset
from pairsight.tasks.reid.inference.explanation import draw_explanation
from pairsight.tasks.reid.inference.index import GalleryIndex
from pairsight.tasks.reid.inference.lists import read_unlabelled
from pairsight.tasks.reid.inference.search import best_matches
from pairsight.tasks.reid.inference.verdicts import CALIBRATION_KEYS, operating_point, verdicts


class PairPredictor(Predictor):
    def __init__(
        self, stored: ModelFolder, task: AnyTask, start: Callable[[], Model[RunSettings]]
    ) -> None:
        super().__init__(stored, task, start)
        if not all(isinstance(self.calibration.get(key), int | float) for key in CALIBRATION_KEYS):
            raise UserError(f"{self.folder / 'model.json'} has no threshold. Copy the model again.")

    def embed(self, images: Sources) -> np.ndarray:
        sources = as_list(images)
        return self.model.collect("embed", pixels, sources)["embedding"]

    def encode(self, images: Sources) -> dict[str, np.ndarray]:
        sources = as_list(images)
        return scoring.encode(self.model, pixels, sources)

    def _scores(self, a: list[Source], b: list[Source]) -> np.ndarray:
        keys = [name_of(source) or id(source) for source in (*a, *b)]
        distinct = dict(zip(keys, (*a, *b), strict=True))
        row_of = {key: row for row, key in enumerate(distinct)}
        rows_a, rows_b = np.array([row_of[key] for key in keys]).reshape(2, -1)
        features = self.encode(list(distinct.values()))
        return scoring.compare(self.model, features, features, rows_a, rows_b)["score"]

    def compare_pairs(self, a: Sources, b: Sources) -> list[Record]:
        a, b = as_list(a), as_list(b)
        if len(a) != len(b):
            raise UserError(
                f"{len(a)} images cannot be paired with {len(b)}. Give as many of each."
            )
        answers = verdicts(self._scores(a, b), self.calibration)
        return [
            {"image_a": name_of(first), "image_b": name_of(second)} | answer
            for first, second, answer in zip(a, b, answers, strict=True)
        ]

    def compare(self, a: Source, b: Source) -> Record:
        return (
            self.compare_pairs([pixels(a)], [pixels(b)])[0]
            | {"image_a": name_of(a), "image_b": name_of(b)}
            | operating_point(self.calibration)
            | {"warnings": list(self.calibration.get("warnings", []))}
        )

    def explain(self, a: Source, b: Source) -> np.ndarray:
        pair = [pixels(a), pixels(b)]
        return draw_explanation(self.model, pair)

    def search(
        self,
        queries: Sources,
        gallery: str | os.PathLike[str],
        *,
        top: int = 10,
        shortlist: int = 100,
        index: str | os.PathLike[str] | None = None,
    ) -> Record:
        if min(top, shortlist) < 1:
            raise UserError("`top` and `shortlist` count images. Give 1 or more.")
        sources = as_list(queries)
        # The settings count too: the same weights give other vectors at another image size.
        key = value_digest([self.description.get(part) for part in ("weights_sha256", "settings")])
        file = None if index is None else Path(index).expanduser()
        stored = GalleryIndex(Path(gallery).expanduser(), key, file)
        features = self.encode(sources)
        embeddings = stored.update(self.model)
        paths = [entry.path for entry in stored.entries]
        rows, scores = best_matches(self.model, features, embeddings, paths, max(top, shortlist))
        results = [
            self._result(name_of(source), [paths[row] for row in found], scored, top)
            for source, found, scored in zip(sources, rows, scores, strict=True)
        ]
        return {
            "results": results,
            **operating_point(self.calibration),
            "gallery_images": len(paths),
            "newly_encoded": stored.encoded,
            "index": str(stored.file),
            "warnings": [*self.calibration.get("warnings", []), *stored.warnings],
        }

    def _result(self, query: str | None, paths: list[str], scores: np.ndarray, top: int) -> Record:
        own = query and os.path.realpath(query)
        # One more than is shown, which decides `found` if the query itself comes first.
        answers = zip(paths, verdicts(scores[: top + 1], self.calibration), strict=False)
        matches = [
            {"rank": rank, "image": path, **answer, "is_query": os.path.realpath(path) == own}
            for rank, (path, answer) in enumerate(answers, 1)
        ]
        found = any(match["same"] and not match["is_query"] for match in matches)
        return {"query": query, "found": found, "matches": matches[:top]}

    def read_list(self, path: str, dataset: DatasetSettings, lists: Lists) -> pd.DataFrame:
        assert isinstance(dataset, ReidDataset)
        return read_unlabelled(path, dataset, lists)

    def predict_rows(self, rows: pd.DataFrame) -> list[Record]:
        if "image" in rows:
            return super().predict_rows(rows)
        return self.compare_pairs(rows["image_a"].tolist(), rows["image_b"].tolist())
