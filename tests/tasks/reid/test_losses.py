"""The losses on cosines, against the papers' formulas written out in loops."""

from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from support import engine

from pairsight.tasks.reid.losses import LOSSES
from pairsight.tasks.reid.models.fitted.solve import unit

IDENTITIES = np.array([0, 0, 0, 1, 1, 2, 2, 2, 3])
SAME = IDENTITIES[:, None] == IDENTITIES
BATCH = {"identities": IDENTITIES, "positives": SAME & ~np.eye(9, dtype=bool), "negatives": ~SAME}


def vectors(seed):
    rng = np.random.default_rng(seed)
    return unit(rng.normal(size=(4, 6))[IDENTITIES] + 0.7 * rng.normal(size=(9, 6)))


def made(name, **values):
    loss = LOSSES.resolve(name)(engine.run_settings(model="embedding", **values), 4, name, 1)
    loss.build((None, 6))
    return loss


def result(loss, rows, **changes):
    rows = tf.constant(rows, tf.float32)
    with tf.GradientTape() as tape:
        tape.watch(rows)
        batch = {key: tf.constant(value) for key, value in (BATCH | changes).items()}
        (value,) = loss.objective(SimpleNamespace(embeddings=rows), batch).losses.values()
    return float(value), tape.gradient(value, rows).numpy()


def anchors(rows):
    """The cosines to the positives and to the negatives of each image that has both."""
    for row, positives, negatives in zip(rows, BATCH["positives"], BATCH["negatives"], strict=True):
        if positives.any():
            yield rows[positives] @ row, rows[negatives] @ row


@pytest.mark.parametrize("seed", range(3))
def test_cosine_margin(seed):
    options = {"cosine_scale": 10, "cosine_margin": 0.2, "label_smoothing": 0}
    loss, rows, each = made("cosine_margin", matcher=options), vectors(seed), []
    for row, identity in zip(rows, IDENTITIES, strict=True):
        cosines = unit(loss.kernel.numpy().T) @ row
        own, others = np.exp(10 * (cosines[identity] - 0.2)), np.delete(cosines, identity)
        each.append(-np.log(own / (own + np.exp(10 * others).sum())))
    assert result(loss, rows)[0] == pytest.approx(np.mean(each), rel=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_circle_and_its_gradient_with_constant_weights(seed):
    rows = vectors(seed)

    def expected(moved):
        each = []
        for (p, n), (p0, n0) in zip(anchors(moved), anchors(rows), strict=True):
            pulls = np.exp(-20 * np.maximum(1.3 - p0, 0) * (p - 0.7)).sum()
            each.append(np.log1p(pulls * np.exp(20 * np.maximum(n0 + 0.3, 0) * (n - 0.3)).sum()))
        return np.mean(each)

    loss = made("circle", matcher={"circle_scale": 20, "circle_margin": 0.3})
    value, gradient = result(loss, rows)
    nudge = 1e-6 * np.random.default_rng(9).normal(size=rows.shape)
    assert value == pytest.approx(expected(rows), rel=1e-4)
    change = expected(rows + nudge) - expected(rows)
    assert (gradient * nudge).sum() == pytest.approx(change, rel=1e-2)


@pytest.mark.parametrize("seed", range(3))
def test_multi_similarity(seed):
    rows, each = vectors(seed), []
    for p, n in anchors(rows):
        p, n = p[p < n.max() + 0.1], n[n > p.min() - 0.1]
        pulls, pushes = np.exp(-2 * (p - 0.5)).sum(), np.exp(40 * (n - 0.5)).sum()
        each.append(np.log1p(pulls) / 2 + np.log1p(pushes) / 40)
    assert 0 < np.mean(each) == pytest.approx(result(made("multi_similarity"), rows)[0], rel=1e-4)


@pytest.mark.parametrize("name", ["circle", "multi_similarity"])
@pytest.mark.parametrize("missing", ["positives", "negatives"])
def test_a_batch_without_one_kind_of_pair_teaches_nothing(name, missing):
    value, gradient = result(made(name), vectors(0), **{missing: np.zeros((9, 9), bool)})
    assert value == 0 and not gradient.any()
