"""The network, its settings, and a model from training to scores."""

import subprocess
import sys

import numpy as np
import pytest
from support.cases import text as case
from support.engine import batch_of, evaluated, ingested, run_settings, trained

from pairsight.core.sampling import Part
from pairsight.errors import UserError
from pairsight.tasks import get_task
from pairsight.tasks.text.evaluation.submission import score_files
from pairsight.tasks.text.settings import TextEvaluation
from pairsight.tasks.text.synthetic import write_scenes
from pairsight.training.model import KerasModel

TASK, TINY = get_task("text"), case.RUNS["pixellink"]


def settings(**values):
    return run_settings("text", **{"model": "pixellink_4s"} | values)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("text")
    values = case.dataset(folder / "train")
    return ingested(folder / "data", test=case.dataset(folder / "test", 1)["train"], **values)


@pytest.fixture(scope="module")
def model(data, tmp_path_factory):
    recipe = {"optimizer": "adam", "learning_rate": 0.01, "schedule": "cosine", "steps": 80}
    whole = {"image_size": [32, 48], "crop_area": [1, 1], "rotate": 0, "colour": False}
    return trained(data, tmp_path_factory.mktemp("model"), **TINY | recipe | whole)


def test_importing_the_outline_is_light():
    heavy = {"tensorflow", "pandas", "numpy", "cv2", "shapely", "scipy"}
    code = f"import sys, pairsight.tasks.text.settings; print(sorted({heavy} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_the_presets_are_the_published_networks():
    assert settings().taps() == ["conv3_3", "conv4_3", "conv5_3"]
    assert settings().test_size() == (768, 1280)
    network = KerasModel(TASK, settings(model="pixellink_2s"), {}).runner
    shapes = {name: tuple(variable.shape) for name, variable in network.variables.items()}
    assert shapes["context/fc6/kernel"] == (3, 3, 512, 1024)
    taps = {"conv2_2": 128, "conv3_3": 256, "conv4_3": 512, "conv5_3": 512, "fc7": 1024}
    for head, outputs in (("pixel_head", 2), ("link_head", 16)):
        for tap, channels in taps.items():
            assert shapes[f"{head}/{tap}/kernel"] == (1, 1, channels, outputs)
    assert len(shapes) == 2 * (13 + 2 + 10)
    image = np.random.default_rng(0).integers(0, 256, (1, 21, 35, 3), np.uint8)
    maps = network.run("predict", image)
    assert maps["links"].shape == (1, 11, 18, 8), "sides need not be multiples of 16"
    kernel = network.variables["backbone/conv5_3/kernel"].numpy()
    assert kernel.max() == pytest.approx(np.sqrt(6 / (9 * 1024)), rel=0.01), "Glorot's limit"


def test_an_unpadded_backbone_gives_maps_on_the_same_grid():
    run = settings(backbone="inception_v3", endpoint="Conv2d_4a_3x3", image_size=40)
    maps = KerasModel(TASK, run, {}).runner.run("predict", np.zeros((1, 40, 40, 3), np.uint8))
    assert maps["pixels"].shape == (1, 10, 10)


def test_runs_that_cannot_work_are_refused_early(data):
    with pytest.raises(UserError, match="no map of stride 4 up to conv2_2"):
        settings(endpoint="conv2_2")
    with pytest.raises(UserError, match="takes images of one size"):
        settings(backbone="nasnet_large")
    with pytest.raises(UserError, match="lower `min_word_side`"):
        TASK.sampler(settings(image_size=8), data)


def test_thresholds_retrain_only_when_they_pick_the_weights():
    other = {"evaluation": {"pixel_threshold": 0.6, "image_size": 640}}
    assert settings(**other).training_key() == settings().training_key()
    assert settings(patience=3, **other).training_key() != settings(patience=3).training_key()


def test_a_batch_does_not_depend_on_the_replicas(data):
    sampler = TASK.sampler(settings(**TINY), data)
    halves = [batch_of(sampler, 3, Part(index, 2)) for index in range(2)]
    for key, whole in batch_of(sampler, 3).items():
        assert np.array_equal(whole, np.concatenate([half[key] for half in halves]))


@pytest.mark.slow
def test_a_model_learns_and_its_submission_scores_the_same(model, data, tmp_path):
    evaluation = TASK.evaluate(model, data, None)
    evaluation.write(tmp_path)
    assert evaluation.metrics["f"] > 0.7
    assert set(evaluation.draws) == {"f", "precision", "recall"}
    assert evaluation.scores["matches"].sum() == evaluation.metrics["matches"]
    truth = data.manifest["sources"]["test"]
    assert score_files(truth, tmp_path / "details" / "submission.zip") == evaluation.metrics

    names = data.names[data.arrays["test_images"]].tolist()
    records = TASK.predict(model, names)
    assert (evaluation.scores["detections"] <= [record["words"] for record in records]).all()
    assert all(0.8 <= score <= 1 for record in records for score in record["scores"])
    assert len(TASK.pictures(model, data)["labels"]) == 2


@pytest.mark.slow
def test_evaluation_uses_its_own_settings_and_warns_of_a_harsh_filter(model, data):
    options = TextEvaluation(image_size=(40, 56), min_side=30)
    evaluation = evaluated(model, data, options)
    assert evaluation.metrics["matches"] == 0
    assert "40 pixels high and 56 wide" in evaluation.protocol
    assert "100% of the validation words" in evaluation.warnings[0]
    assert model.settings.test_size() == (32, 48)


def test_synthetic_scenes_repeat_and_pass_the_audit(tmp_path):
    for name in "ab":
        write_scenes(tmp_path / name, 8, seed="test")
    for file in (tmp_path / "a").iterdir():
        assert file.read_bytes() == (tmp_path / "b" / file.name).read_bytes()
    manifest = ingested(tmp_path / "data", task="text", train=tmp_path / "a").manifest
    assert manifest["warnings"] == []
    assert manifest["splits"]["train"]["words"] > 5
