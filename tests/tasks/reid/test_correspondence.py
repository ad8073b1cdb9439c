"""Matching patterns, on synthetic spotted coats that shift, turn and change their light."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import engine
from support.commands import pairsight as command
from support.scores import assert_one_score

import pairsight
from pairsight.core.model_folder import ModelFolder
from pairsight.errors import UserError
from pairsight.inference.runners import add_graphs
from pairsight.tasks.reid.models.correspondence import foreground, making
from pairsight.tasks.reid.models.fitted.solve import unit
from pairsight.tasks.reid.retrieval import cell_index, cells

SMALL = {"backbone": "small", "endpoint": "stage2", "patches": 16}
RUN = SMALL | {"model": "correspondence", "local": {"steps": 60, "image_size": [96, 128]}}


def write_coats(folder, identities=30, images=4, turn=6, seed=0):
    """An oval of spots on a smooth ground. Only where the spots lie tells one from another."""
    rng = np.random.default_rng(seed)
    for who in range(identities):
        (folder / f"p{who:02d}").mkdir(parents=True)
        coat = cv2.GaussianBlur(rng.normal(size=(200, 200)), (0, 0), 2.5) > 0
        for image in range(images):
            move = cv2.getRotationMatrix2D((100, 100), rng.uniform(-turn, turn), 1)
            move[:, 2] += rng.uniform(-14, 14, 2) - [36, 52]
            spots = cv2.warpAffine(coat * np.float32(120), move, (128, 96)) + rng.uniform(20, 110)
            oval = cv2.ellipse(np.zeros((96, 128)), ((64, 48), (112, 84), 0), 1, -1) > 0
            ground = cv2.resize(rng.uniform(40, 200, (3, 3, 3)), (128, 96))
            pixels = np.where(oval[..., None], spots[..., None], ground) + rng.normal(
                0, 4, ground.shape
            )
            cv2.imwrite(str(folder / f"p{who:02d}/{image}.png"), pixels.clip(0, 255).astype("u1"))
    return folder


@pytest.fixture(scope="module")
def coats(tmp_path_factory):
    images = write_coats(tmp_path_factory.mktemp("coats"))
    return images, engine.ingested(tmp_path_factory.mktemp("data"), train=images, test_fraction=0.4)


@pytest.fixture(scope="module")
def made(coats, tmp_path_factory):
    model, record = engine.produced(coats[1], folder := tmp_path_factory.mktemp("run"), **RUN)
    add_graphs(ModelFolder(folder), model.task)
    return model, record, folder / "model"


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PAIRSIGHT_CACHE", str(tmp_path / "cache"))


def grid_photos(rng, count, width=48):
    places = np.indices((12, 12)).reshape(2, -1).T[rng.permutation(144)].astype(np.float32)
    return {
        "cells": unit(rng.normal(size=(count, 144, width)).astype(np.float32)),
        "places": np.tile(places, (count, 1, 1)),
        "weights": np.ones((count, 144), np.float32),
        "embedding": np.zeros((count, 2), np.float32),
    }


def strengths(features, upright=True):
    query = {name: values[0] for name, values in features.items()}
    return cells.matches(query, features, 0.5, upright).strength.sum(axis=1)


def test_the_same_cells_count_only_if_they_move_together():
    photos = grid_photos(rng := np.random.default_rng(0), 5)
    photos["cells"][:4] = photos["cells"][0]
    photos["places"][1] += [3, 5]
    photos["places"][2] = rng.permutation(photos["places"][2])
    photos["places"][3] = photos["places"][3, :, ::-1] * [1, -1] + [0, 11]
    itself, shifted, shuffled, turned, other = strengths(photos)
    assert shifted == itself > 2 * max(shuffled, turned) and other < itself / 50
    assert strengths(photos, upright=False)[3] == pytest.approx(itself)
    photos["weights"][1] = 0
    assert strengths(photos)[1] == 0


@given(st.integers(0, 2**16), st.booleans())
def test_the_graph_and_numpy_agree(seed, upright):
    import tensorflow as tf

    from pairsight.tasks.reid.models.correspondence.network import strength

    photos = grid_photos(rng := np.random.default_rng(seed), 3, width=8)
    photos["weights"] = rng.random((3, 144), np.float32)
    photos = cells.restored(cells.rounded(photos))
    a, b = ({k: tf.constant(v[rows]) for k, v in photos.items()} for rows in ([0, 0, 0], [0, 1, 2]))
    np.testing.assert_allclose(strength(a, b, 0.5, upright), strengths(photos, upright), rtol=0.02)


def test_the_index_finds_a_photo_by_its_cells_alone_whatever_joins_it():
    photos = grid_photos(rng := np.random.default_rng(0), 200)
    photos["cells"][:20] = unit(photos["cells"][20:40] + rng.normal(0, 0.1, (20, 144, 48)))
    words = cell_index.learn_vocabulary(photos["cells"][100:].reshape(-1, 48))
    calibration = {"local": {"vocabulary": words, "least": 0.5}}
    rows = cell_index.records(photos, calibration)
    for count in (40, 200):
        votes = cell_index.CellIndex(rows[:count], calibration).votes(np.arange(20))
        assert votes[:, 20:].argmax(axis=1).tolist() == list(range(20))


def test_blank_photos_get_no_votes_from_each_other():
    photos = grid_photos(np.random.default_rng(0), 100)
    words = cell_index.learn_vocabulary(photos["cells"].reshape(-1, 48))
    photos["cells"][:50] = photos["cells"][0, 0]
    calibration = {"local": {"vocabulary": words, "least": 0.5}}
    index = cell_index.CellIndex(cell_index.records(photos, calibration), calibration)
    assert not index.votes(np.array([0]))[0, :50].any()


def test_the_foreground_is_found_where_it_is_and_not_where_it_usually_is():
    rng, masks = np.random.default_rng(0), np.zeros((60, 8, 12), bool)
    for mask, left in zip(masks, rng.integers(0, 5, 60), strict=True):
        mask[2:7, left : left + 8] = True
    maps = unit(rng.random((2, 16))[masks * 1] + rng.normal(0, 0.1, (60, 8, 12, 16)))
    maps = np.concatenate([maps, np.ones((60, 8, 12, 1))], -1).astype(np.float32)
    assert np.mean(((maps @ foreground.solve(maps))[..., 0] > 0) == masks) > 0.99


@pytest.mark.slow
def test_it_tells_apart_what_its_embedding_cannot(made, coats):
    model, record, _ = made
    evaluation = model.task.evaluate(model, coats[1], None)
    assert evaluation.metrics["rank1"] > 0.85 > 0.5 > evaluation.metrics["rank1_without_rescoring"]
    assert evaluation.metrics["catalogue_first"] > 0.8 and model.settings.local.upright
    assert "Where the patterns match" in [gallery.title for gallery in evaluation.galleries]
    assert engine.run_settings(**record["pinned"]).local.share == model.settings.local.share


@pytest.mark.slow
def test_the_report_and_the_commands_give_a_pair_one_score(made, coats):
    assert (made[2] / "graphs.npz").exists()
    assert_one_score(made[0], coats[1], made[2], coats[0])


@pytest.mark.slow
def test_cells_find_their_own_candidates_and_show_where_they_matched(made):
    new, model = write_coats(Path("new"), identities=40, images=2, turn=0, seed=1), made[2]
    Path("asked").mkdir()
    for who in range(10):
        (new / f"p{who:02d}/1.png").rename(f"asked/{who}.png")
    found = pairsight.load(model).search("asked", new, top=1, shortlist=3)
    firsts = [Path(result["matches"][0]["image"]).parent.name for result in found["results"]]
    assert sum(name == f"p{who:02d}" for who, name in enumerate(firsts)) >= 8
    answer = command("identify", model, "asked", "--known", new, "--page", "p.html", "--json").json
    assert answer["newly_encoded"] == 0 and '<span class="marked">' in Path("p.html").read_text()
    result = max(answer["results"], key=lambda result: result["score"])
    places = np.array(result["candidates"][0]["matched_places"])
    assert (
        result["verdict"] == "named"
        and (np.std(places[:, 2:] - places[:, :2], axis=0) < 0.06).all()
    )
    pair = result["image"], result["candidates"][0]["image"]
    command("compare", model, *pair, "--explain", "why.png")
    assert cv2.imread("why.png").shape[0] == 512
    assert len(pairsight.load(model).group("asked")["groups"]) >= 8


@pytest.mark.slow
def test_an_export_searches_as_its_model_does(made, coats):
    command("export", made[2], "--format", "onnx", "--output", "out")
    query = coats[0] / "p00/0.png"
    own, exported = (pairsight.load(f).search(query, coats[0])["results"] for f in (made[2], "out"))
    assert own[0]["matches"][1]["image"] == exported[0]["matches"][1]["image"]
    assert own[0]["matches"][1]["score"] == pytest.approx(
        exported[0]["matches"][1]["score"], abs=1e-3
    )


@pytest.mark.slow
def test_auto_takes_cells_where_they_pay_and_a_rescorer_takes_its_embedding(coats, monkeypatch):
    monkeypatch.setattr(making, "LEAST_PIXELS", 0)
    monkeypatch.setitem(making.EFFORTS, "quick", (1, 30))
    model, record = engine.produced(coats[1], Path("auto"), **SMALL, model="auto")
    assert record["pinned"]["model"] == "correspondence" and record["trials"][-1]["mAP"] > 0.7
    keys = {
        "model": "rescorer",
        "base": "a",
        "weights": None,
        "width": 8,
        "steps": 2,
        "batch_size": 8,
    }
    second = engine.produced(coats[1], Path("second"), model, **keys)[0]
    photos = coats[1].images.load, range(4)
    np.testing.assert_allclose(
        *(m.collect("embed", *photos)["embedding"] for m in (model, second)), atol=1e-4
    )


@pytest.mark.slow
def test_subjects_that_lie_at_any_angle_are_noticed():
    data = engine.ingested(Path("data"), train=write_coats(Path("above"), turn=180))
    model, _ = engine.produced(data, Path("run"), **RUN | {"local": {"steps": 2}})
    assert model.settings.local.upright is model.calibration["local"]["upright"] is False


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"local": {"backbone": "dinov2_small"}}, "no cells to match"),
        ({"local": {"image_size": [8, 4000]}}, "from 64 to 2000"),
        ({"model": "embedding", "local": {}}, "is not for `embedding`|fit"),
    ],
)
def test_what_cannot_work_is_refused(keys, message):
    with pytest.raises(UserError, match=message):
        engine.run_settings(**{"model": "correspondence"} | keys)
