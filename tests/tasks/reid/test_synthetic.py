import csv
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import roc_auc_score

from pairsight.tasks.reid.evaluation.protocol import Labels, explain_unmatched
from pairsight.tasks.reid.evaluation.ranking import cosine, rank, unit_rows
from pairsight.tasks.reid.synthetic.dataset import draw_pedestrians


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    draw_pedestrians(folder)
    return folder


def rows(folder, name):
    with open(folder / f"{name}.csv", newline="") as stream:
        header, *body = csv.reader(stream)
    pairs = name in ("train", "val", "test")
    assert ",".join(header) == ("image_a,image_b,label" if pairs else "path,identity,camera")
    return body


def identity(path):
    return path.removeprefix("images/").split("_")[0]


def labels(entries):
    return Labels([int(row[1]) for row in entries], [int(row[2]) for row in entries])


@pytest.mark.slow
def test_another_process_draws_the_same_bytes(demo, tmp_path):
    code = (
        "import pathlib, sys; from pairsight.tasks.reid.synthetic.dataset import draw_pedestrians;"
        "draw_pedestrians(pathlib.Path(sys.argv[1]))"
    )
    environment = os.environ | {"PYTHONHASHSEED": "123"}
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True, env=environment)
    first, second = (
        {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}
        for folder in (demo, tmp_path)
    )
    assert first.keys() == second.keys()
    assert [name for name in first if first[name] != second[name]] == []
    assert len(set(first.values())) == 420 * 8 + 6
    assert "synthetic" in (demo / "README.txt").read_text()


@pytest.mark.slow
def test_splits_are_disjoint_and_positives_connect_each_identity(demo):
    seen = set()
    for name, people, size, share in (
        ("train", 300, 12_000, 0.25),
        ("val", 40, 1200, 0.5),
        ("test", 80, 2400, 0.5),
    ):
        pairs = rows(demo, name)
        assert len({frozenset(row[:2]) for row in pairs}) == len(pairs) == size
        assert all(a != b and int(same) == (identity(a) == identity(b)) for a, b, same in pairs)
        paths, ends = np.unique([row[:2] for row in pairs], return_inverse=True)
        assert len(paths) == 8 * people and all((demo / path).is_file() for path in paths)
        same = np.array([row[2] == "1" for row in pairs])
        assert same.mean() == share
        graph = coo_array((np.ones(same.sum()), ends[same].T), shape=(len(paths),) * 2)
        assert connected_components(graph, directed=False)[0] == people
        identities = set(map(identity, paths))
        assert not identities & seen
        seen |= identities


def test_query_and_gallery_split_the_test_images(demo):
    query, gallery = rows(demo, "query"), rows(demo, "gallery")
    tested = {path for row in rows(demo, "test") for path in row[:2]}
    assert sorted(row[0] for row in query + gallery) == sorted(tested)
    assert len({row[1] for row in query}) == len(query) == 80
    assert explain_unmatched(labels(query), labels(gallery)) is None


@pytest.mark.parametrize("centre", [0, 127.5])
def test_raw_pixels_do_badly(demo, centre):
    query, gallery, pairs = (rows(demo, name) for name in ("query", "gallery", "test"))
    index = {row[0]: number for number, row in enumerate(query + gallery)}
    pixels = np.stack([np.asarray(Image.open(demo / path), np.float32) for path in index])
    assert pixels.shape[1:] == (128, 64, 3)
    vectors = unit_rows(pixels.reshape(len(index), -1) - centre)
    table = vectors @ vectors.T
    scores = [table[index[a], index[b]] for a, b, _ in pairs]
    assert 0.5 < roc_auc_score([int(row[2]) for row in pairs], scores) < 0.67
    result = rank(labels(query), labels(gallery), cosine(vectors[:80], vectors[80:]))
    assert result.metrics()["rank1"] < 0.15
