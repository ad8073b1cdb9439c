"""The methods behind `identify`, `group` and `review`, on simulated embeddings."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.metrics import adjusted_rand_score

from pairsight.tasks.reid.evaluation.verification import calibrate
from pairsight.tasks.reid.models.fitted.solve import unit
from pairsight.tasks.reid.questions.verdicts import gallery_threshold
from pairsight.tasks.reid.retrieval import copies, grouping, suspects
from pairsight.tasks.reid.retrieval.levels import Levels
from pairsight.tasks.reid.retrieval.linkage import average_linkage
from pairsight.tasks.reid.retrieval.naming import Catalogue
from pairsight.tasks.reid.retrieval.neighbours import nearest
from pairsight.tasks.reid.retrieval.scorer import Scorer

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


@pytest.mark.parametrize(("known", "rate"), [(20, 0.05), (200, 0.05), (200, 0.2)])
def test_strangers_are_named_at_no_more_than_the_rate_and_the_known_rightly(known, rate):
    named, right = [], []
    for seed in range(20):
        vectors, identities = simulated([4] * (known + 100), seed=seed)
        rows, stored = np.arange(len(vectors)), slice(0, 4 * known, 2)
        catalogue = Catalogue(Scorer(vectors), rows[stored], identities[stored])
        answers = catalogue.answers(rows[1::2], 1)
        best = np.array([answer.candidates[0].identity for answer in answers])
        passed = np.array([answer.distance for answer in answers]) <= catalogue.limit(rate)[0]
        named.append(passed[2 * known :].mean())
        right.append((passed & (best == identities[1::2]))[: 2 * known].mean())
    assert rate / 5 < np.mean(named) < 1.2 * rate and np.mean(right) > 0.95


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


def test_a_picture_saved_again_is_a_copy_and_another_of_its_subject_is_not():
    rng = np.random.default_rng(0)

    def photo(subject):
        detail = cv2.resize(rng.normal(0, 20, (40, 30)), (120, 160))[..., None]
        return (cv2.resize(subject, (120, 160)) + detail).clip(0, 255).astype(np.uint8)

    subjects = rng.uniform(50, 200, (8, 4, 3, 3))
    a = [photo(subject) for subject in subjects]
    edited = [
        cv2.imdecode(cv2.imencode(".jpg", a[0], [cv2.IMWRITE_JPEG_QUALITY, 60])[1], 1),
        cv2.resize(a[1], (90, 120), interpolation=cv2.INTER_AREA),
        a[2][6:-3, 4:-5],
        a[3][:, ::-1],
        (a[4] * 0.8 + 30).astype(np.uint8),
    ]
    images = [*a, *edited, *map(photo, subjects)]
    sketches, rows = np.stack(list(map(copies.sketch, images))), np.arange(len(images))
    found = copies.near_copies(images.__getitem__, rows[8:], rows[:8], sketches)
    assert {(copy.image, copy.original) for copy in found} == {(8 + n, n) for n in range(5)}
