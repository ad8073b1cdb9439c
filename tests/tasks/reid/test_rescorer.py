"""A matcher on a finished run's frozen features, and batches of identities that look alike."""

import copy

import numpy as np
import pandas as pd
import pytest
from support import engine
from support.cases import reid
from support.commands import pairsight as command
from support.project import Project
from support.scores import assert_one_score

from pairsight.config.loading import parse_config
from pairsight.core.model_folder import ModelFolder
from pairsight.core.sampling import Part
from pairsight.data import augment, neighbours
from pairsight.errors import UserError
from pairsight.tasks.reid import validation
from pairsight.tasks.reid.encoding import Encoded
from pairsight.tasks.reid.models.fitted.solve import unit
from pairsight.tasks.reid.models.rescorer.settings import BaseSettings
from pairsight.tasks.reid.models.rescorer.stages import below_the_top
from pairsight.tasks.reid.models.trained import lookalikes

# Its embedding pools the whole image, so it cannot tell where a colour lies. Cells can.
BASE = reid.TINY | {"model": "embedding", "image_size": [32, 16], "last_stride": 2, "steps": 3}
RESCORER = {"model": "rescorer", "base": "first", "width": 16, "batch_size": 16, "steps": 40}


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    folder = tmp_path_factory.mktemp("people")
    return folder, reid.write_people(folder, identities=60, images=4)


@pytest.fixture(scope="module")
def data(people):
    listed = reid.write_list(people[0] / "all.csv", "path,identity,camera", people[1])
    return engine.ingested(people[0] / "data", train=listed, val_fraction=0.2)


@pytest.fixture(scope="module")
def base(data, tmp_path_factory):
    return engine.produced(data, tmp_path_factory.mktemp("base"), **BASE)[0]


def rescorer(data, folder, base, **values):
    return engine.produced(data, folder, base, **RESCORER | {"weights": None} | values)[0]


