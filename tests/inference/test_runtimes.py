"""ONNX Runtime in TensorFlow's place: for a workflow's model, an older one, and an export."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from release.values import differences
from support.commands import pairsight as command
from support.commands import refusal

import pairsight
from pairsight.backbones.graphs.session import Session
from pairsight.core.model_folder import ModelFolder
from pairsight.inference import runners
from pairsight.inference.export import weightless
from pairsight.tasks import get_task


@pytest.fixture
def bare(saved):
    """A model as the release wrote it, and a command that uses it."""
    case = saved("reid", "mining", "metric")
    shutil.copytree(case.folder, "bare", ignore=shutil.ignore_patterns("graphs.npz"))
    return ["compare", Path("bare").absolute(), *sorted(case.images.glob("p00/*"))[:2], "--json"]


def contents(folder):
    return {file.name: file.read_bytes() for file in Path(folder).iterdir()}


@pytest.mark.slow
def test_a_cold_compare_imports_neither_tensorflow_nor_tables(hybrid, monkeypatch):
    arguments = ["compare", hybrid.folder, *sorted(hybrid.images.glob("p00/*"))[:2], "--json"]
    cold = [sys.executable, "-X", "importtime", "-m", "pairsight", *map(str, arguments)]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    result = subprocess.run(cold, capture_output=True, text=True, env=environment, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "onnxruntime" in imported and not imported & {"tensorflow", "pandas", "scipy"}
    monkeypatch.setenv("PAIRSIGHT_RUNTIME", "tensorflow")
    assert not differences(command(*arguments).json, json.loads(result.stdout))
    monkeypatch.setenv("PAIRSIGHT_RUNTIME", "onxx")
    assert "Did you mean 'onnx'" in refusal(*arguments)


def test_a_model_without_graphs_is_converted_once_and_left_as_it_is(bare):
    before, first = contents("bare"), command(*bare)
    second = command(*bare)
    assert "Converting" in first.err and "Converting" not in second.err
    assert first.json == second.json and contents("bare") == before


@pytest.mark.parametrize("fault", ["cut", "another model's"])
def test_wrong_graphs_are_not_used(saved, hybrid, bare, fault, monkeypatch):
    own = saved("reid", "mining", "metric").folder
    graphs = ((own if fault == "cut" else hybrid.folder) / "graphs.npz").read_bytes()
    Path("bare/graphs.npz").write_bytes(graphs[:-99] if fault == "cut" else graphs)
    monkeypatch.setattr(weightless, "convert", lambda _: None)
    outcome = command(*bare)
    assert "Converting" in outcome.err
    assert not differences(command("compare", own, *bare[2:]).json, outcome.json)


def test_a_model_that_cannot_be_converted_stays_whole_and_answers(bare, monkeypatch):
    def unknown_operation(function):
        raise RuntimeError("no such operation")

    monkeypatch.setattr(weightless, "_convert", unknown_operation)
    before = contents("bare")
    runners.add_graphs(ModelFolder(Path("bare")), get_task("reid"))
    first, second = command(*bare), command(*bare)
    assert "no such operation" in first.err and not second.err
    assert first.json == second.json and contents("bare") == before


def test_graphs_that_disagree_with_tensorflow_are_not_written(bare, monkeypatch, caplog):
    run = Session.__call__
    monkeypatch.setattr(
        Session, "__call__", lambda *given: {k: v + 1e-3 for k, v in run(*given).items()}
    )
    runners.add_graphs(ModelFolder(Path("bare")), get_task("reid"))
    assert "differs" in caplog.text and not Path("bare/graphs.npz").exists()


def test_a_gpu_that_tensorflow_cannot_use_leaves_the_work_to_onnx_runtime(hybrid, monkeypatch):
    import tensorflow as tf

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    for gpus, runner in ([], "ExportedPairRunner"), (["a GPU"], "TensorFlowRunner"):
        monkeypatch.setattr(tf.config, "list_physical_devices", lambda *_, found=gpus: found)
        assert type(pairsight.load(hybrid.folder).model.runner).__name__ == runner


@pytest.mark.slow
def test_an_export_answers_as_its_model_does(hybrid):
    command("export", hybrid.folder, "--output", "out")
    images = sorted(hybrid.images.glob("p0[01]/*"))

    def answers(path):
        model = pairsight.load(path)
        return {
            "compare": model.compare(*images[:2]),
            "identify": model.identify(images[::6], hybrid.images / "gallery.csv")["results"],
            "evaluate": model.evaluate(hybrid.images / "query.csv", hybrid.images / "gallery.csv"),
            "explain": model.explain(*images[:2]).shape[0],
        }

    expected = answers(hybrid.folder)
    assert not differences(expected, answers("out"))
    description = json.loads(Path("out/export.json").read_text())
    del description["traits"], description["boxes"]  # As the release wrote it.
    Path("out/export.json").write_text(json.dumps(description))
    assert not differences(expected, answers("out/encode.onnx"))
    assert "an export already" in refusal("export", "out")
    Path("out/compare.onnx").write_bytes(b"cut")
    assert "damaged or incomplete" in refusal("compare", "out", *images[:2])


def test_the_exact_gelu_converts():
    import tensorflow as tf
    import tf2onnx
    from scipy.stats import norm

    specs = [tf.TensorSpec((None,), tf.float32, "x")]
    proto = tf2onnx.convert.from_function(tf.function(lambda x: {"y": tf.nn.gelu(x)}), specs)[0]
    x = np.linspace(-6, 6, 25, dtype=np.float32)
    found = Session(proto.SerializeToString())({"x": x})["y"]
    np.testing.assert_allclose(found, x * norm.cdf(x), atol=1e-6)
