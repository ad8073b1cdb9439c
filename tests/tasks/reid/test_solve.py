"""The closed-form fit, against the textbook computation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from pairsight.backbones.resampling import part_weights
from pairsight.tasks.reid.data.identities import Members
from pairsight.tasks.reid.models.fitted.sample import Fold
from pairsight.tasks.reid.models.fitted.solve import Moments, Rows, stage_projection, unit


def people(seed, count, length):
    rng = np.random.default_rng(seed)
    identities = np.repeat(np.arange(count), rng.integers(2, 5, count))
    noise = rng.normal(size=(len(identities), length)) * rng.uniform(0.2, 2, length)
    return (rng.normal(size=(count, length))[identities] + noise).astype("float32"), identities


def textbook(rows, identities, shrinkage, width):
    """Whiten by the shrunk covariance within identities, then keep the principal directions."""
    rows = rows.astype(float)
    centred = rows - rows.mean(0)
    residuals = rows - np.array([rows[identities == i].mean(0) for i in identities])
    within = residuals.T @ residuals / len(rows)
    shrunk = (1 - shrinkage) * within + shrinkage * within.diagonal().mean() * np.eye(len(within))
    values, vectors = np.linalg.eigh(shrunk)
    whiten = vectors / np.sqrt(values)
    kernel = whiten @ np.linalg.svd(centred @ whiten, full_matrices=False)[2][:width].T
    return lambda others: (others - rows.mean(0)) @ kernel


def cosines(rows):
    return unit(rows) @ unit(rows).T


@given(
    st.integers(0, 999), st.sampled_from([8, 90]), st.sampled_from([0.1, 0.7]), st.integers(1, 9)
)
def test_each_way_to_solve_gives_the_textbook_scores(seed, length, shrinkage, block):
    """With 90 columns there are fewer rows than columns."""
    rows, identities = people(seed, 12, length)
    others = people(seed + 1, 5, length)[0]
    expected = cosines(textbook(rows, identities, shrinkage, 6)(others))
    in_memory = Rows(rows, identities, others).embed(shrinkage, 6)
    np.testing.assert_allclose(cosines(in_memory), expected, atol=0.02)

    moments, order = Moments(length, identities), np.random.default_rng(0).permutation(len(rows))
    for part in np.array_split(order, block):
        moments.add(rows[part], identities[part])
    assert not moments.open
    streamed = moments.projection(shrinkage, 6)(others)
    np.testing.assert_allclose(cosines(streamed), expected, atol=0.02)


def test_a_stream_in_the_order_of_identities_holds_one_row_at_most():
    rows, identities = people(0, 50, 4)
    moments = Moments(4, identities)
    for start in range(0, len(rows), 7):
        moments.add(rows[start : start + 7], identities[start : start + 7])
        assert len(moments.open) <= 1


def test_a_stage_pools_the_statistics_of_its_parts():
    rows, identities = people(0, 20, 12)
    parts = rows.reshape(-1, 2, 6)
    centred = (parts - parts.mean(0)).reshape(-1, 6)
    expected = textbook(centred, (2 * identities[:, None] + [0, 1]).ravel(), 0.1, 3)(centred)
    found = stage_projection(parts, identities, 3)(parts).reshape(-1, 3)
    np.testing.assert_allclose(cosines(found), cosines(expected), atol=1e-3)


def test_identical_images_give_finite_vectors():
    rows, identities = np.ones((6, 9), "float32"), np.arange(6) // 2
    assert np.isfinite(Rows(rows, identities, rows).embed(0.5, 3)).all()


@given(st.integers(1, 9), st.integers(1, 9), st.integers(1, 6), st.integers(1, 3))
def test_parts_are_means_over_equal_areas(height, width, stripes, columns):
    grid = np.random.default_rng(0).normal(size=(height, width))
    fine = grid.repeat(stripes, 0).repeat(columns, 1).reshape(stripes, height, columns, width)
    found = part_weights([(stripes, columns)], height, width) @ grid.ravel()
    np.testing.assert_allclose(found, fine.mean((1, 3)).ravel(), atol=1e-5)


@given(st.integers(0, 999))
def test_a_folds_precisions_are_scikit_learns(seed):
    rows, identities = people(seed, 6, 5)
    cameras = np.arange(len(rows)) % 2
    fold = Fold(Members(np.arange(len(rows)), identities, cameras), np.ones(len(rows), bool))
    for found, scores, who, camera in zip(
        fold.precisions(rows)[:, 0], cosines(rows), identities, cameras, strict=True
    ):
        kept = (identities != who) | (cameras != camera)
        assert found == pytest.approx(
            average_precision_score(identities[kept] == who, scores[kept])
        )
