"""Ranking without listed queries, its protocols, and the untrained backbone beside the run."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score
from support import engine
from support.cases import reid

from pairsight.backbones.build import build_backbone, named_variables
from pairsight.backbones.normalization import NormSettings
from pairsight.errors import UserError
from pairsight.tasks.reid.data.identities import Members
from pairsight.tasks.reid.evaluation import untrained
from pairsight.tasks.reid.evaluation.search import Search
from pairsight.tasks.reid.models.fitted.settings import FitSettings, FittedRun
from pairsight.tasks.reid.settings import ReidEvaluation
from pairsight.training.devices import Devices
from pairsight.training.setup import frozen_model

RUN = reid.TINY | {"model": "embedding", "steps": 2}


@pytest.fixture(scope="module")
def forms(tmp_path_factory):
    folder = tmp_path_factory.mktemp("people")
    rows, header = reid.write_people(folder / "all", identities=30), "path,identity,camera"
    sources = {
        "folders": folder / "all",
        "cameras": reid.write_list(folder / "all/a.csv", header, rows),
        "one camera": reid.write_list(folder / "all/b.csv", header, [(*r[:2], "c") for r in rows]),
        "pairs": reid.write_list(folder / "all/c.csv", "a,b,label", reid.pair_rows(rows)),
    }
    return {name: engine.ingested(folder / name, train=path) for name, path in sources.items()}


@pytest.fixture(scope="module")
def first(forms, tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    return engine.trained(forms["cameras"], folder, **RUN), folder


def leave_one_out(vectors, test, cameras):
    precisions, firsts = [], []
    for row, (who, camera) in enumerate(zip(test.identities, test.cameras, strict=True)):
        kept = (np.arange(len(test)) != row) & ~(
            cameras & (test.identities == who) & (test.cameras == camera)
        )
        scores, same = vectors[kept] @ vectors[row], test.identities[kept] == who
        precisions.append(average_precision_score(same, scores))
        firsts.append(same[scores.argmax()])
    return pytest.approx((np.mean(firsts), np.mean(precisions)), abs=1e-6)


@pytest.mark.parametrize("form", ["folders", "cameras", "one camera", "pairs"])
def test_each_test_image_is_searched_among_the_others(form, forms, first):
    model, data = first[0], forms[form]
    test, result = Members.from_arrays(data.arrays, "test"), model.task.evaluate(model, data, None)
    vectors = model.collect("embed", data.images.load, test.images)["embedding"]
    found = result.metrics["rank1"], result.metrics["mAP"]
    assert found == leave_one_out(vectors, test, form == "cameras")
    assert {"rank1", "rank5", "rank10", "mAP", "mINP"} <= result.draws.keys()
    assert result.headline[0] == "rank1" and "among 30 individuals" in result.lead
    assert f"Among the {len(test.groups)} test individuals alone" in result.lead


def test_a_limit_on_queries_keeps_every_identity_and_the_whole_gallery(forms):
    search = Search.of(forms["folders"], ReidEvaluation()).limited(17)
    assert sorted(map(len, search.query.groups)) == [*[2] * 7, 3] and len(search.gallery) == 48


@pytest.mark.parametrize("protocol", ["single_shot", "cuhk01", "cuhk03", "viper"])
def test_single_shot_draws_approach_their_exact_expectation(protocol, forms):
    data = forms["cameras"]
    search = Search.of(data, ReidEvaluation(protocol=protocol, draws=300))
    test, vectors = search.query, np.random.default_rng(0).normal(size=(len(data.names), 4))
    vectors[test.images] += np.random.default_rng(1).normal(size=(30, 4))[test.identities]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    shots = [
        test.images[(test.identities == who) & (test.cameras > 0)] for who in set(test.identities)
    ]
    chances = [
        np.prod(
            [
                (vectors[s] @ vectors[probe] < vectors[shot] @ vectors[probe]).mean()
                for s in shots
                if s is not own
            ]
        )
        for own in shots
        for probe in test.images[
            (test.identities == test.identities_of(own[:1])) & (test.cameras == 0)
        ]
        for shot in own
    ]
    metrics = search.rank(vectors.__getitem__).metrics()
    assert metrics["rank1"] == pytest.approx(np.mean(chances), abs=0.03)
    assert metrics["queries"] == 300 * len(shots) and search.extent() == (len(shots),) * 2
    assert "mean of 300 draws" in search.describe(False)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["embedding", "fitted"])
def test_the_untrained_figures_are_those_of_the_starting_weights(model, forms, first, tmp_path):
    """With other identities than the earlier model's, and no `exclude`."""
    lists = forms["cameras"].manifest["sources"]
    data = engine.ingested(tmp_path / "data", train=lists["train"], test_fraction=0.4)
    values = RUN | {"model": model, "weights": str(first[1]), "steps": 3 * (model != "fitted")}
    later, record = engine.produced(data, tmp_path, **values)
    assert record["warm_start"]["scopes"]["fresh"] == ["matcher"] * (model == "embedding")
    result, weights = later.task.evaluate(later, data, None), tmp_path / "start.safetensors"
    later.task.add_untrained(
        result, later, data, lambda run: frozen_model(later.task, run, data, Devices(), weights)[0]
    )

    plain = build_backbone("small", endpoints=["stage2"], image_size=(16, 8), norm=NormSettings())
    for name, variable in named_variables(plain).items():
        variable.assign(first[0].runner.get_weights()[f"backbone/{name}"])
    images = np.stack([later.prepare(data.images.load(i)) for i in range(len(data.names))])
    vectors = np.mean(plain(images.astype("float32"))["stage2"], axis=(1, 2))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    test, (a, b, labels) = Members.from_arrays(data.arrays, "test"), data.arrays["test_pairs"].T
    found = result.metrics["untrained_rank1"], result.metrics["untrained_mAP"]
    assert found == leave_one_out(vectors[test.images], test, True)
    auc = roc_auc_score(labels, (vectors[a] * vectors[b]).sum(1))
    assert result.metrics["untrained_auc"] == pytest.approx(auc, abs=1e-3)


@pytest.mark.slow
def test_a_model_that_does_not_beat_its_start_is_told_so(forms, first):
    model, data = first[0], forms["cameras"]
    test = Members.from_arrays(data.arrays, "test")
    perfect, noise = np.zeros((len(data.names), 30)), np.random.default_rng(0).normal(size=(180, 9))
    perfect[test.images, test.identities] = 1
    for vectors, warns in (perfect, True), (noise, False):
        result = model.task.evaluate(model, data, None)
        view = FittedRun.like(model.settings, fit=FitSettings()).views()[0]
        untrained.compare_with(result, model.settings, data, view, vectors.__getitem__)
        assert any("does not beat" in w and "model: auto" in w for w in result.warnings) == warns


def test_weights_that_are_out_of_reach_cost_the_baseline_and_not_the_evaluation(forms, first):
    def start(_):
        raise UserError("Cannot download.")

    model, data = first[0], forms["cameras"]
    result = model.task.evaluate(model, data, None)
    pretrained = type("Model", (), {"settings": engine.run_settings(**RUN | {"weights": "old"})})
    model.task.add_untrained(result, pretrained, data, start)
    assert result.warnings[-1] == "The untrained backbone is not shown. Cannot download."
