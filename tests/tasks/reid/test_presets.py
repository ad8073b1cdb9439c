"""One contract for every preset's matcher, on a small backbone."""

import numpy as np
import pytest
import tensorflow as tf
from support import engine
from support.cases import reid

from pairsight.tasks import get_task
from pairsight.tasks.reid.presets import PRESETS
from pairsight.training.model_folder import load_model, save_model
from pairsight.training.sampling import Part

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


def test_the_seventeen_original_names_are_presets():
    assert len(set(PRESETS) - {"embedding", "hybrid"}) == 17


@pytest.mark.parametrize("name", PRESETS)
def test_contract(name, data, tmp_path):
    run = engine.trainer(data, tmp_path / "checkpoints", **shrunk(name))
    model, batch = run.model, run.sampler.batch(1, Part())
    assert 0 < batch["labels"].mean() < 1
    tensors, losses, moved = {key: tf.constant(value) for key, value in batch.items()}, [], set()
    for step in range(80):
        values, gradients = run.step([tensors], step, 3e-3)
        losses.append(float(values[0]))
        if step < 3:
            moved |= {n for n, g in zip(run.optimizer.trained, gradients, strict=True) if np.any(g)}
    assert moved == {n for n, variable in model.variables.items() if variable.trainable}
    # Smoothed identity targets keep the modern presets' loss above 0.5.
    assert min(losses[-5:]) < (0.45 if name in ("embedding", "hybrid") else 0.15) * losses[0]

    a, b = batch["images"][:3], batch["images"][3:6]
    cached = model.run("compare", model.run("encode", a), model.run("encode", b))["score"]
    assert np.ptp(cached) > 0
    np.testing.assert_allclose(cached, model.network(a, b), rtol=1e-3, atol=1e-4)

    save_model(model, tmp_path / "model", {})
    loaded = load_model(tmp_path / "model", get_task)
    np.testing.assert_array_equal(loaded.network(a, b), model.network(a, b))
