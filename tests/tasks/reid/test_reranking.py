import tracemalloc
from unittest import mock

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from pairsight.errors import UserError
from pairsight.tasks.reid.evaluation import ranking, reranking
from pairsight.tasks.reid.evaluation.protocol import Labels
from pairsight.tasks.reid.evaluation.ranking import cosine, rank
from pairsight.tasks.reid.evaluation.reranking import k_reciprocal


def squared_distances(points):
    points = points / np.linalg.norm(points, axis=1, keepdims=True)
    return ((points[:, None] - points) ** 2).sum(axis=2)


def dense_distance(points, k1, k2, mix):
    """The definition with sets and full matrices. A point is its own nearest neighbour."""
    distance = squared_distances(points)
    distance /= distance.max(axis=1, keepdims=True)
    order = np.argsort(distance).tolist()

    def reciprocal(p, k):
        return {g for g in order[p][: k + 1] if p in order[g][: k + 1]}

    vectors = np.zeros_like(distance)
    for p in range(len(points)):
        core = reciprocal(p, k1)
        halves = (reciprocal(q, round(k1 / 2)) for q in core)
        members = list(core.union(*(h for h in halves if 3 * len(h & core) > 2 * len(h))))
        vectors[p, members] = np.exp(-distance[p, members])
    vectors /= vectors.sum(axis=1, keepdims=True)
    vectors = np.array([vectors[row[:k2]].mean(axis=0) for row in order])
    lower, upper = np.minimum(vectors[:, None], vectors), np.maximum(vectors[:, None], vectors)
    return (1 - mix) * (1 - lower.sum(axis=2) / upper.sum(axis=2)) + mix * distance


@given(
    seed=st.integers(0, 2**16),
    size=st.integers(4, 70),
    k1=st.integers(1, 20),
    k2=st.integers(1, 8),
    mix=st.floats(0, 1),
    chunk=st.integers(1, 30),
)
def test_agrees_with_the_dense_definition(seed, size, k1, k2, mix, chunk):
    points = np.random.default_rng(seed).normal(size=(size, 5))
    # Single precision may order neighbours that are all but tied the other way.
    assume(np.diff(np.sort(squared_distances(points))[:, :22]).min() > 2e-6)
    with (
        mock.patch.object(ranking, "CHUNK_QUERIES", chunk),
        mock.patch.object(reranking, "PAIRS_AT_ONCE", 37),
    ):
        similarity = k_reciprocal(points[:3], points[3:], k1, k2, mix)
    found = np.concatenate([similarity(slice(0, 1)), similarity(slice(1, 3))])
    np.testing.assert_allclose(found, 1 - dense_distance(points, k1, k2, mix)[:3, 3:], atol=1e-5)


def test_raises_map_on_clusters_without_a_square_matrix(monkeypatch):
    random = np.random.default_rng(0)
    identities = np.tile(np.arange(200), 20)
    points = random.normal(size=(200, 32))[identities] + 0.9 * random.normal(size=(4000, 32))
    query, gallery = (Labels(part, np.full(len(part), -1)) for part in np.split(identities, [200]))
    plain = rank(query, gallery, cosine(points[:200], points[200:])).metrics()
    k_reciprocal(points[:2], points[2:4])  # Imports SciPy before memory is traced.
    monkeypatch.setattr(ranking, "CHUNK_QUERIES", 32)
    tracemalloc.start()
    try:
        reranked = rank(query, gallery, k_reciprocal(points[:200], points[200:])).metrics()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert reranked["mAP"] > plain["mAP"] + 0.1
    assert peak < 4000 * 4000 * 4 / 4


@pytest.mark.parametrize("value", [0, 1])
def test_collapsed_embeddings_give_finite_scores(value):
    points = np.full((40, 7), value)
    assert np.isfinite(k_reciprocal(points[:4], points[4:])(slice(0, 4))).all()


@pytest.mark.parametrize("setting", [{"k1": 0}, {"k2": 0}, {"mix": 1.5}])
def test_bad_settings_are_refused(setting):
    with pytest.raises(UserError, match="Give k1 and k2 of at least 1"):
        k_reciprocal(np.eye(3), np.eye(3), **setting)
