"""Frozen backbones without TensorFlow, in eight bits, and once for each image."""

import json
import shutil
import subprocess
import sys
import tomllib

import numpy as np
import pytest
from packaging.requirements import Requirement
from support import engine
from support.cases import reid
from support.commands import pairsight
from support.hub import need_weights
from support.project import ROOT

from pairsight import load
from pairsight.backbones.graphs.encoder import Encoder
from pairsight.data.heaps import heap
from pairsight.tasks.reid.models.fitted import precision
from pairsight.tasks.reid.retrieval.mutual import nearest_others

pytestmark = pytest.mark.slow

RUN = {"model": "fitted", "backbone": "resnet18", "weights": "imagenet", "image_size": [64, 32]}
JOINED = {"joined": [{"name": "dinov2_small", "image_size": [56, 28]}], "colours": True}
HEAVY = "tensorflow", "keras", "snakemake", "dvc", "matplotlib", "h5py", "tf2onnx", "pooch"
LIGHT = f"import sys; sys.modules |= dict.fromkeys({HEAVY}); from pairsight.cli import main; main()"


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    need_weights("resnet18"), need_weights("dinov2_small")
    reid.write_people((folder := tmp_path_factory.mktemp("direct")) / "people", 24, 3)
    data = engine.ingested(folder / "data", train=folder / "people")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PAIRSIGHT_CACHE", str(folder / "cache"))
        patch.setattr(precision, "MOST_NOISE", 1)
        keras_model, _ = engine.produced(data, folder / "run", **RUN, fit=JOINED)
    return folder, data, keras_model


@pytest.fixture(autouse=True)
def encoded(tmp_path, monkeypatch):
    """How many images each call of ResNet-18 took. The cache is empty at first."""
    counts, run = [], Encoder.__call__

    def counted(self, images):
        counts.extend([len(images)] * (self.frozen.name == "resnet18"))
        return run(self, images)

    monkeypatch.setattr(Encoder, "__call__", counted)
    monkeypatch.setenv("PAIRSIGHT_CACHE", str(tmp_path / "cache"))
    return counts


def test_every_runtime_gives_the_scores_of_the_keras_network(fitted, monkeypatch, tmp_path):
    folder, data, keras_model = fitted
    images, exact = np.arange(0, 72, 4), shutil.copytree(folder / "run/model", tmp_path / "exact")
    description = json.loads((exact / "model.json").read_text())
    assert sorted(description["calibration"].pop("int8")) == ["dinov2_small", "resnet18"]
    (exact / "model.json").write_text(json.dumps(description))
    wanted = keras_model.collect("encode", data.images.load, images)["embedding"]
    for model, runtime, slack in [
        (exact, "onnx", 1e-4),
        (folder / "run", "tensorflow", 1e-4),
        (folder / "run", "onnx", 0.03),
    ]:
        monkeypatch.setenv("PAIRSIGHT_RUNTIME", runtime)
        found = load(model).embed([data.images.load(image) for image in images])
        assert np.abs(found @ found.T - wanted @ wanted.T).mean() < slack


def test_a_model_in_eight_bits_stays_so_beside_a_gpu(fitted, monkeypatch):
    monkeypatch.delenv("PAIRSIGHT_RUNTIME", raising=False)
    here = load(fitted[0] / "run").embed([heap(0)])
    monkeypatch.setattr("pairsight.inference.runners._wants_tensorflow", lambda: True)
    np.testing.assert_array_equal(load(fitted[0] / "run").embed([heap(0)]), here)


def test_eight_bits_are_used_only_where_they_agree(fitted, tmp_path, monkeypatch, messages):
    monkeypatch.setattr(precision, "MOST_NOISE", 1e-6)
    model, _ = engine.produced(fitted[1], tmp_path / "run", **RUN)
    assert not model.calibration.get("int8") and "resnet18 runs in float32" in messages.text


def test_a_refit_and_the_commands_encode_only_what_is_new(fitted, tmp_path, encoded):
    people, run = shutil.copytree(fitted[0] / "people", tmp_path / "people"), RUN | {"int8": False}
    engine.produced(fitted[1], tmp_path / "first", **run)
    pairsight("identify", tmp_path / "first", people / "p00/0.png", "--known", people)
    reid.write_people(people / "more", 1, 3, seed=1), encoded.clear()
    shutil.move(people / "more/p00", people / "p99"), (people / "more").rmdir()
    engine.produced(engine.ingested(tmp_path / "data", train=people), tmp_path / "second", **run)
    ask = "identify", tmp_path / "second", people / "p00/0.png", "--known", people, "--json"
    answer = pairsight(*ask).json["results"]
    assert sum(encoded) <= 2 * 3, "the new photos and their mirror images"
    shutil.rmtree(tmp_path / "cache")
    assert pairsight(*ask).json["results"] == answer and sum(encoded) >= 75


def test_a_changed_pixel_is_another_image(fitted, encoded):
    model, pixels = load(fitted[0] / "run"), heap(0)
    for change in 0, 0, 1:
        pixels = pixels.copy()
        pixels[0, 0] ^= change
        model.embed([pixels])
    assert sum(encoded) == 2


def test_the_light_install_needs_nothing_that_it_lacks(fitted, tmp_path):
    full, light = (
        {*tomllib.loads((ROOT / name / "pyproject.toml").read_text())["project"]["dependencies"]}
        for name in (".", "light")
    )
    assert light < full and not {*HEAVY} & {Requirement(own).name for own in light}
    run, people = fitted[0] / "run", fitted[0] / "people"
    for arguments, succeeds, said in [
        (["identify", run, people / "p03/0.png", "--known", people], True, "p03"),
        (["catalogue", "add", tmp_path / "c", people, "--model", run], True, "72 added"),
        (["export", run, "--output", tmp_path / "exported"], False, "light install lacks"),
    ]:
        done = subprocess.run([sys.executable, "-c", LIGHT, *arguments], capture_output=True)
        output = (done.stdout + done.stderr).decode()
        assert (not done.returncode, said in output) == (succeeds, True), output


def test_neighbours_among_many_are_nearly_all_the_exact_ones():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(2500, 256)).repeat(5, 0) + rng.normal(size=(12_500, 256))
    vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)
    found, exact = nearest_others(vectors, 10)[0], np.argsort(-vectors[:300] @ vectors.T)[:, 1:11]
    assert np.mean([np.isin(a, b) for a, b in zip(exact, found, strict=False)]) >= 0.99
