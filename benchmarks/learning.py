"""How soon training reaches the validation AUC at which the baseline ends."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.material import ALIGN, Material, Skipped, ingested, named, trainer
from benchmarks.measuring import Figure
from pairsight.data.store.dataset import Dataset
from pairsight.training.schedules import learning_rate

SEEDS = (0, 1, 2)
BASELINE_STEPS, OWN_STEPS, VALIDATE_EVERY = 1200, 500, 25
SHRUNK = {
    "model": ALIGN,
    "endpoint": "Mixed_3c",
    "image_size": [48, 48],
    "width": 64,
    "dropout": 0,  # with it, this narrow model hardly learns in so short a run
    "batch_size": 32,
    "augment": {"flip": False, "shift": 0.06},
    "optimizer": "adam",
    "schedule": {"name": "cosine", "warmup": 0.05},
}


def baseline(material: Material, data: Dataset, **keys: Any) -> tuple[float, float]:
    """The seconds that it trains, and its validation AUC then."""
    run = trainer(material, data, **SHRUNK | keys, sampler="listed")
    import tensorflow as tf

    from benchmarks.original.network import Original
    from benchmarks.original.records import read_records, write_records

    settings, plan = run.settings, run.plan
    files = {split: material.work / f"omniglot-{split}.tfrecord" for split in ("train", "val")}
    for split, file in files.items():
        pairs = np.random.default_rng(settings.seed).permutation(data.arrays[f"{split}_pairs"])
        write_records(named(data, pairs), file)
    original = Original(run.model.runner.get_weights(), settings, plan.batch_norm_momentum)
    start = time.perf_counter()
    options = {"seed": settings.seed, "shift": settings.augment.shift}
    batches = read_records(files["train"], settings.image_size, plan.batch_size, **options)
    for step, batch in enumerate(batches.take(plan.steps)):
        rate = tf.constant(learning_rate(settings, plan, step), tf.float32)
        loss = original.step(*batch, rate, tf.constant(step, tf.int64))
    assert np.isfinite(loss)
    seconds = time.perf_counter() - start
    results = [
        (labels, original.score(a, b))
        for a, b, labels in read_records(files["val"], settings.image_size, 100)
    ]
    return seconds, float(roc_auc_score(*map(np.concatenate, zip(*results, strict=True))))


def curve(material: Material, data: Dataset, **keys: Any) -> list[tuple[float, float]]:
    """Pairsight's seconds of training, without those of validation, and its validation AUC."""
    every = {"validate_every": VALIDATE_EVERY, "log_every": VALIDATE_EVERY}
    run = trainer(material, data, **SHRUNK | every | {"sampler": "identities"} | keys)
    history, examples = run.train().history, VALIDATE_EVERY * run.plan.batch_size
    seconds = np.cumsum([examples / row["examples_per_second"] for row in history])
    return [(float(at), row["val_auc"]) for at, row in zip(seconds, history, strict=True)]


def time_to(target: float, points: list[tuple[float, float]]) -> float:
    """When the curve reaches `target` for good. A first crossing may be mere noise."""
    held = list(takewhile(lambda point: point[1] >= target, reversed(points)))
    return held[-1][0] if held else math.inf


def omniglot(material: Material) -> Dataset:
    if not material.omniglot:
        raise Skipped("it needs Omniglot's pair lists. Give their folder with --omniglot.")
    lists = {split: material.omniglot / f"{split}.csv" for split in ("train", "val", "test")}
    return ingested(material.work / "omniglot", **lists)


def time_to_auc(material: Material) -> Iterator[Figure]:
    data, times = omniglot(material), []
    for seed in SEEDS:
        seconds, target = baseline(material, data, seed=seed, steps=BASELINE_STEPS)
        points = curve(material, data, seed=seed, steps=OWN_STEPS)
        times.append((time_to(target, points), seconds))
        yield Figure(f"Omniglot, seed {seed}, time to AUC {target:.3f}", times[-1][0], "s", seconds)
        yield Figure(
            f"Omniglot, seed {seed}, AUC after {points[-1][0]:.0f} s", points[-1][1], "", target
        )
    ours, theirs = map(statistics.mean, zip(*times, strict=True))
    yield Figure("Omniglot, mean time to the baseline's last AUC", ours, "s", theirs)
