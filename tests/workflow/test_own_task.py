"""A fifth task, which estimates a number from an image. This file is the project's plugin."""

import json
import shutil

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from PIL import Image

import pairsight
from pairsight.backbones.build import build_backbone
from pairsight.core.network import Network, Objective
from pairsight.core.replicas import mean_share
from pairsight.core.sampling import BatchPlan, Sampler, shuffled_rows
from pairsight.core.settings import RunSettings, TaskSpec
from pairsight.core.task import Task
from pairsight.data import images
from pairsight.data.lists import IMAGE, Lists, Role, read_table
from pairsight.data.settings import DatasetSettings
from pairsight.data.splits import assign, missing_fractions
from pairsight.data.store.dataset import Arranged
from pairsight.evaluation.results import Evaluation

pytestmark = pytest.mark.slow


class Regressor(Network):
    def __init__(self, settings, norm):
        super().__init__(name="network")
        self.top, size = settings.top_endpoint(), settings.image_size
        self.backbone = build_backbone("small", endpoints=[self.top], image_size=size, norm=norm)
        self.head = keras.layers.Dense(1, name="head")
        self.head.build((None, self.backbone.output[self.top].shape[-1]))

    def predict(self, images, training=False):
        maps = self.backbone(tf.cast(images, tf.float32), training=training)[self.top]
        return {"value": self.head(tf.reduce_mean(maps, (1, 2)))[:, 0]}

    def objective(self, batch):
        errors = self.predict(batch["images"], True)["value"] - batch["values"]
        return Objective({"square": mean_share(errors**2)})


class Rows(Sampler):
    def __init__(self, settings, data):
        self.seed, self.batch_size, self.arrays = settings.seed, settings.batch_size, data.arrays
        self.count = len(data.arrays["train_images"])
        self.batches_per_epoch = self.count / self.batch_size

    def plan(self, number, part):
        slots = part.of(self.batch_size)
        rows = shuffled_rows(self.seed, number, self.batch_size, self.count)[slots]
        targets = {"values": self.arrays["train_values"][rows]}
        return BatchPlan(self.arrays["train_images"][rows], slots, targets)

    def example(self, image, row, rng):
        return {"images": image[:, :: rng.choice([1, -1])]}


def estimates(model, data, split):
    found = model.collect("predict", data.images.load, data.arrays[f"{split}_images"])["value"]
    truth = data.arrays[f"{split}_values"]
    explained = float(1 - np.mean((found - truth) ** 2) / truth.var())
    return {"explained": explained}, pd.DataFrame({"truth": truth, "found": found})


class Measure(Task):
    sampler = Rows

    def read(self, dataset):
        lists = Lists()
        lists.frames["train"] = read_table(dataset.train, [IMAGE, Role("value")], dataset, lists)
        return lists

    def describe(self, scanned):
        return {"images": len(scanned.names)}

    def arrange(self, scanned, dataset):
        rows, arranged = scanned.frames["train"], Arranged({}, {}, {})
        rng = np.random.default_rng(dataset.split_seed)
        places = assign(len(rows), missing_fractions(dataset, scanned.frames), rng)
        for split, part in rows.groupby(places):
            arranged.images[split] = arranged.arrays[f"{split}_images"] = part["image"].to_numpy()
            arranged.arrays[f"{split}_values"] = part["value"].to_numpy(np.float32)
            arranged.counts[split] = {"images": len(part)}
        return arranged

    def network(self, settings, meta, norm):
        return Regressor(settings, norm)

    def validate(self, model, data):
        return estimates(model, data, "val")[0]

    def evaluate(self, model, data, others):
        metrics, scores = estimates(model, data, "test")
        return Evaluation(metrics, ["explained"], scores, "The share of variance explained.")

    def predict(self, model, references):
        values = model.collect("predict", images.load, references)["value"]
        return [{"value": value} for value in values.tolist()]


PRESET = {"backbone": "small", "endpoint": "stage1", "weights": "none", "image_size": 8}
PRESET |= {"optimizer": "adam", "learning_rate": 0.02, "batch_size": 16, "steps": 150}
pairsight.register_task(
    TaskSpec("measure", Measure, DatasetSettings, RunSettings, {"tiny": PRESET})
)


def test_it_reaches_the_report_and_predicts(tmp_path):
    from support.project import Project

    datasets = {"greys": {"task": "measure", "train": "greys.csv"}}
    config = {"datasets": datasets, "runs": {"light": {"dataset": "greys", "model": "tiny"}}}
    project = Project.create(tmp_path, config | {"plugins": ["measure"]})
    shutil.copy(__file__, project / "measure.py")
    for level in range(200):
        Image.new("L", (8, 8), level).save(project / f"{level}.png")
    (project / "greys.csv").write_text("".join(f"{n}.png,{n / 200}\n" for n in range(200)))
    project.snakemake()
    explained = json.loads((project / "results/light/metrics.json").read_text())["explained"]
    assert explained > 0.9
    assert (
        f"light reaches explained {explained:.1%}" in (project / "results/report.html").read_text()
    )
    (record,) = pairsight.load(project / "results/light").predict(project / "150.png")
    assert abs(record["value"] - 0.75) < 0.1
