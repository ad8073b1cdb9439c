"""A trained model's ranking, mining and report, against direct computation."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import average_precision_score, roc_auc_score
from support import engine
from support.cases import reid

from pairsight.data import images
from pairsight.errors import UserError
from pairsight.tasks.reid import encoding
from pairsight.tasks.reid.data.identities import Members
from pairsight.tasks.reid.settings import ReidEvaluation


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("people")
    return engine.ingested(folder / "data", **reid.dataset(folder))


@pytest.fixture(scope="module")
def matcher(data, tmp_path_factory):
    values = reid.RUNS["pairs"] | {"model": "AttentionBaseModel"}
    return engine.trained(data, tmp_path_factory.mktemp("matcher"), **values)


@pytest.fixture(scope="module")
def hybrid(data, tmp_path_factory):
    return engine.trained(data, tmp_path_factory.mktemp("hybrid"), **reid.RUNS["mining"])


def evaluate(model, data, other=None, **options):
    return engine.evaluated(model, data, ReidEvaluation(**options), other)


def direct(model, a, b):
    """Scores from the image files, with no cache."""
    a, b = (np.stack([model.prepare(images.load(n)) for n in side]) for side in (a, b))
    return model.runner.network(a, b).numpy()


def test_exhaustive_ranking_and_verification_equal_direct_scoring(matcher, data, monkeypatch):
    monkeypatch.setattr("pairsight.core.batches.MEMORY_BYTES", 100)  # features spill to disk
    result = evaluate(matcher, data, shortlist="all")
    query, gallery = (Members.from_arrays(data.arrays, split) for split in ("query", "gallery"))
    precisions = []
    for image, identity, camera in zip(query.images, query.identities, query.cameras, strict=True):
        kept = gallery.where((gallery.identities != identity) | (gallery.cameras != camera))
        scores = direct(matcher, data.names[[image] * len(kept)], data.names[kept.images])
        precisions.append(average_precision_score(kept.identities == identity, scores))
    assert result.metrics["mAP"] == pytest.approx(np.mean(precisions), abs=1e-6)
    assert "every pair" in result.protocol

    table = result.scores
    np.testing.assert_allclose(
        table["score"], direct(matcher, table["image_a"], table["image_b"]), atol=1e-4
    )
    assert result.metrics["auc"] == pytest.approx(roc_auc_score(table["label"], table["score"]))
    assert result.metrics["accuracy"] == (table["same"] == table["label"]).mean()
    assert {gallery.title: len(gallery.pictures) for gallery in result.galleries}[
        "Where the matcher looks"
    ] == 8


@pytest.mark.slow
def test_another_runs_embedding_can_make_the_shortlist(matcher, hybrid, data):
    result = evaluate(matcher, data, hybrid, shortlist=3, shortlist_run="h")
    assert (
        result.metrics["mAP_without_rescoring"]
        == evaluate(hybrid, data, shortlist=0).metrics["mAP"]
    )
    assert "top 3" in result.protocol and "come from h" in result.protocol


def test_the_hybrid_weight_is_the_best_on_validation_and_enters_the_score(hybrid, data):
    trials, weight = (
        dict(hybrid.calibration["matcher_weight_trials"]),
        hybrid.calibration["matcher_weight"],
    )
    assert trials[weight] == max(trials.values()) >= trials[0]
    a, b, _ = data.arrays["val_pairs"].T
    encoded = encoding.Encoded(hybrid, data.images.load, a, b)
    parts = encoded.compare(a, b, "score_parts")
    np.testing.assert_allclose(
        encoded.scores(a, b), parts["cosine"] + weight * parts["match"], atol=1e-5
    )
    assert "k-reciprocal" in evaluate(hybrid, data, rerank=True).protocol


def test_mining_keeps_each_images_highest_scoring_negatives(matcher, data):
    options = {"run": "first", "candidates": 2000, "hardest": 2, "random": 0}
    settings = engine.run_settings(**reid.RUNS["listed"], hard_negatives=options)
    pairs = matcher.task.mine(engine.job_engine(data, matcher), settings, data)[0]["train_pairs"]
    members = Members.from_arrays(data.arrays, "train")
    assert (pairs[:, 2] == 0).sum() == 2 * len(members) and pairs[:, 2].any()
    anchor, others = members.images[0], members.images[members.identities != members.identities[0]]
    scores = direct(matcher, data.names[[anchor] * len(others)], data.names[others])
    assert set(pairs[(pairs[:, 0] == anchor) & (pairs[:, 2] == 0), 1]) == set(
        others[np.argsort(-scores)[:2]]
    )


def test_unmatched_queries_are_explained_before_training(tmp_path):
    values, settings = reid.dataset(tmp_path), engine.run_settings(**reid.RUNS["pairs"])
    gallery = pd.read_csv(values["gallery"])
    gallery[gallery["camera"] == "c0"].to_csv(values["gallery"], index=False)
    data = engine.ingested(tmp_path / "data", **values)
    task = engine.get_task("reid")
    with pytest.raises(UserError, match=r"query\.csv: 5 of 5 queries.*own camera"):
        task.check_evaluation(settings, data)
    task.check_evaluation(
        engine.run_settings(**reid.RUNS["pairs"], evaluation={"cameras": False}), data
    )


def test_the_cuhk03_layout_is_ranked_by_single_gallery_shot(hybrid, tmp_path):
    (tmp_path / "cuhk03/data/campair_1").mkdir(parents=True)
    (tmp_path / "cuhk03/exp_set").mkdir()
    for index, (path, *_) in enumerate(reid.write_people(tmp_path, 12, 10)):
        name = f"cuhk03/data/campair_1/01_{index // 10 + 1:04d}_{index % 10 + 1:02d}.jpg"
        Image.open(tmp_path / path).save(tmp_path / name)
    for split, people in (("train", range(1, 9)), ("test", range(9, 13))):
        (tmp_path / f"cuhk03/exp_set/set01_{split}_noval.txt").write_text(
            "".join(f"1,{p}\n" for p in people)
        )
    result = evaluate(hybrid, engine.ingested(tmp_path / "data", train=tmp_path / "cuhk03"))
    assert "single-gallery-shot protocol: 4 identities" in result.protocol
    assert result.metrics["queries"] == 40 and result.metrics["rank5"] == 1


def test_a_collapsed_model_is_reported(data, tmp_path):
    model = engine.trainer(data, tmp_path, **reid.RUNS["listed"]).model
    model.runner.set_weights(
        {name: np.zeros_like(values) for name, values in model.runner.get_weights().items()}
    )
    assert "collapsed" in model.task.calibrate(model, data)["warnings"][0]


def test_two_test_identities_get_a_warning_in_place_of_intervals(hybrid, tmp_path):
    reid.write_people(tmp_path / "people", 6)
    result = evaluate(hybrid, engine.ingested(tmp_path / "data", train=tmp_path / "people"))
    assert not result.draws and "only 2 identities" in result.warnings[0]


@pytest.mark.slow
def test_freezing_batch_norm_keeps_the_backbones_statistics_alone(data, tmp_path):
    run = engine.trainer(data, tmp_path, **reid.RUNS["listed"], freeze_batch_norm=True)
    run.train()
    means = {
        n: v.any() for n, v in run.model.runner.get_weights().items() if n.endswith("moving_mean")
    }
    assert {name.split("/")[0] for name, moved in means.items() if moved} == {"matcher"}


@pytest.mark.slow
def test_later_encounters_are_ranked_in_the_catalogue(tmp_path):
    reid.write_people(tmp_path, 6)
    rows = [(f"p{p:02d}/{s}.png", p, f"2024-0{s // 2 + 1}-01") for p in range(6) for s in range(6)]
    source = reid.write_list(tmp_path / "list.csv", "path,identity,date", rows)
    data = engine.ingested(tmp_path / "data", train=source, split_by="encounter")
    model = engine.trained(data, tmp_path, **reid.RUNS["mining"])
    result = evaluate(model, data, shortlist="all")
    gallery = [(tmp_path / path, who) for path, who, date in rows if date < "2024-03"]
    precisions = [
        average_precision_score(
            [other == who for _, other in gallery],
            direct(model, [str(tmp_path / path)] * 24, [str(name) for name, _ in gallery]),
        )
        for path, who, date in rows
        if date > "2024-03"
    ]
    assert result.metrics["mAP"] == pytest.approx(np.mean(precisions), abs=1e-6)
    assert "12 queries against 24 gallery images" in result.protocol
    assert 0 < model.task.validate(model, data)["mAP"] <= 1


def test_listed_and_drawn_negatives_are_scored_apart(matcher, tmp_path):
    rows = reid.pair_rows(reid.write_people(tmp_path))
    source = reid.write_list(tmp_path / "pairs.csv", "image_a,image_b,label", rows)
    result = evaluate(matcher, engine.ingested(tmp_path / "data", train=source))
    given, table = {(str(tmp_path / a), str(tmp_path / b)) for a, b, _ in rows}, result.scores
    listed = np.array(
        [pair in given for pair in zip(table["image_a"], table["image_b"], strict=True)]
    )
    for kind, part in (
        ("listed", table[listed]),
        ("drawn", table[~listed | (table["label"] == 1)]),
    ):
        expected = roc_auc_score(part["label"], part["score"])
        assert result.metrics[f"auc_{kind}_negatives"] == pytest.approx(expected)
