"""A regression task that traces in a moment, and whose gradients are easy to write down."""

from types import SimpleNamespace

import keras
import numpy as np
import tensorflow as tf

from pairsight.backbones.normalization import BatchNorm
from pairsight.core.budget import budget
from pairsight.core.network import Network, Objective
from pairsight.core.replicas import Dropout, mean_share
from pairsight.core.sampling import BatchPlan, Sampler, shuffled_rows
from pairsight.core.settings import RunSettings
from pairsight.training.devices import Devices
from pairsight.training.loop import Trainer
from pairsight.training.setup import initial_model

IMAGES = np.random.default_rng(0).integers(0, 256, (32, 2, 1, 3), np.uint8)
INPUTS = IMAGES.reshape(32, 6) / 128 - 1
TARGETS = (INPUTS @ np.arange(-2.0, 4.0) + 1).astype(np.float32)


class ToyRun(RunSettings):
    noisy: bool = False
    """Batch norm and dropout between the two layers."""
    dropout: float = 0.25
    loss_factor: float = 1


class ToyNetwork(Network):
    def __init__(self, settings, norm):
        super().__init__(name="network")
        self.noisy, self.factor = settings.noisy, settings.loss_factor
        self.body = keras.layers.Dense(4, name="body")
        if self.noisy:
            self.norm = BatchNorm(norm, scale=True, epsilon=1e-3, name="norm")
            self.dropout = Dropout(settings.dropout, name="dropout")
        self.head = keras.layers.Dense(1, name="head")
        self.predict(IMAGES[:1])

    def predict(self, images, training=False):
        hidden = self.body(tf.reshape(tf.cast(images, tf.float32), (-1, 6)) / 128 - 1)
        if self.noisy:
            hidden = self.dropout(self.norm(hidden, training=training), training=training)
        return {"value": self.head(hidden)[:, 0]}

    def objective(self, batch):
        errors = (
            tf.cast(self.predict(batch["images"], True)["value"], tf.float32) - batch["targets"]
        )
        return Objective({"square": self.factor * mean_share(errors**2 / 2)})


class ToySampler(Sampler):
    def __init__(self, settings):
        self.seed, self.batch_size = settings.seed, settings.batch_size
        self.batches_per_epoch = len(IMAGES) / self.batch_size
        self.poisoned = None
        """The number of a batch whose targets are not numbers."""

    def plan(self, number, part):
        slots = part.of(self.batch_size)
        rows = shuffled_rows(self.seed, number, self.batch_size, len(IMAGES))[slots]
        factor = np.float32("nan" if number == self.poisoned else 1)
        return BatchPlan(rows, slots, {"targets": TARGETS[rows] * factor})

    def example(self, image, row, rng):
        return {"images": image}


class ToyTask:
    """Keeps the weights of each validation. `scores`, if given, are its results in turn."""

    def __init__(self, scores=None):
        self.scores, self.validated = scores and iter(scores), []

    def network(self, settings, meta, norm):
        return ToyNetwork(settings, norm)

    def validate(self, model, data):
        self.validated.append(model.runner.get_weights())
        if self.scores:
            return {"score": next(self.scores)}
        return {
            "score": -float(np.mean((model.runner.run("predict", IMAGES)["value"] - TARGETS) ** 2))
        }

    def pictures(self, model, data):
        return {"examples": [IMAGES[0]]}


class ToyData:
    meta, images = {}, SimpleNamespace(load=IMAGES.__getitem__)


def trainer(checkpoints, devices=None, summaries=None, scores=None, **values):
    settings = ToyRun.model_validate(
        {"dataset": "toy", "model": "toy", "backbone": "small", "image_size": [2, 1]}
        | {"steps": 8, "batch_size": 8, "schedule": "fixed", "learning_rate": 0.02}
        | {"weight_decay": 0, "summary_every": 0, "validate_every": 0}
        | values
    )
    sampler = ToySampler(settings)
    plan = budget(settings, sampler.batch_size, sampler.batches_per_epoch)
    model, _ = initial_model(ToyTask(scores), settings, ToyData, plan, devices or Devices())
    return Trainer(model, ToyData, sampler, plan, checkpoints, summaries)
