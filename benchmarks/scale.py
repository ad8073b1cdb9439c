"""Long lists and many images: storage, ingest, memory and the workflow's own cost."""

import csv
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
import yaml

from benchmarks.material import Material, devices, drawn_pairs, ingested, named, trainer, write_list
from benchmarks.measuring import Figure, in_new_process, peak_megabytes, rates
from pairsight.config.runs import resolve_run
from pairsight.data.store.dataset import Dataset
from pairsight.tasks import get_spec, get_task
from pairsight.tasks.reid.data.identities import Members

ORIGINAL_PAIRS = 1_292_196
IMAGES, PAIRS, PER_IDENTITY = 10_000, 130_000, 10
ROOT = Path(__file__).parents[1]


def _lists(material: Material, name: str, rows: Any) -> dict[str, Path]:
    """With short validation and test lists beside it, no row of the training list is dropped."""
    data, lists = material.people(), {"train": write_list(material.work / f"{name}.csv", rows)}
    for split in ("val", "test"):
        pairs = np.random.default_rng(0).permutation(data.arrays[f"{split}_pairs"])[:100]
        lists[split] = write_list(material.work / f"{split}.csv", named(data, pairs))
    return lists


def _ingest(folder: Path, lists: dict[str, Path]) -> tuple[float, float]:
    start = time.perf_counter()
    ingested(folder, **lists)
    return time.perf_counter() - start, peak_megabytes()


def _write_original(pairs: Path, records: Path, remember: bool) -> tuple[float, float]:
    devices()
    from benchmarks.original.records import write_records

    start = time.perf_counter()
    with pairs.open(newline="", encoding="utf-8") as stream:
        next(rows := csv.reader(stream))
        write_records(rows, records, remember=remember)
    seconds, size = time.perf_counter() - start, records.stat().st_size
    records.unlink()
    return seconds, size / 1e6


def shards(material: Material) -> Iterator[Figure]:
    data, folder = material.people(), material.work / "shards"
    splits = [Members.from_arrays(data.arrays, split) for split in ("train", "val")]
    members = Members(
        np.concatenate([split.images for split in splits]),
        np.concatenate(
            [splits[0].identities, splits[1].identities + splits[0].identities.max() + 1]
        ),
        np.concatenate([split.cameras for split in splits]),
    )
    lists = _lists(material, "long", named(data, drawn_pairs(members, ORIGINAL_PAIRS)))
    # One ingest is short enough to fall in a slow spell, so it runs before and after each baseline.
    ingests, baselines = [in_new_process(_ingest, folder, lists)], {}
    for remember, against in ((False, "baseline"), (True, "baseline, files kept in memory")):
        records = material.work / "long.tfrecord"
        baselines[against] = in_new_process(_write_original, lists["train"], records, remember)
        ingests.append(in_new_process(_ingest, folder, lists))
    assert len(Dataset(folder).arrays["train_pairs"]) == ORIGINAL_PAIRS
    (seconds, peak), size = np.median(ingests, axis=0).tolist(), baselines["baseline"][1]
    work = f"Shards of {ORIGINAL_PAIRS:,} pairs over {len(members):,} images"
    for against, (theirs, _) in baselines.items():
        yield Figure(work, ORIGINAL_PAIRS / seconds, "pairs/s", ORIGINAL_PAIRS / theirs, against)
    stored = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    yield Figure(work, stored / 1e6, "MB", size)
    yield Figure(f"{work}, peak memory", peak, "MB")


def many_images(material: Material, count: int) -> list[str]:
    """Distinct JPEG files: the training images, each tinted so that none is a copy."""
    data, folder = material.people(), material.work / "many"
    files = [folder / f"{number // 1000}" / f"{number}.jpg" for number in range(count)]
    for number, file in enumerate(files):
        if not file.exists():
            pixels = data.images.load(data.arrays["train_images"][number % 2000])
            tints = np.random.default_rng(number).integers(256, size=(8, 4, 3), dtype=np.uint8)
            pixels = pixels // 2 + cv2.resize(tints, pixels.shape[1::-1]) // 2
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 75])[1])
    return list(map(str, files))


