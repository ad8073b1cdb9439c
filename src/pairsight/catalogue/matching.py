"""The catalogue's model, and what it stores of each crop so that reviewing needs no model."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import numpy as np
import pandas as pd

from pairsight.api import open_model
from pairsight.catalogue.store import Store
from pairsight.data.lists import Lists
from pairsight.data.shrinking import decoding_side
from pairsight.errors import UserError
from pairsight.files import Json, atomic_folder
from pairsight.tasks.reid.encoding import HAS_EMBEDDING, RESCORES
from pairsight.tasks.reid.questions.collection import Collection
from pairsight.tasks.reid.questions.index import GalleryIndex
from pairsight.tasks.reid.questions.scoring import scorer_of
from pairsight.tasks.reid.retrieval.cell_index import CellScorer
from pairsight.tasks.reid.retrieval.scorer import Scorer

NEIGHBOURS = 40


class Matcher(Protocol):
    key: str

    @property
    def folder(self) -> Path | None: ...

    @property
    def relative(self) -> bool: ...

    @property
    def shapes(self) -> Json | None: ...

    @property
    def calibration(self) -> Json: ...

    def scorer(self, files: Sequence[str]) -> Scorer:
        """Its rows are these distinct files."""


class ModelMatcher:
    def __init__(self, path: Path) -> None:
        self.predictor = predictor = open_model(path)
        if predictor.spec.name != "reid":
            raise UserError(
                f"{path} is a {predictor.spec.name} model. Give one that tells individuals apart."
            )
        self.key, self.folder, self.shapes = (
            predictor.stored.key,
            predictor.folder,
            predictor.shapes,
        )
        self.calibration = predictor.calibration

    @property
    def relative(self) -> bool:
        return HAS_EMBEDDING in self.predictor.model.runner.traits

    def scorer(self, files: Sequence[str]) -> Scorer:
        model, source = self.predictor.model, str(Path(files[0]).parents[1])
        kept = RESCORES in model.runner.traits and len(files) > NEIGHBOURS
        index = GalleryIndex([source], files, self.key, kept=kept, side=decoding_side(model.meta))
        rows = pd.DataFrame({"file": source, "row": 0, "image": list(files)}, dtype=object)
        dataset = self.predictor.dataset(source, None, None)
        return scorer_of(model, Collection(source, rows, Lists(), dataset, index))


def current(store: Store) -> Matcher | None:
    """None while there is neither a model nor a crop."""
    if folder := store.setting("model", {}).get("folder"):
        return ModelMatcher(store.folder / folder)
    from pairsight.catalogue.starter import Starter

    rows = store.rows("SELECT file, height, width FROM crops ORDER BY id")
    sizes = np.array([(row["height"], row["width"]) for row in rows])
    return Starter([store.path(row["file"]) for row in rows], sizes) if rows else None


def copied(store: Store, path: Path) -> ModelMatcher:
    """Into the catalogue's folder, so that it goes wherever that goes."""
    given = ModelMatcher(path)
    _ = given.predictor.model  # A damaged one is refused first.
    if not (folder := store.folder / "models" / given.key).is_dir():
        with atomic_folder(folder) as partial:
            shutil.copytree(
                given.folder, partial, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*")
            )
    given.folder = folder
    return given


def is_cosine(scorer: Scorer) -> bool:
    a, b = np.indices((min(4, len(scorer.embeddings)),) * 2).reshape(2, -1)
    plain = Scorer(scorer.embeddings).scores(a, b)
    return not scorer.shortlist and bool(np.allclose(scorer.scores(a, b), plain, atol=1e-4))


def _describe(store: Store, matcher: Matcher, scorer: Scorer) -> Json:
    calibration = {key: value for key, value in matcher.calibration.items() if key != "local"}
    return {
        "key": matcher.key,
        "folder": matcher.folder and matcher.folder.relative_to(store.folder).as_posix(),
        "calibration": calibration,
        "relative": matcher.relative,
        "pairwise": not is_cosine(scorer),
        "share": scorer.share,
        "cells": isinstance(scorer, CellScorer),
        "perfect": scorer.perfect(),
    }


def is_behind(store: Store) -> bool:
    return store.value("SELECT max(id) FROM crops") != store.setting("matched")


def catch_up(store: Store, matcher: Matcher | None = None) -> None:
    """Match the new crops, or all of them with another `matcher`, which then takes over."""
    with store.lock("matching"):
        if not (matcher or is_behind(store)) or not (matcher := matcher or current(store)):
            return
        before = store.setting("model", {})
        same, crops = (
            before.get("key") == matcher.key,
            store.rows("SELECT id, file, embedding IS NULL AS new FROM crops ORDER BY id"),
        )
        last = crops[-1]["id"] if crops else None
        if same and not before["pairwise"]:
            crops = [crop for crop in crops if crop["new"]]
        numbers = np.array([crop["id"] for crop in crops], int)
        new = np.flatnonzero([crop["new"] or not same for crop in crops])
        if not len(new):
            with store.writing():
                store.set("matched", last)
            return
        scorer, every = (
            matcher.scorer([store.path(crop["file"]) for crop in crops]),
            np.arange(len(crops)),
        )
        facts = before if same else _describe(store, matcher, scorer)
        asked = every if len(new) == len(every) else new
        scorer = replace(scorer, shortlist=NEIGHBOURS * bool(scorer.shortlist))
        near, scores = scorer.best_matches(
            asked, every, NEIGHBOURS if facts["pairwise"] else 8, (asked, every)
        )
        # Of two that are alike only the first counts as close, so the queue starts with that one.
        closeness = np.where(near > new[:, None], scores, -np.inf).max(axis=1).clip(-1e9)
        vectors = (row.tobytes() for row in scorer.embeddings[new].astype(np.float32))
        a, places = np.nonzero(np.isfinite(scores) & facts["pairwise"])
        pairs = (
            numbers[new[a]].tolist(),
            numbers[near[a, places]].tolist(),
            scores[a, places].tolist(),
        )
        with store.writing() as revision:
            if not same:
                store.run("DELETE FROM scores")
                store.run("UPDATE crops SET embedding = NULL")
            update = "UPDATE crops SET embedding = ?, closeness = ? WHERE id = ?"
            store.connection.executemany(
                update, zip(vectors, closeness.tolist(), numbers[new].tolist(), strict=True)
            )
            store.connection.executemany(
                "REPLACE INTO scores VALUES (?, ?, ?)", zip(*pairs, strict=True)
            )
            for key, value in {"model": facts, "matched": last, "layout": revision}.items():
                store.set(key, value)
