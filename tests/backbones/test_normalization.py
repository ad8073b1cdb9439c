import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

from pairsight.backbones.normalization import BatchNorm, NormSettings

STORED = [[2, 1, 0.5], [0, 1, -1], [1, 2, 3], [4, 1, 0.25]]
GAMMA, BETA, MEAN, VARIANCE = np.array(STORED, "float32")
SHAPES = [(5, 3), (5, 2, 3), (5, 2, 4, 3)]


def filled(shape, frozen=False, **options):
    layer = BatchNorm(NormSettings(0.8, frozen), scale=True, epsilon=0.01, name="bn", **options)
    layer.build(shape)
    layer.set_weights([GAMMA, BETA, MEAN, VARIANCE])
    return layer, np.random.default_rng(0).normal(2, 3, shape).astype("float32")


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "policy, tolerance", [("float32", 1e-5), ("mixed_float16", 1e-2), ("mixed_bfloat16", 5e-2)]
)
def test_training_uses_the_batch_and_stores_its_unbiased_variance(shape, policy, tolerance):
    layer, x = filled(shape, dtype=policy)
    rows = x.reshape(-1, 3)
    y = layer(x, training=True)

    assert y.dtype == layer.compute_dtype
    assert {weight.dtype for weight in layer.weights} == {"float32"}
    expected = (x - rows.mean(0)) / np.sqrt(rows.var(0) + 0.01) * GAMMA + BETA
    np.testing.assert_allclose(tf.cast(y, "float32"), expected, atol=tolerance)
    mean, variance = layer.get_weights()[2:]
    np.testing.assert_allclose(mean, 0.8 * MEAN + 0.2 * rows.mean(0), rtol=tolerance)
    np.testing.assert_allclose(variance, 0.8 * VARIANCE + 0.2 * rows.var(0, ddof=1), rtol=tolerance)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("frozen, training", [(True, True), (False, False)])
def test_stored_statistics_stay_and_are_differentiable(shape, frozen, training):
    layer, x = filled(shape, frozen)
    inputs = tf.Variable(x)
    with tf.GradientTape() as tape:
        y = layer(inputs.read_value(), training=training)
    by_input, by_gamma = tape.gradient(y, [inputs, layer.gamma])

    standard = (x - MEAN) / np.sqrt(VARIANCE + 0.01)
    np.testing.assert_allclose(y, standard * GAMMA + BETA, atol=1e-5)
    slope = np.broadcast_to(GAMMA / np.sqrt(VARIANCE + 0.01), shape)
    np.testing.assert_allclose(by_input, slope, rtol=1e-5)
    np.testing.assert_allclose(by_gamma, standard.reshape(-1, 3).sum(0), rtol=1e-4)
    np.testing.assert_array_equal(layer.get_weights()[2:], [MEAN, VARIANCE])


@pytest.mark.parametrize("shape", [(1, 3), (1, 1, 1, 3)])
def test_a_single_value_leaves_the_statistics_finite(shape):
    layer, x = filled(shape)
    np.testing.assert_allclose(np.ravel(layer(x, training=True)), BETA, atol=1e-4)
    np.testing.assert_allclose(layer.moving_variance.numpy(), 0.8 * VARIANCE, rtol=1e-5)


def test_settings_survive_serialization():
    layer = BatchNorm(NormSettings(0.5, True), scale=False, center=False, epsilon=0.1, name="bn")
    copy = keras.layers.deserialize(keras.layers.serialize(layer))
    copy.build((None, 2))
    assert (copy.norm, copy.epsilon) == (layer.norm, 0.1)
    assert [weight.name for weight in copy.weights] == ["moving_mean", "moving_variance"]


@pytest.mark.slow
def test_two_replicas_equal_one():
    script = Path(__file__).with_name("replicas.py")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr[-3000:]


def test_xla_changes_nothing():
    (plain, x), (compiled, _) = filled(SHAPES[-1]), filled(SHAPES[-1])
    y = tf.function(lambda x: compiled(x, training=True), jit_compile=True)(x)
    np.testing.assert_allclose(y, plain(x, training=True), atol=1e-4)
    np.testing.assert_allclose(compiled.get_weights(), plain.get_weights(), rtol=1e-4)
