import numpy as np
import pytest
from scipy.stats import norm

from pairsight.evaluation.bootstrap import (
    draw_counts,
    interval,
    mean_draws,
    pair_weights,
    ratio_draws,
)
from pairsight.tasks.reid.evaluation.verification import weighted_auc


def covers(draws, truth):
    low, high = interval(draws)
    return low <= truth <= high


def test_counts_are_multinomial_and_repeatable():
    counts = draw_counts(50)
    assert counts.shape == (500, 50) and (counts.sum(axis=1) == 50).all()
    assert counts.var() == pytest.approx(49 / 50, abs=0.05)
    assert (counts == draw_counts(50)).all()
    assert (counts != draw_counts(50, seed=1)).any()


def test_draws_equal_resampling_whole_groups():
    groups = np.array(["b", "a", "c", "a", "b", "a"])
    values, totals = np.array([1, 2, 3, 4, 5, 6]), np.array([2, 9, 4, 5, 7, 8])
    picked = [np.arange(6).repeat(counts[[1, 0, 2, 0, 1, 0]]) for counts in draw_counts(3)]
    assert mean_draws(values, groups) == pytest.approx([values[rows].mean() for rows in picked])
    expected = [values[rows].sum() / totals[rows].sum() for rows in picked]
    assert ratio_draws(values, totals, groups) == pytest.approx(expected)


def test_pair_weights_count_one_identity_once_and_two_as_a_product():
    found = list(pair_weights(np.array([7, 7, 9]), np.array([7, 8, 7])))
    assert np.array_equal(found, [[a, a * b, c * a] for a, b, c in draw_counts(3)])


def test_two_runs_pair_up_whatever_the_order_of_their_rows():
    random = np.random.default_rng(0)
    values, groups, order = random.normal(size=90), np.arange(90) // 3, random.permutation(90)
    difference = mean_draws(values[order] + 0.01, groups[order]) - mean_draws(values, groups)
    assert interval(difference) == pytest.approx((0.01, 0.01))


@pytest.mark.filterwarnings("error")
def test_undefined_draws_are_left_out_of_the_interval():
    draws = ratio_draws(np.array([1, 0]), np.array([2, 0]), np.array([0, 1]))
    assert np.isnan(draws).any() and interval(draws) == (0.5, 0.5)
    assert interval(np.arange(1001)) == pytest.approx((25, 975))
    with pytest.raises(ValueError, match="undefined"):
        interval(np.array([np.nan]))


def test_grouped_means_cover_the_truth_where_single_rows_do_not():
    random = np.random.default_rng(0)
    groups = np.arange(400) // 8
    samples = [random.normal(size=50)[groups] + 0.5 * random.normal(size=400) for _ in range(150)]
    grouped = np.mean([covers(mean_draws(values, groups, 200), 0) for values in samples])
    by_row = np.mean([covers(mean_draws(values, np.arange(400), 200), 0) for values in samples])
    assert 0.89 <= grouped <= 0.98
    assert by_row < 0.7


def test_pair_weights_cover_the_true_auc():
    random = np.random.default_rng(0)
    a = np.tile(np.arange(50), 12)
    same = np.arange(600) < 300
    b = np.where(same, a, (a + random.integers(1, 50, 600)) % 50)
    weights = list(pair_weights(a, b, draws=200))
    # Both kinds of score have variance 1.25, most of it from the identities.
    truth = norm.cdf(1.5 / np.sqrt(2.5))
    covered = []
    for _ in range(100):
        steadiness, plainness = random.normal(size=(2, 50))
        scores = np.where(same, 1.5 + steadiness[a], (plainness[a] + plainness[b]) / np.sqrt(2))
        scores += 0.5 * random.normal(size=600)
        covered.append(covers([weighted_auc(scores, same, each) for each in weights], truth))
    assert 0.89 <= np.mean(covered) <= 0.99
