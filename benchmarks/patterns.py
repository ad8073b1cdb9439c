"""A model that matches patterns: beside SIFT, with its subjects blanked, and in a large gallery.

usage: python -m benchmarks.patterns MODEL QUERY.csv GALLERY.csv
"""

import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import faiss
import numpy as np
import pandas as pd

import pairsight
from benchmarks.main import line
from benchmarks.measuring import Figure, in_new_process, peak_megabytes
from pairsight.data.images import load
from pairsight.tasks.reid.encoding import cell_scorer
from pairsight.tasks.reid.retrieval.cell_index import records
from pairsight.tasks.reid.retrieval.scorer import SHORTLIST

KEYPOINTS, PIXELS, NEIGHBOURS = 800, 384 * 576, 20
MOST_MOVE = 0.25, 0.25, 0.6
"""Of a keypoint that may vote: in its place and its log size."""


def _sift(path: str) -> tuple[np.ndarray, np.ndarray]:
    """Upright RootSIFT, and each keypoint's place as shares of the sides with its log size."""
    grey = cv2.cvtColor(load(path), cv2.COLOR_RGB2GRAY)
    finder, scale = cv2.SIFT_create(KEYPOINTS, contrastThreshold=0.01), (PIXELS / grey.size) ** 0.5
    grey = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    points = list({(point.pt, point.size): point for point in finder.detect(grey)}.values())
    for point in points:
        point.angle = 0
    points, found = finder.compute(grey, points)
    places = [[*np.divide(point.pt, grey.shape[::-1]), np.log2(point.size)] for point in points]
    return np.sqrt(found / found.sum(axis=1, keepdims=True)), np.array(places)


def sift_firsts(queries: list[str], gallery: list[str]) -> np.ndarray:
    """LNBNN: a keypoint votes once for each photo among its neighbours, by its lead."""
    known, places = zip(*map(_sift, gallery), strict=True)
    owners, vectors = np.arange(len(known)).repeat([*map(len, known)]), np.concatenate(known)
    index = faiss.index_factory(128, f"IVF{int(len(vectors) ** 0.5)},Flat")
    index.cp.niter, index.cp.max_points_per_centroid, index.nprobe = 5, 64, 8
    index.train(vectors)
    index.add(vectors)
    firsts, ends = [], np.concatenate(places)
    for asking, starts in map(_sift, queries):
        distances, rows = index.search(asking, NEIGHBOURS + 1)
        near = (np.abs(ends[rows[:, :-1]] - starts[:, None]) < MOST_MOVE).all(axis=2)
        votes = np.zeros((len(rows), len(gallery)))
        cells = np.arange(len(rows))[:, None], owners[rows[:, :-1]]
        np.maximum.at(votes, cells, near * (distances[:, -1:] - distances[:, :-1]))
        firsts.append(votes[rows[:, -1] >= 0].sum(axis=0).argmax())
    return np.array(firsts)


def _blanked(path: str) -> np.ndarray:
    """Without the ellipse that fills a crop, which leaves its four corners."""
    image = load(path)
    size = image.shape[1::-1]
    return np.asarray(cv2.ellipse(image, ((size[0] / 2, size[1] / 2), size, 0), (128,) * 3, -1))


def _large(folder: str, real: np.ndarray, count: int) -> tuple[float, float, float]:
    """Synthetic photos, each of cells drawn from all the real ones."""
    rng, rows = np.random.default_rng(0), np.resize(real, count)
    for row in rows[len(real) :]:
        owners, cells = (
            rng.integers(len(real), size=len(row["words"])),
            np.arange(len(row["words"])),
        )
        row["cells"], row["words"] = real["cells"][owners, cells], real["words"][owners, cells]
    scorer, seconds = cell_scorer(pairsight.load(folder).model, rows, SHORTLIST), []
    for query in range(8):
        start = time.perf_counter()
        scorer.best_matches(np.array([query]), np.arange(8, count), 10)
        seconds.append(time.perf_counter() - start)
    return seconds[0], float(np.median(seconds[1:])), peak_megabytes()


def figures(folder: str, *lists: str) -> Iterator[Figure]:
    model, tables = pairsight.load(folder).model, [pd.read_csv(file) for file in lists]
    paths = [
        [str(Path(f).parent / p) for p in t["path"]] for f, t in zip(lists, tables, strict=True)
    ]
    asked, known = (table["identity"].to_numpy() for table in tables)
    sides = np.arange(len(asked)), len(asked) + np.arange(len(known))

    def encoded(read: Callable[[str], np.ndarray]) -> np.ndarray:
        return records(model.collect("encode", read, paths[0] + paths[1]), model.calibration)

    def rank1(rows: np.ndarray) -> float:
        firsts = cell_scorer(model, rows, SHORTLIST).best_matches(*sides, 1)[0][:, 0]
        return 100 * float(np.mean(known[firsts] == asked))

    times = [time.perf_counter()]
    ours = rank1(rows := encoded(load))
    times.append(time.perf_counter())
    theirs = 100 * float(np.mean(known[sift_firsts(*paths)] == asked))
    spent = np.diff([*times, time.perf_counter()])
    yield Figure("Rank-1", ours, "%", theirs, "SIFT")
    yield Figure("Encoding and ranking", spent[0], "s", spent[1], "SIFT")
    blank, chance = encoded(_blanked), 100 * float(np.mean(asked[:, None] == known))
    blank["embedding"] = rows["embedding"] = 0
    yield Figure("Rank-1 of the cells alone", rank1(rows), "%")
    yield Figure("The same with the subjects blanked out", rank1(blank), "%", chance, "chance")
    yield Figure("Index", rows.itemsize / 1000, "KB a photo")
    for count in (1000, 10_000):
        first, later, memory = in_new_process(_large, folder, rows, count)
        yield Figure(f"First query in {count:,} photos, which sorts their cells", first, "s")
        yield Figure(f"Each further query in {count:,} photos", later, "s")
        yield Figure(f"Peak memory for {count:,} photos", memory, "MB")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    for figure in figures(*sys.argv[1:]):
        print(line(figure), flush=True)
