"""That the benchmarks measure the right things. No time is asserted."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pytest
import tensorflow as tf
from support import engine
from support.cases import reid
from support.engine import batch_of
from support.project import ROOT

from benchmarks.material import ALIGN, named
from benchmarks.operations import operations
from benchmarks.original.network import Original
from benchmarks.original.records import read_records, write_records
from benchmarks.training import steps

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("people")
    rows = reid.pair_rows(reid.write_people(folder))
    return engine.ingested(
        folder / "data", train=reid.write_list(folder / "p.csv", "a,b,label", rows)
    )


def test_timed_steps_are_those_of_training(data, tmp_path):
    run = engine.trainer(data, tmp_path, **reid.RUNS["listed"])
    before = run.model.runner.get_weights()
    with ExitStack() as stack:
        assert steps(stack, run, 2)() == 2
    after = run.model.runner.get_weights()
    assert any(not np.array_equal(before[name], after[name]) for name in before)


def test_the_baseline_is_the_same_model_and_learns(data, tmp_path):
    """It shares no layer with the product, so it also checks what is fused and cached there."""
    shrunk = {"endpoint": "Mixed_3b", "image_size": [40, 24], "width": 128, "dense_width": 32}
    run = engine.trainer(data, tmp_path, model=ALIGN, batch_size=16, steps=4, **shrunk)
    run.train()
    original = Original(run.model.runner.get_weights(), run.settings)
    batch = batch_of(run.sampler, 0)
    a, b = np.split(batch["images"].astype(np.float32), 2)
    expected = original.score(a, b).numpy()
    features = run.model.runner.run("encode", batch["images"])
    sides = ({name: np.split(v, 2)[side] for name, v in features.items()} for side in (0, 1))
    found = run.model.runner.run("compare", *sides, size=128)["score"]
    assert np.ptp(expected) > 0.01
    np.testing.assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())

    before = {name: variable.numpy().copy() for name, variable in original.variables.items()}
    scalars = tf.constant(0.003), tf.constant(0, tf.int64)
    losses = [float(original.step(a, b, batch["labels"], *scalars)) for _ in range(30)]
    assert np.mean(losses[-5:]) < 0.7 * np.mean(losses[:5])
    assert all((original.variables[name].numpy() != old).any() for name, old in before.items())


def test_the_baseline_records_hold_both_images(data, tmp_path):
    pairs = data.arrays["train_pairs"][:5]
    write_records(named(data, pairs), tmp_path / "pairs")
    size = data.images.load(0).shape[:2]
    *sides, labels = next(iter(read_records(tmp_path / "pairs", size, 5)))
    np.testing.assert_array_equal(labels, pairs[:, 2])
    for found, images in zip(sides, pairs[:, :2].T, strict=True):
        # Two JPEG decoders need not round alike.
        assert np.abs(found.numpy() - [data.images.load(image) for image in images]).mean() < 3


def test_operations_are_counted_forwards_and_backwards():
    maps, kernel, dense = tf.ones((2, 5, 4, 3)), tf.ones((3, 3, 3, 7)), tf.ones((7, 11))

    def gradients():
        with tf.GradientTape() as tape:
            tape.watch([maps, kernel, dense])
            result = tf.reshape(tf.nn.conv2d(maps, kernel, 1, "SAME"), (-1, 7)) @ dense
        return result, tape.gradient(result, [maps, kernel, dense])

    assert operations(gradients) == 2 * 3 * 40 * (27 * 7 + 7 * 11)


def test_the_command_prints_and_stores_figures_and_says_what_it_skips(tmp_path):
    command = [sys.executable, "-m", "benchmarks", "metrics", "learning", "--rounds", "1"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [ROOT, ROOT / "src"]))}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "Skipped `learning`" in result.stderr and "--omniglot" in result.stderr
    stored = json.loads((tmp_path / "results-bench" / "figures.json").read_text())
    (figure,) = stored["figures"]
    assert figure["ours"] > 0 and f"| {figure['work']} |" in result.stdout
