"""The methods behind `identify`, `group` and `review`, on simulated embeddings."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.metrics import adjusted_rand_score

from pairsight.data.neighbours import nearest
from pairsight.tasks.reid.evaluation.verification import calibrate
from pairsight.tasks.reid.models.fitted.solve import unit
from pairsight.tasks.reid.questions.verdicts import gallery_threshold
from pairsight.tasks.reid.retrieval import grouping, reference, suspects
from pairsight.tasks.reid.retrieval.levels import Levels
from pairsight.tasks.reid.retrieval.linkage import average_linkage
from pairsight.tasks.reid.retrieval.naming import Catalogue, Rates
from pairsight.tasks.reid.retrieval.scorer import Scorer
from pairsight.tasks.reid.retrieval.trials import Known, Leaders

SEEDS = st.integers(0, 2**16)


def simulated(sizes, noise=0.6, seed=0, width=48):
    rng, identities = np.random.default_rng(seed), np.arange(len(sizes)).repeat(sizes)
    centres = rng.normal(size=(len(sizes), width))[identities]
    return unit(centres + rng.normal(0, noise, centres.shape)).astype(np.float32), identities


def calibration(noise=0.6):
    vectors, _ = simulated([2] * 1000, noise, seed=99)
    scores = [np.vecdot(vectors[::2], other) for other in (vectors[1::2], vectors[::-2])]
    return calibrate(np.concatenate(scores), np.repeat([1, 0], 1000))


def labels_of(groups):
    labels = np.arange(len(groups)).repeat(list(map(len, groups)))
    return labels[np.argsort(np.concatenate(groups))]


@given(SEEDS, st.integers(2, 900), st.integers(1, 12))
def test_the_nearest_of_other_identities_are_those_of_a_full_sort(seed, size, count):
    rng = np.random.default_rng(seed)
    vectors, labels = rng.normal(size=(size, 5)).astype(np.float32), rng.integers(9, size=size)
    rows, found = nearest(vectors[:7], vectors, count, (labels[:7], labels))
    scores = np.where(labels[:7, None] == labels, -np.inf, vectors[:7] @ vectors.T)
    np.testing.assert_array_equal(found, -np.sort(-scores)[:, :count])
    np.testing.assert_array_equal(found, np.take_along_axis(scores, rows, 1))


@given(SEEDS, st.integers(1, 9), st.integers(1, 3))
def test_a_level_is_the_mean_of_the_best_few(seed, neighbours, few):
    rng = np.random.default_rng(seed)
    labels, scores = rng.integers(4, size=(6, neighbours)), -np.sort(rng.random((6, neighbours)))
    levels = Levels.of(labels, scores, np.full(labels.shape, few), 4)
    expected = np.array(
        [
            [np.mean([*row[own == identity], *[row[-1]] * few][:few]) for identity in range(4)]
            for own, row in zip(labels, scores, strict=True)
        ]
    )
    found = np.column_stack([levels.of_identity(np.full(6, identity)) for identity in range(4)])
    np.testing.assert_allclose(found, expected)
    np.testing.assert_allclose(levels.best()[1], expected.max(axis=1))
    np.testing.assert_allclose(levels.best(np.zeros(6, int))[1], expected[:, 1:].max(axis=1))


@given(SEEDS, st.integers(2, 40), st.floats(0.01, 0.6))
def test_sparse_average_linkage_cuts_as_scipys_dense_one(seed, size, level):
    rng, pairs = np.random.default_rng(seed), size * (size - 1) // 2
    weights = rng.integers(1, 2**24, pairs) * (rng.random(pairs) < 0.4)
    tree = hierarchy.linkage(2.0**24 - weights, "average")
    expected = hierarchy.fcluster(tree, 2**24 * (1 - level), "distance")
    found = average_linkage(sparse.csr_array(squareform(weights)), 1).cut(2**24 * level)
    assert adjusted_rand_score(expected, found) == 1


def with_reference(noise):
    vectors, identities = simulated([6] * 60, noise, seed=98)
    block = reference.Block(vectors @ vectors.T, identities, np.eye(len(vectors), dtype=bool))
    return calibration(noise) | {"reference": reference.measure([block])}


def catalogue_of(vectors, rows, identities, fitted, rates=(0.05, 0.05)):
    none = np.zeros(len(rows), bool)
    known = Known(rows, identities[rows], rows, none, ~none, none)
    return Catalogue(Scorer(vectors), known, fitted, Rates(*rates))


@pytest.mark.parametrize("skewed", [False, True])
@pytest.mark.parametrize(
    ("known", "rates"),
    [(5, (0.05, 0.05)), (20, (0.05, 0.05)), (100, (0.05, 0.05)), (100, (0.2, 0.2))],
)
def test_both_rates_hold_and_the_shares_are_as_expected(known, rates, skewed):
    fitted, shares, rng = with_reference(0.9), [], np.random.default_rng(0)
    for seed in range(25):
        vectors, identities = simulated([8] * (known + 30), 0.9, seed)
        counts = rng.geometric(0.4, known).clip(max=6) if skewed else np.ones(known, int)
        stored = np.concatenate([8 * who + np.arange(count) for who, count in enumerate(counts)])
        asked = np.flatnonzero(np.arange(len(vectors)) % 8 >= 6)
        catalogue = catalogue_of(vectors, stored, identities, fitted, rates)
        answers = catalogue.answers(asked, 3)
        assert (answers.probabilities.sum(axis=1) <= 1 + 1e-9).all()
        assert (answers.probabilities[answers.verdicts == 0, 0] > 0.5).all()
        own, strangers = np.split(answers.verdicts, [2 * known])
        found = [np.bincount(v, minlength=3) / len(v) for v in (own, strangers)]
        shares.append([*found, list(catalogue.expected(answers).values())])
    own, strangers, expected = np.mean(shares, axis=0)
    assert rates[0] / 10 < strangers[0] <= 1.1 * rates[0] and own[2] <= 1.1 * rates[1]
    assert own[0] > 0.6 and strangers[2] > 0.15 and np.abs(own - expected).max() < 0.1


def test_a_model_without_a_reference_gets_one_from_its_error_rates():
    measured, guessed = (reference.Reference.of(c) for c in (with_reference(0.9), calibration(0.9)))
    one = np.ones(5)
    assert guessed.stranger_limit(one, 0.05) == pytest.approx(
        measured.stranger_limit(one, 0.05), abs=0.05
    )
    assert guessed.known_limit(one, 0.05) == pytest.approx(
        measured.known_limit(one, 0.05), abs=0.05
    )


def test_one_individual_under_two_names_is_found_and_costs_the_others_nothing():
    vectors, identities = simulated([4] * 30, 0.5)
    identities[1] = 30
    stored, asked = np.sort(np.append(np.arange(0, 120, 4), 1)), np.arange(7, 120, 4)
    catalogue = catalogue_of(vectors, stored, identities, with_reference(0.5))
    assert catalogue.known.identities[catalogue.trials.twins].tolist() == [[0, 30]]
    assert not catalogue.answers(asked, 1).verdicts.any()


@given(SEEDS, st.integers(1, 9))
def test_each_leader_is_the_best_photo_of_its_individual(seed, count):
    rng = np.random.default_rng(seed)
    identities, scores = rng.integers(4, size=count), -np.sort(rng.random((3, count)))
    places = rng.permuted(np.tile(np.arange(count), (3, 1)), axis=1)
    for row, (found, best) in enumerate(zip(*Leaders.of(places, scores, identities), strict=True)):
        expected = dict(reversed([*zip(identities[places[row]], scores[row], strict=True)]))
        kept = np.isfinite(best)
        assert dict(zip(identities[found[kept]], best[kept], strict=True)) == expected
        assert (np.diff(best[kept]) <= 0).all()


def test_a_find_allows_for_the_gallerys_size():
    vectors, _ = simulated([2] * 600, 0.7)
    fitted, gallery = calibration(0.7), vectors[:600:2]
    strangers, known = ((part @ gallery.T).max(1) for part in (vectors[600:], vectors[1:600:2]))
    least = gallery_threshold(fitted, len(gallery), 1)
    assert np.mean(strangers >= fitted["threshold"]) > 0.5
    assert np.mean(strangers >= least) < 0.1 and np.mean(known >= least) > 0.5
    assert fitted["threshold"] <= gallery_threshold(fitted, 1, 1) < least
    assert gallery_threshold(fitted | {"slope": 0}, 10**6, 1) < 1


@pytest.mark.parametrize(
    "sizes",
    [[4] * 100, [60] * 8, [1, 1, 1, 2, 3, 5, 9, 30] * 10, [1] * 200, [25], [2], [1, 1], [1]],
)
def test_groups_are_found_whatever_their_sizes(sizes):
    vectors, identities = simulated(sizes, 0.5)
    groups = grouping.group(Scorer(vectors), calibration(0.5))
    assert sorted(np.concatenate(groups)) == list(range(len(vectors)))
    assert abs(len(groups) - len(sizes)) <= 0.05 * len(sizes)
    assert len(groups) > 190 or adjusted_rand_score(identities, labels_of(groups)) > 0.95


def test_individuals_stay_whole_among_look_alikes_and_across_sittings():
    rng, images = np.random.default_rng(0), np.arange(32 * 36)
    identities = images // 36
    # Families of eight look alike, and four photos from one sitting even more so.
    shared = {8 * 36: 1.5, 36: 1, 4: 0.7, 1: 0.7}
    parts = (rng.normal(0, s, (len(images), 48))[images // n] for n, s in shared.items())
    space, (a, b) = Scorer(unit(sum(parts)).astype(np.float32)), np.triu_indices(len(images), 1)
    same = identities[a] == identities[b]
    pairs = np.concatenate([rng.choice(np.flatnonzero(kind), 1000) for kind in (same, ~same)])
    fitted = calibrate(space.scores(a[pairs], b[pairs]), same[pairs])
    assert adjusted_rand_score(identities, labels_of(grouping.group(space, fitted))) > 0.9


def test_strictness_moves_the_count_of_groups():
    space, fitted = Scorer(simulated([8] * 60, 1.1)[0]), calibration(1.1)
    loose, usual, strict = (len(grouping.group(space, fitted, value)) for value in (0.3, 1, 3))
    assert loose < usual < strict


def two_misfits(first, second):
    """Images 0 and 4. For each: the cosine among its fellows, with them, and with identity 2."""
    identities, cosines = np.repeat([0, 1, 2], 4), np.full((12, 12), 0.1)
    cosines[8:, 8:] = 0.6
    for image, (among, own, other) in {0: first, 4: second}.items():
        fellows = slice(image, image + 4)
        cosines[fellows, fellows] = among
        for others, cosine in (fellows, own), (slice(8, 12), other):
            cosines[image, others] = cosines[others, image] = cosine
    np.fill_diagonal(cosines, 1)
    scorer = Scorer(np.linalg.cholesky(cosines).astype(np.float32))
    return suspects.find_suspects(scorer, np.arange(12), identities, 0.7)


def test_of_two_equal_misfits_the_one_among_close_fellows_is_the_likelier_suspect():
    found = two_misfits((0.8, 0.2, 0.35), (0.3, 0.2, 0.35))
    assert np.argsort(-found.score)[:2].tolist() == [0, 4]
    assert found.score[0] > found.score[4] + 0.3 and found.suggested[[0, 4]].tolist() == [2, 2]


def test_the_same_lead_says_more_of_a_picture_whose_scores_lie_close_together():
    found = two_misfits((0.6, 0.12, 0.27), (0.6, 0.35, 0.5))
    # Their best scores are 0.17 and 0.4 above their last, where 0.5 is usual.
    assert found.score[0] / found.score[4] == pytest.approx(0.9 / 0.67, rel=1e-3)


def test_two_photos_of_a_burst_that_were_misfiled_together_are_both_found():
    vectors, truth = simulated([6] * 60)
    firsts, labels = np.arange(12, 300, 36), truth.copy()
    vectors[firsts + 1] = unit(vectors[firsts] + 0.3 * vectors[firsts + 1])
    changed = np.append(firsts, firsts + 1)
    labels[changed] = truth[changed] + 3
    found = suspects.find_suspects(Scorer(vectors), np.arange(len(truth)), labels, 0.7)
    assert set(np.argsort(-found.score)[: len(changed)]) == set(changed)


def test_wrong_labels_and_split_names_are_found_and_clean_ones_left_alone():
    vectors, truth = simulated([6] * 60)
    rows, labels = np.arange(len(truth)), truth.copy()
    clean = suspects.find_suspects(Scorer(vectors), rows, truth, 0.7)
    assert clean.score.max() < clean.likely and not clean.merges
    changed = rows[20:200:18]
    labels[changed], labels[-3:] = (truth[changed] + 31) % 59, 60
    found = suspects.find_suspects(Scorer(vectors), rows, labels, 0.7)
    assert set(np.flatnonzero(found.score >= found.likely)) == set(changed)
    np.testing.assert_array_equal(found.suggested[changed], truth[changed])
    assert [merge[:2] for merge in found.merges] == [(59, 60)]


def test_an_individual_with_one_image_under_each_of_two_names_is_found():
    vectors, _ = simulated([2, *[1] * 50])
    rows = np.arange(len(vectors))
    assert [m[:2] for m in suspects.find_suspects(Scorer(vectors), rows, rows, 0.7).merges] == [
        (0, 1)
    ]