def _sized_lists(material: Material, images: int, pairs: int) -> dict[str, Path]:
    """Every image is in some pair, and every other pair is positive."""
    files, rng = np.array(many_images(material, images), object), np.random.default_rng(0)
    a = np.resize(rng.permutation(images), pairs)
    friends = a - a % PER_IDENTITY + (a + rng.integers(1, PER_IDENTITY, pairs)) % PER_IDENTITY
    strangers = (a + rng.integers(PER_IDENTITY, images - PER_IDENTITY, pairs)) % images
    labels = rng.integers(2, size=pairs)
    rows = zip(files[a], files[np.where(labels, friends, strangers)], labels.tolist(), strict=True)
    return _lists(material, f"{images}-{pairs}", rows)


def _training_memory(material: Material, folder: Path) -> float:
    keys = {"backbone": "small", "image_size": [128, 64], "validate_every": 0, "steps": 200}
    trainer(material, Dataset(folder), model="ContrastiveModel", **keys).train()
    return peak_megabytes()


def growth(material: Material) -> Iterator[Figure]:
    def measure(images: int, pairs: int) -> tuple[float, float]:
        folder = material.work / f"growth-{images}-{pairs}"
        seconds, _ = in_new_process(_ingest, folder, _sized_lists(material, images, pairs))
        return seconds, in_new_process(_training_memory, material, folder)

    base, against = measure(IMAGES, PAIRS), f"{IMAGES:,} images, {PAIRS:,} pairs"
    for name, images, pairs in (("pairs", 1, 10), ("images", 10, 1), ("pairs and images", 10, 10)):
        seconds, memory = measure(images * IMAGES, pairs * PAIRS)
        yield Figure(f"Ten times the {name}, ingest", seconds, "s", base[0], against)
        yield Figure(f"Ten times the {name}, training memory", memory, "MB", base[1], against)


def _snakemake(folder: Path) -> str:
    command = [sys.executable, "-m", "snakemake", "--snakefile", str(ROOT / "Snakefile"), "-c", "1"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stderr


def idle_workflow(material: Material) -> Iterator[Figure]:
    """The demo's config, cut to one step a run, on its own data and on 100,000 images."""
    config = yaml.safe_load((ROOT / "config" / "config.yaml").read_bytes())
    for run in config["runs"].values():
        run |= {"steps": 1, "summary_every": 0}
    lists = _sized_lists(material, 10 * IMAGES, 10 * PAIRS)
    large = {"datasets": {"demo": {split: str(path) for split, path in lists.items()}}}
    folders = {name: material.work / f"project-{name}" for name in ("demo", "large")}
    for folder, values in zip(folders.values(), (config, config | large), strict=True):
        (folder / "config").mkdir(parents=True)
        (folder / "config" / "config.yaml").write_text(yaml.safe_dump(values), encoding="utf-8")
        _snakemake(folder)

    def call(folder: Path) -> float:
        assert "Nothing to be done" in _snakemake(folder)
        return 1

    found = rates({name: partial(call, path) for name, path in folders.items()}, material.rounds)
    work = f"A workflow call with nothing to do, {10 * IMAGES:,} images"
    yield Figure(work, 1 / found["large"], "s", 1 / found["demo"], "the demo")


def _fit(folder: Path) -> tuple[float, float]:
    os.environ["PAIRSIGHT_CACHE"] = str(folder / "cache")
    on, task = devices(), get_task("reid")
    from pairsight.training.engine import JobEngine
    from pairsight.training.machine import Machine
    from pairsight.training.run import run

    values = {"dataset": "data", "model": "fitted", "weights": "none"}
    settings, start = resolve_run(get_spec(task.name), values), time.perf_counter()
    engine = JobEngine(task, Dataset(folder), Machine.of(on), None, checkpoints=folder / "run")
    run(engine, settings, folder / "run", {})
    return time.perf_counter() - start, peak_megabytes()


def fit_growth(material: Material) -> Iterator[Figure]:
    """The weights are random, which costs the same."""

    def measure(count: int) -> tuple[float, float]:
        rows = {"path": many_images(material, count), "identity": np.arange(count) // 4}
        pd.DataFrame(rows).to_csv(listed := material.work / "fit.csv", index=False)
        ingested(folder := material.work / f"fit-{count}", train=listed, test_fraction=0.02)
        return in_new_process(_fit, folder)

    few, many = measure(10_000), measure(100_000)
    for index, (what, measure_unit) in enumerate([("time", "s"), ("peak memory", "MB")]):
        work = f"`fitted` ResNet-18 on 100,000 images, {what}"
        yield Figure(work, many[index], measure_unit, few[index], "10,000 images")
