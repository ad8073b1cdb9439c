import errno
import json
import os
import shutil
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.commands import pairsight as command
from support.commands import refusal

import pairsight
from pairsight.data import neighbours
from pairsight.tasks.reid.questions import index


@pytest.fixture
def gallery(hybrid):
    """Three images each of four people, as BMPs, which all have one size in bytes."""
    for person in range(4):
        Path(f"gallery/p{person}").mkdir(parents=True)
        for image in (1, 2, 3):
            source = hybrid.images / f"p{person:02d}/{image}.png"
            Image.open(source).save(f"gallery/p{person}/{image}.bmp")
    return Path("gallery")


def names(result):
    return [match["image"] for match in result["results"][0]["matches"]]


@pytest.mark.parametrize("matcher", [None, "metric", "gated"])
def test_search_ranks_as_compare_scores(saved, gallery, matcher):
    case = saved("reid", "mining", matcher) if matcher else saved("reid", "mining")
    model, files = pairsight.load(case.folder), sorted(map(str, gallery.rglob("*.bmp")))
    queries = [case.images / "p01/0.png", case.images / "p02/0.png"]
    results = model.search(queries, gallery, top=5)["results"]
    for query, result in zip(queries, results, strict=True):
        scores = np.array([pair["score"] for pair in model.compare_pairs([query] * 12, files)])
        best = np.argsort(-scores)[:5]
        assert [match["image"] for match in result["matches"]] == [files[row] for row in best]
        assert [m["score"] for m in result["matches"]] == pytest.approx(scores[best], abs=1e-5)
    nearest = np.argsort(-model.embed(files) @ model.embed(queries[0])[0])[:3]
    shortlisted = model.search(queries[0], gallery, top=3, shortlist=3)
    assert set(names(shortlisted)) == {files[row] for row in nearest}


def test_the_index_follows_the_gallery_and_stays_outside_it(strict, gallery):
    def run():
        query = strict.images / "p09/0.png"
        return command("search", strict.folder, query, "--gallery", gallery, "--json").json

    before = set(gallery.rglob("*"))
    first = run()
    assert (first["newly_encoded"], first["results"][0]["found"]) == (12, False)
    written = os.stat(first["index"]).st_mtime_ns
    assert run() == first | {"newly_encoded": 0}
    assert os.stat(first["index"]).st_mtime_ns == written and set(gallery.rglob("*")) == before

    changed, status = gallery / "p0/1.bmp", (gallery / "p0/1.bmp").stat()
    Image.open(strict.images / "p09/0.png").save(changed)
    os.utime(changed, ns=(status.st_atime_ns, status.st_mtime_ns))
    shutil.copy(strict.images / "p09/2.png", gallery / "new.png")
    (gallery / "p1").rename(gallery / "moved")
    shutil.rmtree(gallery / "p2")
    (gallery / "broken.jpg").write_bytes(b"\xff\xd8\xff broken")
    second = run()
    assert (second["newly_encoded"], second["gallery_images"]) == (2, 10)
    assert names(second)[0] == "gallery/p0/1.bmp" and "gallery/new.png" in names(second)
    assert second["results"][0]["found"] and all(map(os.path.exists, names(second)))
    assert any("broken.jpg" in warning for warning in second["warnings"])


def test_an_index_belongs_to_one_model_and_one_format(saved, hybrid, gallery):
    arguments = gallery / "p0/1.bmp", "--gallery", gallery, "--index", "own.npz", "--json"
    command("search", saved("reid", "mining", "metric").folder, *arguments)
    result = command("search", hybrid.folder, *arguments).json
    assert result["newly_encoded"] == 12 and "another model" in result["warnings"][-1]
    header = np.frombuffer(json.dumps({"format_version": 2}).encode(), np.uint8)
    np.savez("own.npz", header=header)
    assert "newer Pairsight" in refusal("search", hybrid.folder, *arguments)


def test_a_damaged_or_read_only_cache_costs_only_time(hybrid, gallery, monkeypatch):
    model, query = pairsight.load(hybrid.folder), hybrid.images / "p00/0.png"
    first = model.search(query, gallery)
    file = Path(first["index"])
    file.write_bytes(file.read_bytes()[:500])

    def read_only(path):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(index, "atomic_file", read_only)
    second = model.search(query, gallery)
    assert second["results"] == first["results"] and "Read-only" in second["warnings"][-1]


def test_the_query_itself_is_no_find(strict, gallery):
    shutil.copy(strict.images / "p09/0.png", gallery / "stranger.png")
    arguments = "--gallery", gallery, "--top", "1"
    text = command("search", strict.folder, gallery / "stranger.png", *arguments).out
    assert "no match passes the threshold" in text and "stranger.png (the query itself)" in text
    shutil.copy(gallery / "stranger.png", gallery / "twin.png")
    text = command("search", strict.folder, gallery / "stranger.png", *arguments).out
    assert "no match" not in text


def test_file_names_stay_text_on_the_page(strict, gallery):
    odd = ["<script>alert(1)<.png", '" onload="x.png', "$(touch made) '{{ 7 }}'.png", "=1+1.png"]
    for name in odd:
        shutil.copy(strict.images / "p09/0.png", gallery / name)
    shutil.copy(strict.images / "p09/0.png", odd[0])
    command("search", strict.folder, odd[0], "--gallery", gallery, "--top=4", "--page=m.html")
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed(Path("m.html").read_text())
    assert {f"gallery/{name}" for name in odd} | {odd[0]} <= set(texts)
    assert not any(tag == "script" or "onload" in attributes for tag, attributes in tags)
    assert [a["src"][:10] for tag, a in tags if tag == "img"] == ["data:image"] * 5


def test_faiss_and_numpy_find_the_same_neighbours(monkeypatch):
    faiss = pytest.importorskip("faiss")
    vectors = np.random.default_rng(0).normal(size=(neighbours.FAISS_FROM, 16)).astype(np.float32)
    expected = np.argsort(-vectors[:30] @ vectors.T)[:, :9]
    calls, knn = [], faiss.knn
    monkeypatch.setattr(faiss, "knn", lambda *given: calls.append(1) or knn(*given))
    np.testing.assert_array_equal(neighbours.nearest(vectors[:30], vectors, 9)[0], expected)
    monkeypatch.setattr(neighbours, "find_spec", lambda name: None)
    monkeypatch.setattr(neighbours, "CHUNK_CELLS", 7 * len(vectors))
    np.testing.assert_array_equal(neighbours.nearest(vectors[:30], vectors, 9)[0], expected)
    assert calls == [1]
