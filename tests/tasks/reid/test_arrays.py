import json
import subprocess
import sys

import numpy as np
import pytest

from pairsight.errors import UserError
from pairsight.tasks.reid.evaluation.arrays import score_arrays


def at_angles(*degrees):
    return np.stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))], axis=1)


# The first query sees: own camera, junk, right, wrong, right. The second has no match.
QUERY = {"embeddings": at_angles(0, 0), "identities": [1, 9], "cameras": [1, 1]}
GALLERY = {
    "embeddings": at_angles(1, 10, 20, 30, 40) * [[1], [2], [3], [40], [5]],
    "identities": [1, -1, 1, 0, 1],
    "cameras": [1, 2, 2, 2, 3],
}


@pytest.fixture
def save(tmp_path):
    def write(name, arrays, **changes):
        kept = {key: value for key, value in (arrays | changes).items() if value is not None}
        np.savez(tmp_path / name, **kept)
        return tmp_path / name

    return write


@pytest.mark.parametrize("dtype", [np.int16, np.float64, "U", "S"])
def test_integer_and_text_labels_score_alike(save, dtype):
    labels = {key: np.array(GALLERY[key]).astype(dtype) for key in ("identities", "cameras")}
    result = score_arrays(save("q.npz", QUERY), save("g.npz", GALLERY, **labels))
    assert (result["rank1"], result["mAP"], result["mINP"]) == pytest.approx((1, 5 / 6, 2 / 3))
    assert (result["queries"], result["unmatched_queries"]) == (1, 1)
    assert "Market-1501" in result["protocol"] and "1 of 2 queries" in result["unmatched"]
    assert json.loads(json.dumps(result)) == result


def test_without_cameras_every_match_counts(save):
    files = save("q.npz", QUERY, cameras=None), save("g.npz", GALLERY, cameras=None)
    assert score_arrays(*files)["mAP"] == pytest.approx(11 / 12)
    result = score_arrays(*files, ap_rule="trapezoid")
    assert result["mAP"] == pytest.approx((2 + (2 / 3 + 3 / 4) / 2) / 3)
    assert "without cameras" in result["protocol"] and "trapezoid" in result["protocol"]


def test_one_file_on_both_sides_leaves_each_query_out(save):
    path = save("all.npz", {"embeddings": at_angles(0, 10, 50, 60), "identities": list("abab")})
    result = score_arrays(path, path)
    assert (result["rank1"], result["queries"]) == (0, 4)
    assert "own image" in result["protocol"]


def test_reranking_is_named_and_ignores_junk(save):
    random = np.random.default_rng(0)
    identities = np.tile(np.arange(10), 12)
    points = random.normal(size=(10, 8))[identities] + random.normal(size=(120, 8))
    identities[90:] = -1

    def part(name, rows):
        return save(name, {"embeddings": points[rows], "identities": identities[rows]})

    query, clean = part("q.npz", slice(20)), part("clean.npz", slice(20, 90))
    result = score_arrays(query, part("junk.npz", slice(20, None)), rerank=True)
    assert "k-reciprocal" in result["protocol"]
    assert result["mAP"] == score_arrays(query, clean, rerank=True)["mAP"]
    assert result["mAP"] != score_arrays(query, clean)["mAP"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"embeddings": None, "features": np.eye(2)}, "no array 'embeddings'; it holds .*features"),
        ({"identities": None}, "no array 'identities'"),
        ({"embeddings": np.ones(2)}, r"shape \(2,\)"),
        ({"embeddings": np.ones((0, 2))}, r"shape \(0, 2\)"),
        ({"embeddings": [["a", "b"]] * 2}, "real numbers"),
        ({"embeddings": np.ones((2, 3))}, "same model"),
        ({"embeddings": [[1, 0], [np.nan, 0]]}, "NaN .* index 1"),
        ({"identities": [1]}, "there are 2 embeddings"),
        ({"identities": [1, np.nan]}, "not whole numbers"),
        ({"identities": np.array([1, "a"], object)}, "Python objects"),
        ({"identities": ["001", "009"]}, "spell identities alike"),
        ({"cameras": None}, "both or neither"),
        ({"cameras": None, "camids": [1, 1]}, "Rename it to 'cameras'"),
    ],
)
def test_bad_arrays_name_the_file_and_cause(save, changes, message):
    with pytest.raises(UserError, match=message) as caught:
        score_arrays(save("q.npz", QUERY, **changes), save("g.npz", GALLERY))
    assert "q.npz" in str(caught.value)


def test_unreadable_files_are_refused(save, tmp_path):
    gallery = save("g.npz", GALLERY)
    whole = gallery.read_bytes()
    np.save(tmp_path / "single.npy", np.eye(2))
    (tmp_path / "empty.npz").touch()
    (tmp_path / "cut.npz").write_bytes(whole[:200])
    (tmp_path / "flipped.npz").write_bytes(
        whole.replace(GALLERY["embeddings"].tobytes(), b"x" * 80)
    )
    for name in ("single.npy", "empty.npz", "cut.npz", "flipped.npz"):
        with pytest.raises(UserError, match=f"{name}.* damaged"):
            score_arrays(tmp_path / name, gallery)
    with pytest.raises(UserError, match=r"absent\.npz: No such file"):
        score_arrays(tmp_path / "absent.npz", gallery)


def test_importing_the_metrics_loads_no_heavy_library():
    code = (
        "import sys, pairsight.evaluation.bootstrap\n"
        "from pairsight.tasks.reid.evaluation import arrays, verification\n"
        "print(sorted({'tensorflow', 'sklearn', 'scipy'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_a_zero_vector_is_refused_by_its_row(save):
    embeddings = GALLERY["embeddings"] * [[1], [1], [1], [0], [1]]
    with pytest.raises(UserError, match=r"g\.npz.*all zeros in 1 of its rows, first at index 3"):
        score_arrays(save("q.npz", QUERY), save("g.npz", GALLERY, embeddings=embeddings))