@pytest.fixture(scope="module")
def rescored(data, base, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rescorer")
    return rescorer(data, folder, base), folder


def encoded(model, data):
    return Encoded(model, data.images.load, data.arrays["test_images"])


@pytest.mark.slow
def test_it_beats_its_base_by_the_gain_that_it_reports(rescored, base, data):
    own, before = (model.task.evaluate(model, data, None) for model in (rescored[0], base))
    assert own.metrics["mAP_without_rescoring"] == pytest.approx(before.metrics["mAP"], abs=1e-6)
    gain = own.metrics["mAP"] - before.metrics["mAP"]
    assert 0.05 < gain == pytest.approx(own.metrics["mAP_gain"], abs=1e-6)
    paired = own.draws["mAP"] - before.draws["mAP"]
    np.testing.assert_allclose(own.draws["mAP_gain"], paired, atol=1e-6)


@pytest.mark.slow
def test_the_report_and_the_commands_give_a_pair_one_score(rescored, data, people, monkeypatch):
    model, folder = rescored
    monkeypatch.setenv("PAIRSIGHT_CACHE", str(folder / "cache"))
    monkeypatch.setenv("PAIRSIGHT_RUNTIME", "tensorflow")
    assert model.calibration["matcher_weight"] > 0
    assert_one_score(model, data, folder / "model", people[0])


def test_the_base_is_unchanged_and_its_cosine_is_part_of_the_score(rescored, base, data):
    model, (a, b, _) = rescored[0], data.arrays["test_pairs"].T
    weights, own = model.runner.get_weights(), encoded(model, data)
    for name, values in base.runner.get_weights().items():
        np.testing.assert_array_equal(weights[f"base/{name}"], values)
    weight, match = model.calibration["matcher_weight"], own.compare(a, b, "score_parts")["match"]
    assert weight > 0
    expected = encoded(base, data).scores(a, b) + weight * match
    np.testing.assert_allclose(own.scores(a, b), expected, atol=1e-4)
    np.testing.assert_allclose(own.scores(b, a), expected, atol=1e-4)


@pytest.mark.slow
def test_it_reads_the_stages_that_it_is_given_averaged_onto_the_grid(base, data, tmp_path):
    shown = {"run": "first", "stages": ["stage1", "stage2"], "grid": [8, 2]}
    model, _ = engine.produced(data, tmp_path, base, **RESCORER | {"base": shown, "weights": None})
    images = data.arrays["test_images"][:4]
    found = model.collect("frozen", data.images.load, images)["maps"][:, 0]
    pixels = np.stack([augment.resize(data.images.load(image), (32, 16)) for image in images])
    maps = model.runner.network.base.embed_with_maps(pixels)[0][1]
    fine, coarse = np.asarray(maps["stage1"]), np.asarray(maps["stage2"])
    means = fine.reshape(4, 8, 2, 2, 4, 16).mean((2, 4)), coarse.reshape(4, 8, 2, 2, 32).mean(3)
    np.testing.assert_allclose(found, np.concatenate(means, -1), atol=1e-4)


@pytest.mark.parametrize(
    ("values", "asked", "stages", "grid"),
    [
        ({}, {}, ["layer1", "layer2"], (16, 4)),
        ({}, {"grid": [4, 4]}, ["layer1", "layer2"], (4, 4)),
        ({}, {"stages": ["layer3"]}, ["layer3"], None),
        ({"image_size": [256, 128]}, {}, ["layer1", "layer2"], (16, 4)),
        ({"image_size": [64, 128]}, {}, ["layer1", "layer2"], (8, 8)),
        ({"endpoint": "layer4"}, {}, ["layer2", "layer3"], (8, 4)),
        ({"endpoint": "layer2"}, {}, None, None),
        ({"model": "fitted"}, {}, None, None),
        ({"model": "finetuned_dinov2"}, {}, None, None),
    ],
)
def test_by_default_it_reads_below_the_top_of_a_trained_base(values, asked, stages, grid):
    first = engine.run_settings(**{"model": "finetuned"} | values)
    found = below_the_top(BaseSettings(run="first", **asked), first)
    assert (found.stages, found.grid) == (stages, grid)


@pytest.mark.slow
def test_the_model_records_the_stages_that_were_chosen_for_it(data, tmp_path):
    first, _ = engine.produced(data, tmp_path / "first", **BASE | {"endpoint": "stage4"})
    chosen = rescorer(data, tmp_path / "second", first, steps=2).settings.base
    stored = ModelFolder(tmp_path / "second").description["settings"]["base"]
    assert stored["stages"] == chosen.stages == ["stage2", "stage3"]


def test_a_shared_scene_is_subtracted_from_the_match(rescored, data):
    model, (a, b, _) = rescored[0], data.arrays["test_pairs"].T
    weights, images = model.runner.get_weights(), data.arrays["test_images"]
    maps = model.collect("frozen", data.images.load, images)["maps"][:, 0]
    summary = np.concatenate([maps.mean((1, 2)), np.sqrt(maps.var((1, 2)) + 1e-8)], axis=1)
    summary -= weights["matcher/scene_norm/moving_mean"]
    summary /= np.sqrt(weights["matcher/scene_norm/moving_variance"] + 1e-5)
    scenes = dict(zip(images, unit(summary @ weights["matcher/scene/kernel"]), strict=True))
    cosines = np.array([scenes[one] @ scenes[other] for one, other in zip(a, b, strict=True)])

    match = encoded(model, data).compare(a, b, "score_parts")["match"]
    model.runner.set_weights(weights | {"matcher/discount": np.float32(0)})
    without = encoded(model, data).compare(a, b, "score_parts")["match"]
    model.runner.set_weights(weights)
    expected = weights["matcher/discount"] * cosines / 4
    np.testing.assert_allclose(without - match, expected, atol=1e-4)


@pytest.mark.slow
def test_the_test_split_has_no_part_in_it(rescored, base, data, tmp_path):
    blind = copy.copy(data)
    blind.arrays = {key: values for key, values in data.arrays.items() if "test" not in key}
    assert rescorer(blind, tmp_path, base).calibration == rescored[0].calibration


@pytest.mark.slow
def test_its_folder_alone_compares_searches_and_exports(rescored, people):
    folder, images = rescored[1], [people[0] / "p59" / f"{i}.png" for i in range(2)]
    assert command("compare", folder, *images, "--json").json["same"]
    found = command("search", folder, images[0], "--gallery", people[0] / "p59", "--json").json
    assert len(found["results"][0]["matches"]) == 4
    # The command refuses an export that differs from TensorFlow.
    for kind in ("onnx", "savedmodel"):
        assert command("export", folder, "--format", kind, "--json").json["output"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["concat", "stacked", "four_way", "align", "gated"])
@pytest.mark.exhaustive
def test_each_original_matcher_learns_on_frozen_features(name, base, data, tmp_path):
    matcher = {"name": name, "heads": 2, "layers": 1, "tied": True, "shared": True}
    model = rescorer(data, tmp_path, base, matcher=matcher, steps=400, dropout=0)
    a, b, labels = data.arrays["test_pairs"].T
    match = encoded(model, data).compare(a, b, "score_parts")["match"]
    losses = pd.read_csv(tmp_path / "history.csv")["loss"]
    assert losses.tail(3).mean() < 0.5 * losses[0]
    # On so few identities, they mostly learn the training images by heart.
    assert match[labels == 1].mean() > match[labels == 0].mean()


@pytest.mark.slow
@pytest.mark.parametrize("holds_out", [False, True])
def test_its_weight_is_chosen_on_cosines_of_a_fit_that_has_not_seen_them(holds_out, tmp_path):
    rows = reid.write_visits(tmp_path, identities=60, visits=4, images=1)
    listed = reid.write_list(tmp_path / "all.csv", "path,identity,visit", rows)
    data = engine.ingested(tmp_path / "data", train=listed, val_fraction=0.2)
    small = {"backbone": "small", "endpoint": "stage3", "image_size": [32, 16]}
    fit = {"holds_out": holds_out, "stripes": 4}
    first, _ = engine.produced(data, tmp_path / "first", model="fitted", fit=fit, **small)
    trials = rescorer(data, tmp_path / "second", first, steps=2).calibration
    alone = dict(map(tuple, trials["matcher_weight_trials"]))[0]
    # The fit that learnt from these images gives them 0.91.
    assert alone == pytest.approx(0.6, abs=0.1)
    own = validation.validate(first, data)["mAP"]
    assert own == pytest.approx(alone, abs=1e-3) if holds_out else own > alone + 0.2


@pytest.mark.parametrize("seed", range(4))
def test_rivals_are_the_closest_image_of_each_of_the_closest_identities(seed, monkeypatch):
    monkeypatch.setattr(neighbours, "CHUNK_CELLS", 500)
    rng = np.random.default_rng(seed)
    rows, identities = unit(rng.normal(size=(50, 5))), rng.integers(3 + 9 * seed, size=50)
    for row, own, found in zip(
        rows, identities, lookalikes.nearest_lookalikes(rows, identities), strict=True
    ):
        closest = {}
        for other in np.argsort(-rows @ row):
            closest.setdefault(identities[other], other)
        del closest[own]
        assert found[found >= 0].tolist() == list(closest.values())


def test_a_batch_holds_the_identities_that_its_first_image_is_mistaken_for(base, data):
    settings = engine.run_settings(**BASE, lookalikes="first")
    mined = copy.copy(data)
    mined.arrays = data.arrays | base.task.mine(engine.job_engine(data, base), settings, data)[0]
    sampler, rivals = base.task.sampler(settings, mined), mined.arrays["train_rivals"]
    for number in range(12):
        plan = sampler.plan(number, Part())
        groups = sampler.members.positions(plan.images).reshape(4, 4)
        assert groups[1:, 0].tolist() == rivals[groups[0, 0], :3].tolist()
        assert plan.targets["positives"].sum(axis=1).tolist() == [3] * 16
        halves = [sampler.plan(number, Part(index, 2)).images for index in range(2)]
        assert sorted(np.concatenate(halves)) == sorted(plan.images)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"base": None}, "`model: rescorer` needs `base`"),
        ({"model": "hybrid"}, "`base` is for `model: rescorer`"),
        ({"base": "frist"}, "Did you mean 'first'"),
        ({"base": "second"}, "is a rescorer itself. Set `base: first`"),
        ({"backbone": "resnet50", "image_size": [8, 8]}, "Remove `backbone`, `image_size`"),
        ({"matcher": "hybrid"}, "Choose one that compares maps"),
        ({"losses": {"triplet": 1, "match": 1}}, "`triplet` trains nothing"),
        ({"augment": {"erase": 0.5}}, "it has only `flip`"),
        ({"base": {"run": "first", "stages": ["layer4"]}}, "ends at layer3"),
        ({"base": {"run": "first", "stages": ["stage1"]}}, "no endpoint 'stage1'"),
    ],
)
def test_a_rescorer_that_cannot_work_is_refused(values, message):
    own = {"dataset": "d", "model": "rescorer", "base": "first"}
    runs = {"first": {"dataset": "d", "model": "finetuned"}, "second": own, "third": own | values}
    with pytest.raises(UserError) as refusal:
        parse_config({"datasets": {"d": {"train": "a.csv"}}, "runs": runs})
    assert message in str(refusal.value) and "runs.third" in str(refusal.value)


