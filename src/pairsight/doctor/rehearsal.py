"""A few steps of a tiny network, through the code that a run uses."""

from collections.abc import Mapping
from contextlib import closing

import keras
import numpy as np
import tensorflow as tf

from pairsight.backbones.build import named_variables
from pairsight.backbones.normalization import BatchNorm, NormSettings
from pairsight.core.network import Network, Objective
from pairsight.core.replicas import Tensor, gather, mean_share
from pairsight.core.sampling import Batch, Part
from pairsight.core.settings import RunSettings
from pairsight.training.devices import Devices
from pairsight.training.optimizers import Optimizer
from pairsight.training.pipeline import Pipeline
from pairsight.training.step import TrainStep

SIDE, STEPS, RATE = 16, 4, 0.02
SETTINGS = RunSettings.model_validate(
    {"dataset": "", "model": "", "backbone": "", "image_size": SIDE, "steps": STEPS}
)


class Tiny(Network):
    """Calls on cuDNN and cuBLAS, and on each kind of exchange between replicas."""

    def __init__(self) -> None:
        super().__init__(name="network")
        start = keras.initializers.HeNormal(seed=0)
        self.convolution = keras.layers.Conv2D(8, 3, kernel_initializer=start, name="convolution")
        self.norm = BatchNorm(NormSettings(), scale=True, epsilon=1e-3, name="norm")
        self.convolution.build((None, SIDE, SIDE, 3))
        self.norm.build((None, SIDE - 2, SIDE - 2, 8))

    def objective(self, batch: Mapping[str, Tensor]) -> Objective:
        maps = self.convolution(tf.cast(batch["images"], tf.float32) / 128 - 1)
        maps = tf.nn.max_pool2d(tf.nn.relu(self.norm(maps, training=True)), 2, 2, "VALID")
        vectors = tf.reduce_mean(maps, (1, 2))
        products = tf.matmul(vectors, gather(vectors), transpose_b=True)
        return Objective({"product": mean_share(products)})


def losses(devices: Devices, batch_size: int) -> np.ndarray:
    """Of each step. Any devices should give the same."""
    images = np.random.default_rng(0).integers(0, 256, (batch_size, SIDE, SIDE, 3), np.uint8)

    def load(_: int, part: Part) -> Batch:
        return {"images": images[part.of(batch_size)]}

    with devices.strategy.scope():
        network = Tiny()
        optimizer = Optimizer(SETTINGS, named_variables(network), network.decays)
    step = TrainStep(network, optimizer, SETTINGS, devices)
    with closing(Pipeline(load, devices, 0, STEPS)) as pipeline:
        values = step.looped(pipeline.next_in_graph)(0, [RATE] * STEPS).values
        pipeline.check()
    return np.asarray(values.numpy()[:, 0])
