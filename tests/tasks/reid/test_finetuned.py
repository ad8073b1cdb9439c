"""Gradient steps on images that grow, and a fit that keeps the trained embedding beside it."""

import numpy as np
import pytest
from support import engine
from support.cases import reid
from support.commands import pairsight as command

from pairsight.errors import UserError
from pairsight.tasks.reid.data.identities import Members
from pairsight.tasks.reid.evaluation import verification
from pairsight.tasks.reid.models.fitted import candidates, sample
from pairsight.tasks.reid.models.fitted.recipe import finetuning
from pairsight.tasks.reid.models.fitted.solve import Rows, unit
from pairsight.tasks.reid.presets import PRESETS

SMALL = {"backbone": "small", "endpoint": "stage3", "image_size": [32, 16], "batch_size": 16}
SMALL |= {"model": "finetuned", "steps": 6, "grow": [0.5, 1], "precision": "float32"}
FIXED = {"stages": ["stage2", "stage3"], "stripes": 2, "shrinkage": 0.3, "width": 8, "keeps": 0.6}
FIXED |= {"mirror": False}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("people")
    rows = reid.write_people(folder, identities=40, images=4)
    listed = reid.write_list(folder / "all.csv", "path,identity,camera", rows)
    return engine.ingested(folder / "data", train=listed)


@pytest.fixture(scope="module")
def finetuned(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finetuned")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sample, "MOST_IMAGES", 36)
        return engine.produced(data, folder, **SMALL, fit=FIXED)[0], folder


def embedded(model, data, images, function="embed", name="embedding"):
    return model.collect(function, data.images.load, images)[name]


@pytest.mark.slow
def test_the_score_mixes_the_trained_cosine_with_a_fit_to_the_training_split(
    finetuned, data, tmp_path
):
    model, test = finetuned[0], data.arrays["test_images"]
    plain = model.settings.model_dump(exclude={"fit", "dataset", "int8", "patterns"})
    plain["model"] = "embedding"
    trained = embedded(engine.trained(data, tmp_path, **plain), data, test)
    known = Members.from_arrays(data.arrays, "train")
    rows, unseen = (
        embedded(model, data, some, "joined", "joined") for some in (known.images, test)
    )
    fitted, own = (
        unit(Rows(rows, known.identities, unseen).embed(0.3, 8)),
        embedded(model, data, test),
    )
    expected = 0.6 * trained @ trained.T + 0.4 * fitted @ fitted.T
    np.testing.assert_allclose(own @ own.T, expected, atol=5e-3)


@pytest.mark.slow
def test_the_threshold_is_that_of_the_mixed_score(finetuned, data):
    model, (a, b, labels) = finetuned[0], data.arrays["val_pairs"].T
    scores = (embedded(model, data, a) * embedded(model, data, b)).sum(axis=1)
    expected = verification.calibrate(scores, labels)["threshold"]
    assert model.calibration["threshold"] == pytest.approx(expected, abs=1e-4)


@pytest.mark.slow
def test_it_exports(finetuned):
    assert command("export", finetuned[1], "--format", "onnx", "--json").json["output"]


@pytest.mark.slow
def test_the_share_is_chosen_and_the_pinned_run_repeats_it(data, tmp_path, monkeypatch):
    monkeypatch.setattr(candidates, "SHARES", (0.2, 0.4))
    model, record = engine.produced(data, tmp_path / "first", **SMALL)
    assert 0 <= model.settings.fit.keeps < 1 and record["steps"] == 6
    assert model.settings.fit.keeps in (0.2, 0.4)
    again, _ = engine.produced(data, tmp_path / "again", **record["pinned"])
    a, b = (embedded(each, data, data.arrays["test_images"]) for each in (model, again))
    np.testing.assert_allclose(a @ a.T, b @ b.T, atol=0.02)


@pytest.mark.slow
@pytest.mark.exhaustive
def test_the_recipe_for_dinov2_moves_only_the_last_four_blocks(data, tmp_path):
    values = {"model": "finetuned_dinov2", "image_size": [28, 14], "batch_size": 8, "steps": 2}
    # Without pretrained weights, a preset freezes nothing.
    values |= {"freeze": PRESETS["finetuned_dinov2"]["freeze"], "precision": "float32"}
    before = engine.produced(data, tmp_path / "a", **values | {"learning_rate": 1e-30})[0]
    after = engine.produced(data, tmp_path / "b", **values)[0].runner.get_weights()
    kernels = [name for name in after if name.startswith("backbone/") and name.endswith("kernel")]
    start = before.runner.get_weights()
    moved = {name.split("/")[1] for name in kernels if (after[name] != start[name]).any()}
    assert moved == {"block9", "block10", "block11", "block12"}


@pytest.mark.slow
def test_each_step_has_the_size_of_its_part_of_the_run(data, tmp_path):
    values = SMALL | {"model": "embedding", "image_size": [64, 32], "steps": 8}
    run = engine.trainer(data, tmp_path, **values | {"grow": [0.5, 0.5, 0.75, 1]})
    step, seen = run.step._whole, []
    run.step._whole = lambda batch, *rest: seen.append(batch["images"].shape) or step(batch, *rest)
    run.train()
    assert [tuple(shape[1:3]) for shape in seen] == [(32, 16)] * 4 + [(48, 24)] * 2 + [(64, 32)] * 2


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"model": "hybrid", "grow": [0.5, 1]}, "`grow` needs a network that takes any size"),
        ({"model": "embedding", "backbone": "dinov2_small", "grow": [0.5, 1]}, "takes one"),
        ({"model": "finetuned", "grow": [0.01, 1]}, "`grow` starts too small"),
        ({"model": "finetuned", "grow": [64, 96, 128]}, "grow"),
        ({"model": "fitted", "fit": {"keeps": 0.5}}, "This run has none"),
        ({"model": "finetuned", "lookalikes": "a", "sampler": "listed"}, "its own negatives"),
    ],
)
def test_a_run_that_cannot_work_is_refused(values, message):
    with pytest.raises(UserError) as refusal:
        engine.run_settings(**values)
    assert message in str(refusal.value)


@pytest.mark.parametrize("backbone", ["resnet50", "inception_v1", "dinov2_small", "small"])
def test_another_backbone_drops_what_only_suits_the_presets_own(backbone):
    run = engine.run_settings(model="finetuned", backbone=backbone)
    assert (run.endpoint, run.grow, run.freeze) == (None, None, [])


@pytest.mark.parametrize(
    ("own", "optimizer", "rate"),
    [
        ({}, "muon", 0.02),
        ({"learning_rate": 1e-4}, "adam", 1e-4),
        ({"optimizer": "momentum"}, "momentum", None),
        ({"optimizer": "adamw", "learning_rate": 0.001}, "adamw", 0.001),
    ],
)
def test_auto_never_pairs_one_optimizer_with_anothers_rate(own, optimizer, rate):
    given = engine.run_settings(model="auto", effort="standard", backbone="small", fit=FIXED, **own)
    run = finetuning(given, given)
    assert (run.optimizer.name, run.learning_rate) == (optimizer, rate)
    assert "circle" in run.losses
