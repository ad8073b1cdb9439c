"""`fitted` and `auto`, on small backbones with random weights."""

import copy
import logging

import numpy as np
import pytest
import yaml
from support import engine
from support.cases import reid
from support.commands import pairsight as command
from support.scores import assert_one_score

from pairsight.backbones.convert import prepare_all
from pairsight.errors import UserError
from pairsight.tasks.reid.data.identities import Members
from pairsight.tasks.reid.models.fitted import auto, sample, unseen
from pairsight.tasks.reid.models.fitted.solve import Rows, unit

SMALL = {"model": "fitted", "backbone": "small", "endpoint": "stage3", "image_size": [32, 16]}
FIXED = {"stages": ["stage2", "stage3"], "stripes": 2, "shrinkage": 0.3, "width": 8}


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    """Some tests count the images that are read."""
    monkeypatch.setenv("PAIRSIGHT_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    folder = tmp_path_factory.mktemp("people")
    return folder, reid.write_people(folder, identities=40, images=4)


@pytest.fixture(scope="module")
def data(people):
    folder, rows = people
    listed = reid.write_list(folder / "all.csv", "path,identity,camera", rows)
    return engine.ingested(folder / "data", train=listed)


@pytest.fixture(scope="module")
def fitted(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted")
    return (*engine.produced(data, folder, **SMALL, fit={"colours": None}), folder)


def embedded(model, data, images, function="embed", name="embedding"):
    return model.collect(function, data.images.load, images)[name]


def cosines(model, data):
    vectors = embedded(model, data, data.arrays["test_images"])
    return vectors @ vectors.T


def test_a_fit_takes_no_step_and_ranks_unseen_identities(fitted, data):
    model, record, _ = fitted
    assert record["steps"] == 0 and model.task.evaluate(model, data, None).metrics["rank1"] > 0.9
    assert {trial["on"] for trial in record["trials"]} == {"31 identities in 3 folds"}
    kept = [trial["mAP"] for trial in record["trials"] if trial["kept"]]
    assert kept == sorted(kept) and kept[-1] > max(t["mAP"] for t in record["trials"]) - 0.005


def test_the_report_and_the_commands_give_a_pair_one_score(fitted, data, people, monkeypatch):
    model, _, folder = fitted
    monkeypatch.setenv("PAIRSIGHT_CACHE", str(folder / "cache"))
    monkeypatch.setenv("PAIRSIGHT_RUNTIME", "tensorflow")
    assert_one_score(model, data, folder / "model", people[0])


def test_the_pinned_run_gives_the_same_model_without_a_search(fitted, data, tmp_path):
    model, record, _ = fitted
    again, other = engine.produced(data, tmp_path, **record["pinned"])
    assert len(other["trials"]) == 1 < len(record["trials"])
    np.testing.assert_allclose(cosines(again, data), cosines(model, data), atol=1e-3)


def test_the_test_split_has_no_part_in_the_model(fitted, data, tmp_path):
    class Guarded:
        def load(self, image):
            assert image not in data.arrays["test_images"]
            return data.images.load(image)

    blind = copy.copy(data)
    blind.images, blind.arrays = (
        Guarded(),
        {k: v for k, v in data.arrays.items() if "test" not in k},
    )
    model, _ = engine.produced(blind, tmp_path, **SMALL, fit={"colours": None})
    assert model.calibration == fitted[0].calibration


def test_images_beyond_the_sample_stream_into_the_fit_once(data, tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "MOST_IMAGES", 48)
    counted, loads = copy.copy(data), []

    class Counted:
        def load(self, image):
            loads.append(int(image))
            return data.images.load(image)

    counted.images = Counted()
    model, _ = engine.produced(counted, tmp_path, **SMALL, fit=FIXED)
    known = Members.from_arrays(data.arrays, "train").joined(
        Members.from_arrays(data.arrays, "val")
    )
    # The sample's are timed first, and a backbone of random weights is not cached.
    assert {*loads} == {*known.images.tolist()} and len(loads) <= len(known) + 48 < 2 * len(known)
    rows, unseen = (
        embedded(model, data, images, "joined", "joined")
        for images in (known.images, data.arrays["test_images"])
    )
    expected = unit(Rows(rows, known.identities, unseen).embed(0.3, 8))
    np.testing.assert_allclose(cosines(model, data), expected @ expected.T, atol=5e-3)


def test_a_validation_split_may_be_larger_than_what_a_fit_keeps(tmp_path, monkeypatch):
    monkeypatch.setattr(unseen, "MOST_IMAGES", 48)
    reid.write_people(tmp_path / "people", identities=50, images=4)
    data = engine.ingested(tmp_path / "data", train=tmp_path / "people", val_fraction=0.4)
    model, _ = engine.produced(data, tmp_path / "run", **SMALL, fit=FIXED)
    rows = model.seen.rows(data.facts["signatures"][data.arrays["val_images"]])
    assert len(rows) > 48 == len(model.seen.arrays["folds"]) > np.sum(rows < 48) > 0


def test_the_threshold_comes_from_scores_that_the_fit_did_not_see(people, tmp_path):
    """Noise has nothing to learn, yet a wide fit separates its own identities perfectly."""
    from PIL import Image

    rng, rows = np.random.default_rng(0), people[1]
    for path, _, _ in rows:
        (tmp_path / path).parent.mkdir(exist_ok=True)
        Image.fromarray(rng.integers(256, size=(32, 16, 3), dtype=np.uint8)).save(tmp_path / path)
    lists = {"names": ("path,identity,camera", rows), "pairs": ("a,b,label", reid.pair_rows(rows))}
    for name, content in lists.items():
        listed = reid.write_list(tmp_path / f"{name}.csv", *content)
        noise = engine.ingested(tmp_path / f"{name}-data", train=listed, val_fraction=0.3)
        fit = FIXED | {"stripes": 4, "shrinkage": 0.01}
        model, _ = engine.produced(noise, tmp_path / name, **SMALL, fit=fit)
        a, b, labels = noise.arrays["val_pairs"].T
        seen = (embedded(model, noise, a) * embedded(model, noise, b)).sum(1)
        assert seen[labels == 1].mean() > 0.8 and model.calibration["accuracy"] < 0.75


def test_positive_pairs_alone_will_do_with_one_pair_for_each_individual(people, tmp_path):
    folder, rows = people
    pairs = [(a[0], b[0], 1) for a, b in zip(rows[::4], rows[1::4], strict=True)]
    listed = reid.write_list(folder / "sparse.csv", "a,b,label", pairs)
    data = engine.ingested(tmp_path / "data", train=listed)
    model, _ = engine.produced(data, tmp_path, **SMALL)
    result = model.task.evaluate(model, data, None)
    assert result.metrics["auc"] > 0.9 and result.metrics["catalogue_identities"] == 40
    assert "positive pairs connect" in result.protocol


@pytest.mark.slow
def test_the_fewest_identities_that_can_be_split_give_a_model(people, tmp_path):
    rows = [row for row in people[1][:24] if row[2] != "c0"]
    listed = reid.write_list(people[0] / "few.csv", "path,identity,camera", rows)
    data = engine.ingested(tmp_path / "data", train=listed)
    model, _ = engine.produced(data, tmp_path, **SMALL | {"model": "auto", "steps": 2})
    assert np.isfinite(cosines(model, data)).all()


@pytest.mark.slow
@pytest.mark.parametrize("margin", [-1, 1])
@pytest.mark.exhaustive
def test_a_dearer_candidate_is_kept_only_if_it_wins(margin, data, tmp_path, monkeypatch, caplog):
    from pairsight.tasks.reid.models.fitted import selection

    for module in auto, selection:
        monkeypatch.setattr(module, "WORTH", margin)
    monkeypatch.setattr(selection, "_noise", lambda *_: -1)
    values = SMALL | {"model": "auto", "effort": "standard", "steps": 4, "fit": FIXED}
    with caplog.at_level(logging.INFO, "pairsight"):
        model, record = engine.produced(data, tmp_path, **values)
    tried, won = " ".join(trial["candidate"] for trial in record["trials"]), margin < 0
    assert all(word in tried for word in ("48x32", "mirrored", "trained"))
    assert (record["steps"], model.settings.fit.mirror) == (4 * won, won)
    assert model.settings.image_size == ((48, 32) if won else (32, 16))
    assert ("circle" in (model.settings.losses or ())) == won
    assert (model.settings.optimizer.name == "muon") == won
    assert "Estimated time" in "".join(caplog.messages[:2])
    printed = next(text for text in caplog.messages if text.startswith("The winner"))
    assert yaml.safe_load(printed.partition("\n")[2]) == record["pinned"]
    again, _ = engine.produced(data, tmp_path / "pinned", **record["pinned"])
    np.testing.assert_allclose(cosines(again, data), cosines(model, data), atol=0.02)


@pytest.mark.slow
def test_joined_backbones_compare_search_export_and_start_other_runs(data, people, tmp_path):
    joined = {"name": "small", "stages": ["stage2"]}
    values = {"backbone": "dinov2_small", "endpoint": "block1", "image_size": [42, 28]}
    fit = {"joined": [joined], "colours": True, "mirror": True, "stripes": 3, "shrinkage": 0.5}
    model, _ = engine.produced(data, tmp_path / "first", model="fitted", fit=fit, **values)
    folder, images = tmp_path / "first", [people[0] / "p39" / f"{i}.png" for i in range(2)]
    assert command("compare", folder, *images, "--json").json["same"]
    found = command("search", folder, images[0], "--gallery", images[0].parent, "--json").json
    assert found["results"][0]["matches"][0]["score"] == pytest.approx(1, abs=1e-4)
    # The command refuses an export that differs from TensorFlow.
    for kind in ("onnx", "savedmodel"):
        assert command("export", folder, "--format", kind, "--json").json["output"]

    later = reid.RUNS["mining"] | {"weights": str(folder), "steps": 1, "learning_rate": 1e-9}
    second, record = engine.produced(data, tmp_path / "second", **later)
    before, after = model.runner.get_weights(), second.runner.get_weights()
    kernels = [name for name in after if name.startswith("backbone/") and name.endswith("kernel")]
    assert kernels and not record["warm_start"]["missing"]
    for name in kernels:
        np.testing.assert_allclose(
            after[name], before[name.replace("backbone", "joined/small")], atol=1e-6
        )
    with pytest.raises(UserError, match=r"holds no resnet18\. Set `backbone: dinov2_small`"):
        engine.produced(data, tmp_path, model="fitted", weights=str(folder))


def test_without_a_download_the_message_is_a_config_that_supplies_the_weights(hub, tmp_path):
    hub.faults["headers"] = 403
    weights = engine.run_settings(model="auto", weights="imagenet").starting_weights()
    with pytest.raises(UserError, match="refuses") as refusal:
        prepare_all(weights, tmp_path / "start")
    text = str(refusal.value)
    assert "timm/resnet18.a1_in1k" in text and "facebook/dinov2-small" in text
    keys = yaml.safe_load(text.partition("in the run:\n")[2].partition("\nOr ")[0])
    supplied = engine.run_settings(model="auto", **keys).starting_weights()
    assert [w.source for w in supplied.values()] == [f"{name}.safetensors" for name in weights]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"model": "embedding", "effort": "quick"}, "`effort` is not for `embedding`"),
        ({"model": "embedding", "steps": 0}, "steps: the value should be greater than 0"),
        ({"model": "embedding", "backbone": ["small", "resnet18"]}, "several backbones need"),
        ({"model": "auto", "effort": "high"}, "'quick', 'standard' or 'thorough'"),
        ({"model": "auto", "nodes": 2}, "Remove `nodes`"),
        ({"model": "fitted", "backbone": ["small", "small"]}, "named twice"),
        ({"model": "fitted", "backbone": ["small", "dinov2"]}, "dinov2_"),
        ({"model": "fitted", "fit": {"stages": ["layer5"]}}, "no endpoint 'layer5'"),
        ({"model": "fitted", "stripes": 4}, "Did you mean `fit: {stripes"),
    ],
)
def test_a_run_that_cannot_work_is_refused(values, message):
    with pytest.raises(UserError) as refusal:
        engine.run_settings(**values)
    assert message in str(refusal.value)


def test_a_limit_on_the_fits_images_keeps_the_sample_and_adds_others(data, monkeypatch):
    monkeypatch.setattr(sample, "MOST_IMAGES", 48)
    drawn = sample.Sample(data, 0)
    wider = drawn.widened(80)
    assert len(wider) == 80 and {*drawn.members.images} < {*wider.images} < {*drawn.pool.images}
    assert drawn.widened(None) is drawn.pool is drawn.widened(1000)


@pytest.mark.slow
def test_a_fit_encodes_no_more_images_than_its_limit(tmp_path):
    rows = reid.write_people(tmp_path, identities=700, images=4)
    listed = reid.write_list(tmp_path / "all.csv", "path,identity,camera", rows)
    data, loads = engine.ingested(tmp_path / "data", train=listed), set()
    load = data.images.load
    data.images.load = lambda image: loads.add(int(image)) or load(image)
    engine.produced(data, tmp_path / "run", **SMALL, fit=FIXED | {"most_images": 2000})
    assert 1900 < len(loads) <= 2000 < len(sample.pooled_members(data))
