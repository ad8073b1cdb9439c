"""`group` and `review` on many simulated embeddings."""

import time
from collections.abc import Iterator

import numpy as np

from benchmarks.material import Material
from benchmarks.measuring import Figure, in_new_process, peak_megabytes
from pairsight.tasks.reid.evaluation.verification import calibrate
from pairsight.tasks.reid.models.fitted.solve import unit
from pairsight.tasks.reid.retrieval import grouping, suspects
from pairsight.tasks.reid.retrieval.scorer import Scorer

WIDTH, PER_IDENTITY = 256, 10


def _answer(job: str, count: int) -> tuple[float, float]:
    rng, identities = np.random.default_rng(0), np.arange(count) // PER_IDENTITY
    centres = rng.standard_normal((count // PER_IDENTITY, WIDTH), np.float32)[identities]
    space = Scorer(unit(centres + rng.standard_normal(centres.shape, np.float32)))
    firsts = np.arange(0, 5000, PER_IDENTITY)
    scores = [space.scores(firsts, firsts + step) for step in (1, PER_IDENTITY)]
    calibration = calibrate(np.concatenate(scores), np.repeat([1, 0], len(firsts)))
    start = time.perf_counter()
    if job == "group":
        assert len(grouping.group(space, calibration)) == count // PER_IDENTITY
    else:
        suspects.find_suspects(space, np.arange(count), identities, calibration["threshold"])
    return time.perf_counter() - start, peak_megabytes()


def many_embeddings(_: Material) -> Iterator[Figure]:
    for job in ("group", "review"):
        for count in (10_000, 100_000):
            seconds, memory = in_new_process(_answer, job, count)
            yield Figure(f"`{job}` of {count:,} embeddings", seconds, "s")
            yield Figure(f"`{job}` of {count:,} embeddings, peak memory", memory, "MB")
