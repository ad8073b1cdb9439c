"""What `pairsight.load` returns for a pair model.

One `compare` needs neither tables nor SciPy, so the methods that do import them late.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from pairsight.core.model import Model
from pairsight.core.photos import Photos
from pairsight.core.settings import RunSettings
from pairsight.data.settings import DatasetSettings
from pairsight.data.shrinking import decoding_side
from pairsight.detection.frames import refuse_frames
from pairsight.errors import UserError
from pairsight.files import Json
from pairsight.inference.export.stored import Export
from pairsight.inference.onnx_runner import OnnxRunner
from pairsight.inference.predictor import Keys, Location, Predictor
from pairsight.inference.records import Record
from pairsight.inference.sources import Source, Sources, as_list, name_of, pixels
from pairsight.tasks.reid import encoding
from pairsight.tasks.reid.data.settings import ReidDataset
from pairsight.tasks.reid.questions.runner import ExportedPairRunner
from pairsight.tasks.reid.questions.verdicts import (
    CALIBRATION_KEYS,
    among_many,
    operating_point,
    verdicts,
)

if TYPE_CHECKING:
    import pandas as pd

    from pairsight.data.lists import Lists
    from pairsight.tasks.reid.questions.inputs import Inputs


def _at_least_one(**counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and count < 1:
            raise UserError(f"`{name}` is a count, and is {count}. Give 1 or more.")


class PairPredictor(Predictor):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        if not all(isinstance(self.calibration.get(key), int | float) for key in CALIBRATION_KEYS):
            raise UserError(f"{self.stored.file} has no threshold. Copy the model again.")

    @cached_property
    def model(self) -> Model[RunSettings]:
        model = self._start()
        if not isinstance(model.runner, OnnxRunner):
            return model
        alone = isinstance(self.stored, Export)
        return replace(model, runner=ExportedPairRunner(model.runner, self.calibration, alone))

    def _pixels(self, source: Source) -> np.ndarray:
        return pixels(source, decoding_side(self.description["meta"]))

    def embed(self, images: Sources) -> np.ndarray:
        sources = as_list(images)
        return self.model.collect("embed", Photos(self._pixels), sources)["embedding"]

    def encode(self, images: Sources) -> dict[str, np.ndarray]:
        sources = as_list(images)
        return self.model.collect("encode", Photos(self._pixels), sources)

    def _scores(self, a: list[Source], b: list[Source]) -> np.ndarray:
        keys = [name_of(source) or id(source) for source in (*a, *b)]
        distinct = dict(zip(keys, (*a, *b), strict=True))
        row_of = {key: row for row, key in enumerate(distinct)}
        rows_a, rows_b = np.array([row_of[key] for key in keys]).reshape(2, -1)
        features = self.encode(list(distinct.values()))
        return encoding.compare(self.model, features, features, rows_a, rows_b)["score"]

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

    @property
    def shapes(self) -> Json:
        return self.stored.shapes(self.spec)

    def _subject(self, source: Source, settings: Keys | None) -> Source:
        """Its one individual. An array is taken as it comes."""
        if (name := name_of(source)) is None:
            return source
        if (dataset := self.dataset(name := os.path.expanduser(name), None, settings)).finds():
            from pairsight.detection.labelled import subject_of

            return subject_of(name, dataset)
        refuse_frames([name], None if dataset.find else self.shapes)
        return source

    def compare(self, a: Source, b: Source, *, settings: Keys | None = None) -> Record:
        a, b = self._subject(a, settings), self._subject(b, settings)
        first = self._pixels(a)
        pair, itself = self.compare_pairs([first, first], [self._pixels(b), first])
        population = max(2, self.description["meta"].get("identities", 2))
        (many,) = among_many(
            np.array([pair["score"]]), self.calibration, population, itself["score"]
        )
        return (
            pair
            | {"image_a": name_of(a), "image_b": name_of(b), "verdict": many["verdict"]}
            | {"population": population, "population_probability": many["probability"]}
            | operating_point(self.calibration)
            | {"warnings": self.warnings([name_of(a), name_of(b)])}
        )

    def explain(self, a: Source, b: Source) -> np.ndarray:
        from pairsight.tasks.reid.questions.explanation import draw_explanation

        pair = [self._pixels(a), self._pixels(b)]
        return draw_explanation(self.model, pair)

    def _inputs(self, root: Location | None, settings: Keys | None) -> Inputs:
        from pairsight.tasks.reid.questions.inputs import Inputs

        return Inputs(self, root, settings)

    def search(
        self,
        queries: Sources,
        gallery: Location,
        *,
        top: int = 10,
        shortlist: int = 100,
        index: Location | None = None,
        root: Location | None = None,
        settings: Keys | None = None,
    ) -> Record:
        from pairsight.tasks.reid.questions.search import search

        _at_least_one(top=top, shortlist=shortlist)
        with self._inputs(root, settings) as inputs:
            return search(inputs, queries, gallery, top, shortlist, index)

    def identify(
        self,
        images: Sources,
        known: Location | Sequence[Location],
        *,
        false_match_rate: float = 0.05,
        miss_rate: float = 0.05,
        top: int = 3,
        root: Location | None = None,
        settings: Keys | None = None,
    ) -> Record:
        from pairsight.tasks.reid.questions.identify import identify
        from pairsight.tasks.reid.retrieval.naming import Rates

        _at_least_one(top=top)
        for name, rate in {"false match rate": false_match_rate, "miss rate": miss_rate}.items():
            if not 0 < rate < 1:
                raise UserError(
                    f"The {name} is {rate}. Give a share above 0 and below 1, such as 0.05 for 5%."
                )
        if not (sources := [known] if isinstance(known, str | os.PathLike) else list(known)):
            raise UserError("`known` is empty. Give a list or a folder of known individuals.")
        with self._inputs(root, settings) as inputs:
            return identify(inputs, images, sources, Rates(false_match_rate, miss_rate), top)

    def group(
        self,
        images: Sources,
        *,
        strictness: float = 1.0,
        root: Location | None = None,
        settings: Keys | None = None,
    ) -> Record:
        from pairsight.tasks.reid.questions.group import group

        if not 0.1 <= strictness <= 10:
            raise UserError(f"The strictness is {strictness}. Give a number from 0.1 to 10.")
        with self._inputs(root, settings) as inputs:
            return group(inputs, images, strictness)

    def review(
        self,
        labelled: Location,
        *,
        top: int | None = None,
        root: Location | None = None,
        settings: Keys | None = None,
    ) -> Record:
        from pairsight.tasks.reid.questions.review import review

        _at_least_one(top=top)
        with self._inputs(root, settings) as inputs:
            return review(inputs, labelled, top)

    def evaluate(
        self,
        labelled: Location,
        gallery: Location | None = None,
        *,
        root: Location | None = None,
        settings: Keys | None = None,
    ) -> Record:
        if gallery is not None:
            sides = {"query": labelled, "gallery": gallery}
            settings = {**(settings or {}), **{key: str(path) for key, path in sides.items()}}
        return super().evaluate(labelled, root=root, settings=settings)

    def read_list(self, path: str, dataset: DatasetSettings, lists: Lists) -> pd.DataFrame:
        from pairsight.tasks.reid.questions.lists import read_unlabelled

        assert isinstance(dataset, ReidDataset)
        return read_unlabelled(path, dataset, lists)

    def predict_rows(self, rows: pd.DataFrame) -> list[Record]:
        if "image" in rows:
            return super().predict_rows(rows)
        return self.compare_pairs(rows["image_a"].tolist(), rows["image_b"].tolist())
