"""Training and embedding throughput, loading included."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any
from unittest import mock

import numpy as np

from benchmarks.material import ALIGN, Material, devices, drawn_pairs, named, trainer
from benchmarks.measuring import Figure, rates
from pairsight.core.sampling import Part, load_batch
from pairsight.tasks.reid.data.identities import Members

if TYPE_CHECKING:
    from pairsight.training.loop import Trainer

IMAGES = 32
EVERY_AUGMENTATION = {"crop": True, "flip": True, "shift": 0.04, "erase": 0.5, "rotate": 11}
RESNET = {"model": "embedding", "backbone": "resnet18", "image_size": [128, 64], "batch_size": 32}


def steps(stack: ExitStack, run: Trainer, count: int) -> Callable[[], float]:
    """A contestant that takes `count` steps as the training loop does."""
    pipeline = stack.enter_context(closing(run.pipeline(0, run.plan.steps)))

    def take() -> float:
        losses = [run.step([pipeline.next()], step, 1e-4)[0] for step in range(count)]
        assert np.isfinite(losses[-1]).all()
        return count

    return take


def _shares(name: str, run: Trainer, steps_per_second: float, peak: float) -> Iterator[Figure]:
    import tensorflow as tf

    from benchmarks.operations import operations

    def count() -> int:
        batch = load_batch(run.sampler, run.data.images.load, 0, Part())
        tensors = {key: tf.constant(values) for key, values in batch.items()}
        return operations(lambda: run.step.gradients(tensors, tf.constant(0, tf.int64)))

    done = count()
    with mock.patch.dict(os.environ, PAIRSIGHT_FAST_CONVOLUTIONS="0"):
        direct = count()
    for kind, work in (("as done", done), ("as direct convolutions", direct)):
        rate = work * steps_per_second
        yield Figure(f"{name}, {kind}", rate / 1e9, "GFLOP/s", peak / 1e9, "matrix product")


def original_model(material: Material) -> Iterator[Figure]:
    """Every side sends 32 images a step through the backbone."""
    data, runs = material.people(), {}
    for sampler, size in (("listed", IMAGES // 2), ("identities", IMAGES)):
        runs[sampler] = trainer(material, data, model=ALIGN, sampler=sampler, batch_size=size)
    import tensorflow as tf

    from benchmarks.operations import MatrixProduct
    from benchmarks.original.network import Original
    from benchmarks.original.records import read_records, write_records

    settings, records = runs["listed"].settings, material.work / "people.tfrecord"
    pairs = drawn_pairs(Members.from_arrays(data.arrays, "train"), 12_000)
    write_records(named(data, pairs), records)
    batches = iter(read_records(records, settings.image_size, IMAGES // 2, seed=0, flip=True))
    original = Original(runs["listed"].model.runner.get_weights(), settings)
    count = 3 if devices().kind == "CPU" else 50

    def baseline() -> float:
        scalars = tf.constant(1e-4), tf.constant(0, tf.int64)
        losses = [original.step(*next(batches), *scalars) for _ in range(count)]
        assert np.isfinite(losses[-1])
        return count

    with ExitStack() as stack:
        ours = {name: steps(stack, run, count) for name, run in runs.items()}
        found = rates(ours | {"baseline": baseline, "peak": MatrixProduct()}, material.rounds)
    per_step = {"listed": IMAGES // 2, "identities": IMAGES * settings.pairs_per_image}
    for name, run in runs.items():
        work = f"Training at 224x112, `{name}`"
        yield Figure(work, found[name] * per_step[name], "pairs/s", found["baseline"] * IMAGES / 2)
        yield from _shares(work, run, found[name], found["peak"])


def resnet(material: Material) -> Iterator[Figure]:
    """With last stride 2, as in torchreid's `resnet18`."""
    data, count = material.people(), 8 if devices().kind == "CPU" else 100
    images = data.arrays["train_images"][: 64 * count]
    from benchmarks.operations import MatrixProduct

    def embedder(run: Trainer) -> Callable[[], float]:
        return lambda: len(run.model.collect("embed", data.images.load, images)["embedding"])

    with ExitStack() as stack:
        contestants: dict[str, Callable[[], float]] = {"peak": MatrixProduct()}
        for fast in "01":
            with mock.patch.dict(os.environ, PAIRSIGHT_FAST_CONVOLUTIONS=fast):
                run = trainer(material, data, **RESNET, last_stride=2)
                own = {f"train{fast}": steps(stack, run, count), f"embed{fast}": embedder(run)}
                for trace in own.values():
                    trace()
            contestants |= own
        found = rates(contestants, material.rounds)
    for work, key, scale in (("training", "train", IMAGES), ("embedding", "embed", 1)):
        ours, direct = (found[key + fast] * scale for fast in "10")
        yield Figure(f"ResNet-18 {work}", ours, "images/s", direct, "direct convolutions")
    yield from _shares("ResNet-18 training", run, found["train1"], found["peak"])


def input_wait(material: Material) -> Iterator[Figure]:
    keys: dict[str, Any] = {"batch_size": IMAGES, "augment": EVERY_AUGMENTATION}
    keys["validate_every"] = 0
    run = trainer(material, material.people(), model=ALIGN, steps=25, log_every=5, **keys)
    small = trainer(material, run.data, **RESNET | keys, last_stride=2, steps=100, log_every=20)
    for name, each in (("224x112", run), ("ResNet-18", small)):
        # The first row holds the tracing, beside which any wait would look small.
        shares = [row["input_wait_share"] for row in each.train().history[1:]]
        yield Figure(f"Waiting for input, {name}", 100 * float(np.mean(shares)), "% of the time")
