"""One contract for every preset's matcher, on a small backbone."""

import numpy as np
import pytest
import tensorflow as tf
from sklearn.metrics import roc_auc_score
from support import engine
from support.cases import reid
from support.engine import batch_of

from pairsight.core.model_folder import ModelFolder
from pairsight.inference.runners import with_tensorflow
from pairsight.tasks import get_task
from pairsight.tasks.reid.presets import PRESETS

SHRUNK = {
    "backbone": "small",
    "endpoint": "stage2",
    "image_size": [16, 12],
    "width": 16,
    "dropout": 0,
    "batch_size": 8,
    "optimizer": "adam",
    "batch_norm_momentum": 0.5,
    "steps": 1,
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("people")
    rows = reid.pair_rows(reid.write_people(folder))
    return engine.ingested(
        folder / "data", train=reid.write_list(folder / "p.csv", "a,b,label", rows)
    )


def shrunk(name):
    branches = min(3, PRESETS[name]["matcher"].get("branches", 1))
    return SHRUNK | {"model": name, "matcher": {"heads": 2, "layers": 2, "branches": branches}}


def test_each_original_name_has_its_own_network():
    """The matcher, map and width of each, as the original script defines them."""
    table = """
        DCSL concat PreAuxLogits 1024
        DCSL_inception_v1 concat Mixed_5c 1024
        DCSL_inception_v4 concat Mixed_7d 2048
        DCSL_NAS concat Cell_17 1024
        CoAttention stacked Mixed_5c 1024
        MultiLayerMultiHeadCoAttention stacked Mixed_5c 1024
        MultiHeadCoAttention four_way Mixed_5c 1024
        MultiHeadCoAttention_inv4 four_way Mixed_7d 1024
        MultiHeadAttentionBaseModel align Mixed_4f 256
        MultiHeadAttentionBaseModel_fixed align Mixed_4f 256
        MultiHeadAttentionBaseModel_res align Mixed_4f 256
        MultiHeadAttentionBaseModel_set_share_softmax align Mixed_4f 256
        AttentionBaseModel gated Mixed_4f 256
        CoAttentionBaseModel gated Mixed_4f 256
        ParallelAttentionBaseModel_v2 gated Mixed_4f 256
        CoAttentionBaseModel_v2 gated Mixed_4f 256
        ContrastiveModel embedding Mixed_5c 256
    """
    rows, networks = [line.split() for line in table.strip().splitlines()], set()
    for name, matcher, endpoint, width in rows:
        run = engine.run_settings(model=name)
        assert (run.matcher.name, run.endpoint, run.width) == (matcher, endpoint, int(width))
        networks.add((run.endpoint, run.matcher.model_dump_json()))
    assert len(networks) == 17


def without_aliases():
    trained = [(n, p) for n, p in PRESETS.items() if "fit" not in p and n != "rescorer"]
    names = {id(preset): name for name, preset in reversed(trained)}.values()
    quick = ("ContrastiveModel",)
    return [pytest.param(name, marks=[] if name in quick else pytest.mark.slow) for name in names]


@pytest.mark.parametrize("name", without_aliases())
def test_contract(name, data, tmp_path):
    run = engine.trainer(data, tmp_path / "checkpoints", **shrunk(name))
    model, batch = run.model, batch_of(run.sampler, 1)
    assert 0 < batch["labels"].mean() < 1
    tensors, losses, moved = {key: tf.constant(value) for key, value in batch.items()}, [], set()
    for step in range(80):
        values, gradients = run.step([tensors], step, 3e-3)
        losses.append(float(values[0]))
        if step < 3:
            moved |= {n for n, g in zip(run.optimizer.trained, gradients, strict=True) if np.any(g)}
    assert moved == {n for n, variable in model.runner.variables.items() if variable.trainable}
    # Smoothed identity targets keep the modern presets' loss above 0.5.
    assert min(losses[-5:]) < (0.45 if name in ("embedding", "hybrid") else 0.15) * losses[0]

    # A loss can fall while the scores mean the opposite, or ignore one image.
    everyone = model.runner.run("encode", batch["images"])
    half = len(batch["labels"])
    pairs = batch["pairs"].T if "pairs" in batch else np.arange(2 * half).reshape(2, half)
    sides = ({name: values[rows] for name, values in everyone.items()} for rows in pairs)
    assert roc_auc_score(batch["labels"], model.runner.run("compare", *sides)["score"]) > 0.95

    a, b = batch["images"][:3], batch["images"][3:6]
    cached = model.runner.run(
        "compare", model.runner.run("encode", a), model.runner.run("encode", b)
    )["score"]
    assert np.ptp(cached) > 0
    np.testing.assert_allclose(cached, model.runner.network(a, b), rtol=1e-3, atol=1e-4)

    model.save(tmp_path / "model", {})
    loaded = with_tensorflow(ModelFolder(tmp_path / "model"), get_task("reid")).runner
    np.testing.assert_array_equal(loaded.network(a, b), model.runner.network(a, b))
