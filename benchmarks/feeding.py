"""The input pipeline: how it grows with the cores, and what large photos cost it."""

import multiprocessing
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

import cv2
import numpy as np
import psutil
from PIL import Image

from benchmarks.material import ALIGN, THREADS, Material, Skipped, devices, ingested, trainer
from benchmarks.measuring import Figure, rates
from benchmarks.training import EVERY_AUGMENTATION, IMAGES, RESNET, steps
from pairsight.core.sampling import Part, load_batch
from pairsight.data.shrinking import USUAL_SIDE

PHOTO = (4000, 3000)
BATCHES = 150
"""So many that those made ahead, during another's turn, do not count for much."""


def _confine(cores: list[int]) -> None:
    """Every thread of this process and of its loaders."""
    for process in (psutil.Process(), *psutil.Process().children()):
        for thread in process.threads():
            os.sched_setaffinity(thread.id, cores)


def scaling(material: Material) -> Iterator[Figure]:
    if not hasattr(os, "sched_setaffinity") or THREADS < 2:
        raise Skipped("it needs Linux, and two cores")
    keys: dict[str, Any] = {"model": ALIGN, "batch_size": IMAGES, "augment": EVERY_AUGMENTATION}
    run = trainer(material, material.people(), **keys)
    from pairsight.training.pipeline import Pipeline

    cores = sorted(os.sched_getaffinity(0))
    batch = partial(load_batch, run.sampler, run.data.images.load)
    images = len(batch(0, Part(0, 1))["images"])
    counts = sorted({1, 2, THREADS})

    def contestant(stack: ExitStack, count: int) -> Callable[[], float]:
        pipeline = Pipeline(batch, devices(), 0, 10**6, count)
        stack.callback(pipeline.close)

        def take() -> float:
            _confine(cores[:count])
            return sum(len(pipeline.next()["images"]) for _ in range(BATCHES * count))

        return take

    def alone(core: int) -> None:
        os.sched_setaffinity(0, [core])
        for number in range(BATCHES):
            batch(number, Part(0, 1))

    def apart(count: int) -> float:
        """What the machine allows: cores that are threads of one, or are shared, add less."""
        start = multiprocessing.get_context("fork").Process
        processes = [start(target=alone, args=(core,)) for core in cores[:count]]
        for process in processes:
            process.start()
        for process in processes:
            process.join()
        return count * BATCHES * images

    with ExitStack() as stack:
        contestants = {str(n): contestant(stack, n) for n in counts}
        contestants |= {f"{n} apart": partial(apart, n) for n in counts}
        found = rates(contestants, material.rounds)
    for count in counts[1:]:
        work = f"Input pipeline at 224x112 on {count} cores"
        yield Figure(work, found[str(count)], "images/s", found["1"], "one core")
        work = f"Its work in {count} processes that share nothing"
        yield Figure(work, found[f"{count} apart"], "images/s", found["1 apart"], "one")


def _draw_photos(material: Material, identities: int = 12, each: int = 4) -> None:
    """Synthetic, with detail at every scale: about 4 MB each, as a phone's are."""
    rng = np.random.default_rng(0)
    scales = [rng.normal(0, 14, (3 * n, 4 * n, 3)).astype(np.float32) for n in (8, 40, 200, 500)]
    detail = sum(cv2.resize(scale, PHOTO) for scale in scales)
    for number in range(identities * each):
        colours = cv2.resize(rng.uniform(60, 200, (3, 4, 3)).astype(np.float32), PHOTO)
        photo = Image.fromarray((colours + detail).clip(0, 255).astype(np.uint8))
        for kind in ("photos", "thumbnails"):
            (folder := material.work / kind / f"who{number // each}").mkdir(0o777, True, True)
            photo.save(folder / f"{number}.jpg", quality=90)
            photo.thumbnail((USUAL_SIDE, USUAL_SIDE))


def photos(material: Material) -> Iterator[Figure]:
    _draw_photos(material)
    sides = {"shrunk": ("photos", USUAL_SIDE), "thumbnails": ("thumbnails", None)}
    sides["whole"] = ("photos", None)
    keys = RESNET | {"last_stride": 2, "batch_size": 16}
    with ExitStack() as stack:
        training, loading, size = {}, {}, {}
        for name, (kind, side) in sides.items():
            data = ingested(material.work / name, train=material.work / kind, max_side=side)
            size[name] = sum(file.stat().st_size for file in data.folder.glob("shards/*")) / 1e6
            loading[name] = lambda data=data: len(list(map(data.images.load, range(8))))
            if name != "whole":
                training[name] = steps(stack, trainer(material, data, **keys), 12)
        trained, loaded = (rates(sides, material.rounds) for sides in (training, loading))
    ours, theirs = (keys["batch_size"] * trained[name] for name in ("shrunk", "thumbnails"))
    yield Figure("Training ResNet-18 on 12-megapixel JPEGs", ours, "images/s", theirs, "thumbnails")
    for name in ("thumbnails", "whole"):
        yield Figure("Loading them", loaded["shrunk"], "images/s", loaded[name], name)
    yield Figure("Their shards", size["shrunk"], "MB", size["whole"], "whole")
