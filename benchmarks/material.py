"""The data and the runs that the benchmarks share. Importing it does not start TensorFlow."""

from __future__ import annotations

import csv
import os
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pairsight.config.loading import parse_dataset
from pairsight.config.runs import resolve_run
from pairsight.core.budget import budget
from pairsight.core.settings import JobSettings
from pairsight.data.store.dataset import Dataset
from pairsight.data.store.ingest import ingest
from pairsight.runtime import start_tensorflow
from pairsight.tasks import get_spec, get_task
from pairsight.tasks.reid.data.identities import Members, training_pairs
from pairsight.training.gpus import visible_gpus

if TYPE_CHECKING:
    from pairsight.training.devices import Devices
    from pairsight.training.loop import Trainer

ALIGN = "MultiHeadAttentionBaseModel_set_share_softmax"
THREADS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

Row = tuple[str, str, int]


class Skipped(Exception):
    """A benchmark lacks its data."""


@dataclass(frozen=True)
class Material:
    work: Path
    market: Path | None
    omniglot: Path | None
    rounds: int = 5

    def people(self) -> Dataset:
        """Market-1501 or else the synthetic pedestrians, which have the same size and format."""
        folder = self.work / "people"
        if (folder / "manifest.json").exists():
            return Dataset(folder)
        if self.market:
            return ingested(folder, train=self.market, val_fraction=0.05)
        from pairsight.tasks.reid.synthetic.dataset import draw_pedestrians

        draw_pedestrians(drawn := self.work / "pedestrians")
        splits = ("train", "val", "test", "query", "gallery")
        return ingested(folder, **{split: drawn / f"{split}.csv" for split in splits})


def ingested(folder: Path, **keys: Any) -> Dataset:
    keys = {key: str(value) if isinstance(value, Path) else value for key, value in keys.items()}
    dataset, task = parse_dataset(keys, "dataset"), get_task("reid")
    ingest(task.read(dataset), dataset, lambda scanned: task.arrange(scanned, dataset), folder)
    return Dataset(folder)


def named(data: Dataset, pairs: np.ndarray) -> list[Row]:
    return list(zip(*data.names[pairs[:, :2].T].tolist(), pairs[:, 2].tolist(), strict=True))


def drawn_pairs(members: Members, count: int) -> np.ndarray:
    """`count` shuffled pairs by the original's recipe."""
    rng = np.random.default_rng(0)
    return rng.permutation(training_pairs(members, count // (5 * len(members)) + 1, rng))[:count]


def write_list(path: Path, rows: Iterable[Sequence[Any]]) -> Path:
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream)
        writer.writerow(("image_a", "image_b", "label"))
        writer.writerows(rows)
    return path


@cache
def devices() -> Devices:
    """One GPU if there is one, since the baseline cannot use more, and otherwise every core."""
    if gpus := visible_gpus():
        os.environ["CUDA_VISIBLE_DEVICES"] = gpus[0]
    start_tensorflow()
    from pairsight.training.devices import open_devices

    return open_devices(JobSettings(), THREADS)


def trainer(material: Material, data: Dataset, on: Devices | None = None, **keys: Any) -> Trainer:
    """What the workflow's `train` job builds for a run with these keys."""
    on, task = on or devices(), get_task("reid")
    from pairsight.backbones.convert import prepare_all
    from pairsight.training.loop import Trainer
    from pairsight.training.setup import initial_model

    usual = {"dataset": "data", "weights": "none", "steps": 100_000, "summary_every": 0}
    settings = resolve_run(get_spec(task.name), usual | keys)
    folder, weights = Path(tempfile.mkdtemp(dir=material.work)), None
    if settings.weights.source != "none":
        prepare_all(settings.starting_weights(), weights := folder / "start.safetensors")
    sampler = task.sampler(settings, data)
    plan = budget(settings, sampler.batch_size, sampler.batches_per_epoch)
    model, _ = initial_model(task, settings, data, plan, on, weights)
    return Trainer(model, data, sampler, plan, folder / "checkpoints")