@pytest.mark.slow
def test_the_workflow_trains_it_on_a_pair_list_and_again_only_if_its_base_changes(tmp_path):
    project = Project(tmp_path / "project")
    rows = reid.pair_rows(reid.write_people(project / "data", identities=30, images=4))
    reid.write_list(project / "data/pairs.csv", "a,b,label", rows)
    project.run("pairsight", "init", ".", "--train", "data/pairs.csv")
    first = BASE | {"dataset": "d", "model": "finetuned"}
    runs = {"first": first, "second": RESCORER | {"dataset": "d", "steps": 4}}
    config = {"datasets": {"d": {"train": "data/pairs.csv"}}, "runs": runs}
    project.configure(config)
    project.snakemake()
    assert "mAP gain" in (project / "results/report.html").read_text()
    assert not project.pending()
    first["steps"] += 1
    project.configure(config)
    assert {"train first", "train second"} <= project.pending()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["concat", "align", "gated"])
@pytest.mark.parametrize("subtracts", [None, True])
def test_a_matcher_that_subtracts_starts_by_scoring_any_image_alike_with_itself(
    name, subtracts, data, tmp_path
):
    matcher = {"name": name, "subtracts": subtracts, "heads": 2, "shared": True}
    model = engine.trainer(data, tmp_path, **reid.RUNS["pairs"] | {"matcher": matcher}).model
    images = data.arrays["test_images"]
    same, other = (encoded(model, data).scores(images, b) for b in (images, images[::-1]))
    assert np.ptp(other) > 0 and (np.ptp(same) <= 1e-3 * np.ptp(other)) == bool(subtracts)
