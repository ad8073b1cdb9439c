import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from pairsight.errors import UserError
from pairsight.tasks.reid.evaluation.verification import (
    calibrate,
    probability,
    roc_points,
    verification_metrics,
    weighted_auc,
)

tied_pairs = st.lists(
    st.tuples(st.integers(-4, 4), st.integers(0, 1), st.integers(1, 4)), min_size=2, max_size=50
).filter(lambda rows: len({label for _, label, _ in rows}) == 2)


def two_normals(size):
    """Unit normals at 0 and 2: the log odds are 2 * score - 2, and the EER is 0.1587."""
    labels = np.arange(size) % 2
    return np.random.default_rng(0).normal(2 * labels), labels


@given(tied_pairs)
def test_auc_agrees_with_scikit_learn_under_ties_and_weights(rows):
    scores, labels, weights = np.transpose(rows)
    metrics = verification_metrics(scores, labels, 0)
    assert metrics["auc"] == pytest.approx(roc_auc_score(labels, scores))
    expected = roc_auc_score(labels.repeat(weights), scores.repeat(weights))
    assert weighted_auc(scores, labels, weights) == pytest.approx(expected)


def test_weighted_auc_is_undefined_without_both_kinds():
    assert np.isnan(weighted_auc(np.array([1, 2]), np.array([0, 1]), np.array([0, 3])))


@given(tied_pairs)
def test_no_threshold_beats_the_calibrated_one(rows):
    scores, labels, _ = np.transpose(rows)
    calibration = calibrate(scores, labels)
    best = max(((scores >= cut) == labels).mean() for cut in range(-4, 6))
    accepted = scores >= calibration["threshold"]
    assert calibration["accuracy"] == (accepted == labels).mean() == best
    assert calibration["far"] == accepted[labels == 0].mean()
    assert calibration["frr"] == pytest.approx(1 - accepted[labels == 1].mean())
    assert calibration["threshold"] not in scores
    assert json.loads(json.dumps(calibration, allow_nan=False)) == calibration


def test_worked_example():
    scores = np.array([*range(10), 20, 8.5, 8, 0.5])
    labels = np.array([0] * 10 + [1] * 4)
    assert verification_metrics(scores, labels, threshold=8) == pytest.approx(
        {"auc": 28.5 / 40, "eer": 0.25, "accuracy": 11 / 14, "tar_at_far_0.1": 0.5}
    )


@pytest.mark.parametrize(("negatives", "fars"), [(9, 0), (10, 1), (999, 2), (1000, 3)])
def test_a_far_needs_enough_negatives(negatives, fars):
    metrics = verification_metrics(*two_normals(2 * negatives), threshold=1)
    expected = ["tar_at_far_0.1", "tar_at_far_0.01", "tar_at_far_0.001"][:fars]
    assert [key for key in metrics if key.startswith("tar")] == expected


@pytest.mark.parametrize(("scores", "eer"), [([0, 0, 1, 1], 0), ([1, 1, 0, 0], 1), ([3] * 4, 0.5)])
def test_eer_at_the_extremes(scores, eer):
    assert verification_metrics(np.array(scores), np.array([0, 0, 1, 1]), 0)["eer"] == eer


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-7, 1), (1e9, -1e12)])
def test_calibration_recovers_the_true_odds_at_any_scale(scale, shift):
    scores, labels = two_normals(20_000)
    calibration = calibrate(scores * scale + shift, labels)
    probes = np.array([-1, 0, 1, 2, 3])
    truth = 1 / (1 + np.exp(2 - 2 * probes))
    assert probability(probes * scale + shift, calibration) == pytest.approx(truth, abs=0.02)
    metrics = verification_metrics(scores * scale + shift, labels, calibration["threshold"])
    assert metrics["eer"] == pytest.approx(0.1587, abs=0.01)
    assert metrics["accuracy"] == calibration["accuracy"]
    assert (calibration["pairs"], calibration["positive_share"]) == (20_000, 0.5)


@pytest.mark.filterwarnings("error")
def test_separable_scores_give_a_midpoint_and_modest_odds():
    calibration = calibrate(np.repeat([1.0, 5.0], 8), np.repeat([0, 1], 8))
    assert calibration["threshold"] == 3
    found = probability(np.array([-1e300, 1, 3, 5, 1e300]), calibration)
    assert found == pytest.approx([0, 0.1, 0.5, 0.9, 1], abs=1e-6)


def test_constant_scores_give_the_base_rate():
    calibration = calibrate(np.full(400, 0.1), np.arange(400) < 100)
    assert calibration["accuracy"] == 0.75
    assert probability(np.array([0.1, 9]), calibration) == pytest.approx(0.25, abs=0.01)


def test_roc_points_keep_the_ends_the_area_and_the_low_fars():
    scores, labels = two_normals(20_000)
    far, tar = roc_points(scores, labels, limit=100)
    assert 50 < len(far) <= 100
    assert (far[0], tar[0], far[-1], tar[-1]) == (0, 0, 1, 1)
    assert np.trapezoid(tar, far) == pytest.approx(roc_auc_score(labels, scores), abs=0.002)
    assert ((far > 0) & (far <= 0.001)).sum() >= 5


@pytest.mark.parametrize(
    ("scores", "labels", "message"),
    [([1, 2], [1, 1], "2 same and 0 different"), ([], [], "0 same"), ([1, np.nan], [0, 1], "NaN")],
)
def test_unusable_pairs_are_refused(scores, labels, message):
    with pytest.raises(UserError, match=message):
        calibrate(np.array(scores), np.array(labels))
