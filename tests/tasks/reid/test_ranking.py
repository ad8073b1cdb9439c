import tracemalloc
from unittest import mock

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from pairsight.errors import UserError
from pairsight.tasks.reid.evaluation import ranking
from pairsight.tasks.reid.evaluation.protocol import Labels, unmatched_queries
from pairsight.tasks.reid.evaluation.ranking import cosine, rank, single_shot


def slow_order(query, gallery, index, scores):
    def counts(entry):
        identity, camera = gallery.identities[entry], gallery.cameras[entry]
        same_view = identity == query.identities[index] and camera == query.cameras[index] != -1
        own = query.images is not None and query.images[index] == gallery.images[entry]
        return identity != -1 and not same_view and not own

    return sorted(filter(counts, range(len(gallery))), key=lambda entry: -scores[index, entry])


def slow_measures(right, ap_rule):
    """Walk down the list, tracing precision against recall."""
    area, found, previous, last = 0.0, 0, 1.0, 0
    for seen, hit in enumerate(right, 1):
        found += hit
        precision = found / seen
        if hit:
            area += (precision if ap_rule == "step" else (precision + previous) / 2) / sum(right)
            last = seen
        previous = precision
    return right.index(True), area, found / last


def random_labels(random, size, identities, images=False):
    return Labels(
        random.integers(-1, identities, size),
        random.integers(-1, 3, size),
        random.integers(0, 20, size) if images else None,
    )


def plain(*identities):
    return Labels(np.array(identities), np.full(len(identities), -1))


@settings(max_examples=300)
@given(
    seed=st.integers(0, 2**16),
    size=st.integers(1, 40),
    levels=st.sampled_from([1, 3, 10**6]),
    images=st.booleans(),
    chunk=st.integers(1, 10),
    few_ties=st.sampled_from([0, 64]),
    keep=st.integers(0, 12),
    shortlist=st.none() | st.integers(1, 45),
    ap_rule=st.sampled_from(["step", "trapezoid"]),
)
def test_agrees_with_a_slow_ranking(
    seed, size, levels, images, chunk, few_ties, keep, shortlist, ap_rule
):
    random = np.random.default_rng(seed)
    query, gallery = random_labels(random, 9, 5, images), random_labels(random, size, 6, images)
    scores, second = random.integers(-levels, 0, (2, 9, size)).astype(np.float32)
    orders = [slow_order(query, gallery, index, scores) for index in range(9)]
    valid = [query.identities[i] in gallery.identities[orders[i]] for i in range(9)]
    assume(any(valid))
    untouched = scores.copy()

    def rescore(queries, entries, base):
        assert entries.min() >= 0 and entries.shape == (len(queries), min(shortlist, size))
        assert np.isfinite(base).all()
        for index, row, given_scores in zip(queries, entries, base, strict=True):
            assert not orders[index] or (given_scores == scores[index, row]).all()
        return second[queries[:, None], entries]

    with mock.patch.multiple(ranking, CHUNK_QUERIES=chunk, FEW_TIES=few_ties):
        options = {"rescore": rescore, "shortlist": shortlist} if shortlist else {}
        result = rank(query, gallery, scores.__getitem__, keep=keep, ap_rule=ap_rule, **options)

    assert (scores == untouched).all()
    assert result.valid.tolist() == valid
    unmatched = np.concatenate(list(unmatched_queries(query, gallery).values()))
    assert sorted(unmatched) == np.flatnonzero(~result.valid).tolist()
    for index, order in enumerate(orders):
        head = sorted(order[: shortlist or 0], key=lambda entry: (-second[index, entry], entry))
        tail = order[len(head) :]
        final = [*second[index, head], *scores[index, tail]]
        assert result.top[index].tolist() == (head + tail + [-1] * keep)[:keep]
        assert result.top_scores[index].tolist() == (final + [-1] * keep)[:keep]
        right = (gallery.identities[head + tail] == query.identities[index]).tolist()
        expected = slow_measures(right, ap_rule) if valid[index] else (-1, 0, 0)
        found = result.first_hit[index], result.ap[index], result.inp[index]
        assert found == pytest.approx(expected)


def test_average_precision_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    query, gallery = random_labels(random, 40, 25), random_labels(random, 500, 20)
    scores = random.normal(size=(40, 500)) + (query.identities[:, None] == gallery.identities)
    result = rank(query, gallery, scores.__getitem__)
    expected = []
    for index in np.flatnonzero(result.valid):
        kept = sorted(slow_order(query, gallery, index, scores))
        right = gallery.identities[kept] == query.identities[index]
        expected.append(average_precision_score(right, scores[index, kept]))
    assert 20 < len(expected) < 40
    assert result.ap[result.valid] == pytest.approx(expected)
    assert result.metrics()["mAP"] == pytest.approx(np.mean(expected))


