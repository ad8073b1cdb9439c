"""Muon against a singular value decomposition."""

from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from training import toy
from training.test_optimizers import adam

from pairsight.training.muon import whitening
from pairsight.training.optimizers import Optimizer


def by_decomposition(matrix):
    _, values, right = np.linalg.svd(matrix.astype(np.float64), full_matrices=False)
    start = values = values / np.linalg.norm(values)
    for _ in range(5):
        values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    return right.T * (values / start) @ right


def orthogonalised(matrix):
    return matrix @ whitening(tf.constant(matrix)).numpy() / np.linalg.norm(matrix)


@pytest.mark.parametrize("shape", [(288, 32), (64, 16), (24, 24), (9, 1)])
@pytest.mark.parametrize("size", [1e-8, 1, 1e6])
def test_every_direction_gets_about_the_same_length(shape, size):
    left, _, right = np.linalg.svd(np.random.default_rng(0).normal(size=shape), False)
    matrix = (left * np.geomspace(size, size / 100, min(shape)) @ right).astype(np.float32)
    found = orthogonalised(matrix)
    expected = matrix @ by_decomposition(matrix) / np.linalg.norm(matrix)
    np.testing.assert_allclose(found, expected, atol=2e-3)
    lengths = np.linalg.svd(found, compute_uv=False)
    assert 0.68 < lengths.min() <= lengths.max() < 1.21


@pytest.mark.parametrize("rank", [1, 3])
def test_directions_without_a_gradient_stay_still(rank):
    rng = np.random.default_rng(rank)
    matrix = (rng.normal(size=(2304, rank)) @ rng.normal(size=(rank, 256))).astype(np.float32)
    lengths = np.linalg.svd(orthogonalised(matrix), compute_uv=False)
    assert (lengths[:rank] > 0.6).all()
    assert lengths[rank] < 0.01


def optimizer_of(starts):
    variables = {
        name: SimpleNamespace(value=tf.Variable(start, dtype=tf.float32), trainable=True)
        for name, start in starts.items()
    }
    settings = toy.ToyRun.model_validate(
        {"dataset": "toy", "model": "toy", "backbone": "small", "image_size": [2, 1], "steps": 7}
        | {"optimizer": "muon", "weight_decay": 0.5}
    )
    return Optimizer(settings, variables, lambda name: name.endswith("kernel"))


def test_a_kernel_without_a_gradient_stays_still():
    start = np.random.default_rng(0).normal(size=(3, 3, 2, 5))
    optimizer = optimizer_of({"conv/kernel": start})
    optimizer.apply([tf.zeros(start.shape)], tf.constant(0.1), tf.constant(0))
    np.testing.assert_allclose(optimizer.trained["conv/kernel"], start, rtol=1e-6)


@pytest.mark.parametrize("shape", [(3, 3, 2, 5), (1, 1, 4, 12)])
def test_convolutions_follow_muon_and_the_rest_adamw(shape):
    rng, rate = np.random.default_rng(0), 0.02
    shapes = {"conv/kernel": shape, "dense/kernel": (4, 3), "dense/bias": (3,)}
    expected = {name: rng.normal(size=size) for name, size in shapes.items()}
    optimizer, length = optimizer_of(expected), np.linalg.norm(expected["conv/kernel"])
    velocity, states = 0, {"dense/kernel": {}, "dense/bias": {}}
    for step in range(7):
        gradients = {name: rng.normal(size=size) for name, size in shapes.items()}
        tensors = [tf.constant(gradient, tf.float32) for gradient in gradients.values()]
        optimizer.apply(tensors, tf.constant(rate), tf.constant(step))
        velocity = 0.9 * velocity + gradients["conv/kernel"]
        ahead = (gradients["conv/kernel"] + 0.9 * velocity).reshape(-1, shape[-1])
        wide = len(ahead) < shape[-1]
        if step in (0, 5):
            white = by_decomposition(ahead.T if wide else ahead)
        move = (white @ ahead if wide else ahead @ white).reshape(shape)
        moved = expected["conv/kernel"] - rate / 2 * length * move / np.linalg.norm(move)
        expected["conv/kernel"] = length * moved / np.linalg.norm(moved)
        expected["dense/kernel"] *= 1 - rate * 0.5
        for name, state in states.items():
            expected[name] = adam(expected[name], gradients[name], state, rate, step + 1)
    for name, variable in optimizer.trained.items():
        np.testing.assert_allclose(variable, expected[name], atol=1e-5, err_msg=name)
    np.testing.assert_allclose(optimizer.state()["m/conv/kernel"], velocity, atol=1e-5)
    np.testing.assert_allclose(optimizer.state()["whitening/conv/kernel"], white, atol=1e-3)
