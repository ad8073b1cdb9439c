import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import average_precision_score, precision_recall_fscore_support

from pairsight.tasks.attributes.evaluation.evaluate import majority
from pairsight.tasks.attributes.metrics import attribute_metrics, average_precisions, window_metrics

SEEDS = st.integers(0, 999)


def example(seed, rows=24):
    """Scores with ties, and truth in which the first attribute never occurs."""
    rng = np.random.default_rng(seed)
    truth = rng.random((rows, 5)) < [0, 0.1, 0.3, 0.7, 1]
    return (rng.random(truth.shape) + 0.2 * truth).round(1), truth


@given(SEEDS)
def test_the_metrics_equal_scikit_learns(seed):
    scores, truth = example(seed)
    micro = precision_recall_fscore_support(truth, scores >= 0.5, average="micro")
    present = truth.any(axis=0)
    assert attribute_metrics(scores, sparse.csr_array(truth)) == pytest.approx(
        {
            "mAP": average_precision_score(truth[:, present], scores[:, present]),
            **dict(zip(("precision", "recall", "f1"), micro[:3], strict=True)),
            "attribute_accuracy": (truth == (scores >= 0.5)).mean(),
        }
    )


@given(SEEDS)
def test_a_draw_equals_repeating_the_rows_of_its_groups(seed):
    (scores, truth), groups = example(seed), np.arange(24) % 6
    weights = np.random.default_rng(seed).multinomial(6, [1 / 6] * 6, 2)
    found = average_precisions(scores, sparse.csr_array(truth), groups, weights)
    for (column, draw), value in np.ndenumerate(found):
        rows = np.arange(24).repeat(weights[draw][groups])
        drawn = truth[rows, column], scores[rows, column]
        expected = average_precision_score(*drawn) if drawn[0].any() else np.nan
        assert value == pytest.approx(expected, nan_ok=True)


@given(SEEDS)
def test_the_baseline_scores_as_the_training_shares_would(seed):
    train, truth = example(seed)[1], sparse.csr_array(example(seed + 1, 10)[1])
    expected = attribute_metrics(np.tile(train.mean(axis=0), (10, 1)), truth)
    assert majority(sparse.csr_array(train), truth) == pytest.approx(expected)


def test_a_mirrored_window_covers_the_same_area():
    windows = np.array([[[0, 0, 0.5, 0.5], [0.5, 0.75, 0, 0.25]]])
    assert window_metrics(windows) == pytest.approx({"window_area": 0.25, "window_iou": 1 / 3})