def test_worked_example():
    # Query 1 sees right, wrong, right once its own camera and the junk are gone.
    gallery = Labels([1, -1, 1, 0, 1, 2], [1, 2, 2, 2, 3, 2])
    query = Labels([1, 2, 9], [1, 1, 1])
    scores = np.tile([6, 5, 4, 3, 2, 1], (3, 1))
    result = rank(query, gallery, scores.__getitem__)
    assert result.metrics() == pytest.approx(
        {
            "rank1": 0.5,
            "rank5": 1,
            "rank10": 1,
            "mAP": (5 / 6 + 1 / 5) / 2,
            "mINP": (2 / 3 + 1 / 5) / 2,
            "queries": 2,
            "unmatched_queries": 1,
        }
    )
    assert result.cmc(7).tolist() == [0.5, 0.5, 0.5, 0.5, 1, 1, 1]
    assert result.hits(1).tolist() == [True, False, False]
    trapezoid = rank(query, gallery, scores.__getitem__, ap_rule="trapezoid")
    assert trapezoid.ap[0] == pytest.approx(19 / 24)


def test_a_shortlist_of_the_whole_gallery_is_exhaustive_scoring():
    random = np.random.default_rng(1)
    query, gallery = random_labels(random, 30, 8), random_labels(random, 90, 8)
    base, pairs = random.integers(0, 9, (2, 30, 90))
    direct = rank(query, gallery, pairs.__getitem__)
    rescored = rank(query, gallery, base.__getitem__, rescore=lambda q, g, _: pairs[q[:, None], g])
    assert rescored.metrics() == direct.metrics()
    assert (rescored.top == direct.top).all()


@pytest.mark.parametrize(
    ("query", "gallery", "message"),
    [
        (Labels([1], [1]), Labels([1, 2], [1, 2]), "own camera"),
        (plain(1), plain(), "no other image"),
        (plain(), plain(1), "no queries"),
    ],
)
def test_no_valid_query_is_refused_before_scoring(query, gallery, message):
    with pytest.raises(UserError, match=message):
        rank(query, gallery, lambda rows: pytest.fail("scored"))


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_non_finite_scores_are_refused(bad):
    broken = np.array([[0, bad]])
    with pytest.raises(UserError, match="NaN or infinite"):
        rank(plain(1), plain(1, 2), broken.__getitem__)
    with pytest.raises(UserError, match="NaN or infinite"):
        rank(plain(1), plain(1, 2), lambda _: np.ones((1, 2)), rescore=lambda *_: broken)


def test_memory_follows_the_chunk_not_the_queries(monkeypatch):
    monkeypatch.setattr(ranking, "CHUNK_SCORES", 2**17)
    random = np.random.default_rng(0)
    query, gallery = random_labels(random, 1000, 900), random_labels(random, 10_000, 900)
    similarity = cosine(random.normal(size=(1000, 4)), random.normal(size=(10_000, 4)))
    tracemalloc.start()
    try:
        rank(query, gallery, similarity)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1000 * 10_000 * 4 / 8


@pytest.mark.parametrize(
    ("scale", "dtype"), [(1, int), (1e30, np.float32), (1e-30, np.float32), (1000, np.float16)]
)
def test_cosine_ignores_length_and_survives_zero_rows(scale, dtype):
    gallery = (np.array([[3, 4], [0, 0], [-4, 3], [0, -2]]) * scale).astype(dtype)
    assert cosine(gallery[:1], gallery)(slice(0, 1))[0] == pytest.approx([1, 0, 0, -0.8], abs=1e-6)


def test_single_shot_draws_one_probe_and_one_shot_per_identity():
    labels = Labels(np.repeat(np.arange(12), 6), np.tile([1, 1, 1, 2, 2, 2], 12))
    table = np.random.default_rng(0).normal(size=(72, 72))
    table += labels.identities[:, None] == labels.identities
    draws = []

    def score(probes, shots):
        draws.append((probes, shots))
        return table[np.ix_(probes, shots)]

    result = single_shot(labels, score, draws=5)
    assert len({tuple(probes) for probes, _ in draws}) == 5
    assert result.queries.tolist() == [probe for probes, _ in draws for probe in probes]
    for number, (probes, shots) in enumerate(draws):
        assert set(labels.cameras[probes]) == {1} and set(labels.cameras[shots]) == {2}
        assert labels.identities[probes].tolist() == labels.identities[shots].tolist()
        for identity, probe in enumerate(probes):
            order = sorted(shots, key=lambda shot: -table[probe, shot])
            assert result.top[12 * number + identity].tolist() == order[:10]
            assert result.first_hit[12 * number + identity] == order.index(shots[identity])
    assert (single_shot(labels, score, draws=5).top == result.top).all()
    assert (single_shot(labels, score, draws=5, seed=1).queries != result.queries).any()


def test_single_shot_without_cameras_never_matches_an_image_with_itself():
    def score(probes, shots):
        assert not set(probes) & set(shots)
        return np.zeros((len(probes), len(shots)))

    result = single_shot(plain(-1, -1, 5, 5, 6, 7, 7, 7), score)
    metrics = result.metrics()
    assert (metrics["queries"], metrics["unmatched_queries"], metrics["rank1"]) == (20, 10, 0.5)
    assert (result.top[result.queries == 4] == -1).all()


def test_single_shot_needs_a_second_view():
    with pytest.raises(UserError, match="two cameras"):
        single_shot(Labels([1, 1, 2, 2], [1, 1, 2, 2]), lambda *_: pytest.fail("scored"))
