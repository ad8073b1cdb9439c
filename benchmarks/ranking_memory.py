"""Time and peak memory of `pairsight score ranking` on simulated embeddings.

python benchmarks/ranking_memory.py [--gallery 159130] [--rerank]
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from pairsight.files import to_json
from pairsight.tasks.reid.evaluation.arrays import score_arrays
from pairsight.tasks.reid.evaluation.protocol import Labels
from pairsight.tasks.reid.evaluation.ranking import cosine, rank

# As in Market-1501.
IMAGES_PER_IDENTITY = 21
CAMERAS = 6


def write_arrays(folder: Path, queries: int, gallery: int, width: int) -> None:
    random = np.random.default_rng(0)
    centres = random.standard_normal((max(1, gallery // IMAGES_PER_IDENTITY), width), np.float32)
    for name, size in (("query", queries), ("gallery", gallery)):
        identities = random.integers(len(centres), size=size)
        embeddings = centres[identities] + 2.3 * random.standard_normal((size, width), np.float32)
        cameras = random.integers(CAMERAS, size=size)
        np.savez(folder / name, embeddings=embeddings, identities=identities, cameras=cameras)


def seconds_given_scores(folder: Path) -> float:
    """The time that `rank` takes, less the time it waits for scores."""
    query, gallery = (np.load(folder / f"{name}.npz") for name in ("query", "gallery"))
    labels = [Labels(side["identities"], side["cameras"]) for side in (query, gallery)]
    similarity = cosine(query["embeddings"], gallery["embeddings"])
    waits = []

    def timed(rows: slice) -> np.ndarray:
        start = time.perf_counter()
        scores = similarity(rows)
        waits.append(time.perf_counter() - start)
        return scores

    start = time.perf_counter()
    rank(*labels, timed)
    return time.perf_counter() - start - sum(waits)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queries", type=int, default=3368)
    parser.add_argument("--gallery", type=int, default=159_130)
    parser.add_argument("--width", type=int, default=512)
    parser.add_argument("--rerank", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # Another process makes the input, so that its memory is not counted.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(write_arrays, (folder, options.queries, options.gallery, options.width))
        start = time.perf_counter()
        result = score_arrays(folder / "query.npz", folder / "gallery.npz", rerank=options.rerank)
        figures = {"seconds": time.perf_counter() - start}
        unit = 1 if sys.platform == "darwin" else 1024
        figures["peak_gb"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
        if not options.rerank:
            figures["seconds_given_scores"] = seconds_given_scores(folder)
    print(to_json(vars(options) | figures | {"mAP": result["mAP"]}, indent=None))


if __name__ == "__main__":
    main()
