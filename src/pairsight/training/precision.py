"""`precision: auto`: bfloat16 on a CPU that has instructions for it, if a trial shows a gain."""

import logging
import timeit
from collections.abc import Callable
from functools import cache
from pathlib import Path

import keras
import tensorflow as tf

from pairsight.backbones.convolution import Convolution, fast_convolutions
from pairsight.backbones.normalization import BatchNorm, NormSettings
from pairsight.core.settings import RunSettings
from pairsight.training.devices import Devices

CPU_INFO, FLAGS = Path("/proc/cpuinfo"), {"avx512_bf16", "amx_bf16"}
LEAST_GAIN, ROUNDS = 1.2, 5
"""The margin keeps the choice the same from one run to the next."""

log = logging.getLogger(__name__)


def _step(precision: str) -> Callable[[], object]:
    """The gradients of a typical layer."""
    convolution = Convolution(128, 3, padding="same", use_bias=False, dtype=precision)
    norm = BatchNorm(NormSettings(), scale=True, epsilon=1e-5, name="norm", dtype=precision)
    maps = tf.random.stateless_normal((32, 16, 8, 128), (0, 0), dtype=convolution.compute_dtype)
    norm(convolution(maps[:2]))

    @tf.function(autograph=False)
    def gradients(maps: tf.Tensor) -> object:
        with tf.GradientTape() as tape, fast_convolutions(training=True):
            tape.watch(maps)
            result = keras.ops.relu(norm(convolution(maps), training=True))
        return tape.gradient(result, [maps, convolution.kernel.value])

    return lambda: gradients(maps)


@cache
def bfloat16_gain() -> float:
    """How many times as fast as float32 it is here."""
    steps = _step("float32"), _step("mixed_bfloat16")
    rounds = [[timeit.timeit(step, number=1) for step in steps] for _ in range(ROUNDS)]
    single, half = map(min, zip(*rounds, strict=True))
    return float(single / half)


def chosen_precision(settings: RunSettings, devices: Devices) -> str:
    if settings.precision != "auto":
        return settings.precision
    if devices.kind != "CPU" or devices.workers > 1 or settings.deterministic:
        return "float32"
    if not (CPU_INFO.exists() and FLAGS & {*CPU_INFO.read_text().split()}):
        return "float32"
    chosen = "mixed_bfloat16" if bfloat16_gain() >= LEAST_GAIN else "float32"
    log.info("bfloat16 is %.2f times as fast on this CPU: using %s.", bfloat16_gain(), chosen)
    return chosen
