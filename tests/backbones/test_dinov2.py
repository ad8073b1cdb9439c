from pathlib import Path

import numpy as np
import pytest
from backbones.dinov2 import fill
from backbones.stand_ins import assert_close, build, on_one, start
from safetensors.numpy import save_file
from support import engine
from support.cases import MODULES, reid
from support.hub import need_weights

from pairsight.errors import UserError
from pairsight.tasks.reid.presets import PRESETS

PROBES = Path(__file__).parent / "dinov2" / "probes.npz"


def assert_matches_transformers(name, size, blocks, folder, **weights):
    model, probes = build(f"dinov2_{name}", blocks, size), np.load(PROBES)
    start(f"dinov2_{name}", model, folder, **weights)
    for block, grid in on_one(model, fill.images(size)).items():
        assert grid.shape[1:3] == (size[0] // 14, size[1] // 14)
        found = np.stack([grid[0].mean((0, 1)), grid[0, 0, 1], grid[0, -1, -1]])
        assert_close(found, probes[f"{name} {size[0]} {block}"], block)


@pytest.mark.slow
@pytest.mark.parametrize("size", fill.SIZES)
def test_small_matches_the_publishers_network(size, tmp_path):
    need_weights("dinov2_small")
    assert_matches_transformers("small", size, ["block6", "block12"], tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "size"), list(zip(fill.CHANNELS, fill.SIZES, strict=True)))
def test_the_larger_two_match_on_stand_in_weights(name, size, tmp_path):
    save_file(fill.weights(fill.CHANNELS[name]), file := tmp_path / "model.safetensors")
    assert_matches_transformers(name, size, ["block1", "block2"], tmp_path, source=file)


def test_another_networks_file_is_refused(tmp_path):
    save_file({"patch_embed.proj.bias": np.zeros(3, "float32")}, tmp_path / "vit.safetensors")
    with pytest.raises(UserError, match="not the weights of DINOv2"):
        start("dinov2_small", None, tmp_path, source=tmp_path / "vit.safetensors")


def test_presets_take_a_size_and_a_rate_that_suit_it():
    tasks = {"inception_v3_classifier": "classify"} | dict.fromkeys(PRESETS, "reid")
    del tasks["rescorer"], tasks["finetuned_dinov2"]  # Its base's backbone; a rate of its own.
    for model, task in tasks.items():
        run = engine.run_settings(task, model=model, backbone="dinov2_base", weights="imagenet")
        usual = engine.run_settings(task, model=model).image_size
        assert not np.remainder(run.image_size, 14).any()
        assert np.abs(np.subtract(run.image_size, usual)).max() <= 7
        factors = {"backbone": 0.001 if model == "finetuned" else 0.01}
        assert run.learning_rate_multipliers == (factors if run.gradient_run() else {})
    own = {"model": "embedding", "backbone": "dinov2_small", "weights": "imagenet"}
    assert not engine.run_settings(**own, learning_rate=1e-5).learning_rate_multipliers
    with pytest.raises(UserError, match="multiples of 14"):
        engine.run_settings(**own, image_size=[128, 64])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "model"), [("reid", "hybrid"), ("reid", "DCSL"), ("classify", None)]
)
def test_it_trains_under_a_head_and_converts_to_onnx(task, model, tmp_path):
    from pairsight.inference.export.weightless import convert

    (tmp_path / "images").mkdir()
    data = engine.ingested(tmp_path / "data", **MODULES[task].dataset(tmp_path / "images"))
    values = (
        reid.TINY | {"model": model}
        if model
        else {"model": "inception_v3_classifier", "batch_size": 8}
    )
    own = {"backbone": "dinov2_small", "endpoint": "block1", "image_size": [42, 28], "steps": 2}
    run = engine.trainer(data, tmp_path, **values | own)
    before = run.model.runner.get_weights()
    run.train()
    run.model.calibrate(data)
    after = run.model.runner.get_weights()
    kernels = [name for name in after if name.startswith("backbone/") and "kernel" in name]
    assert len(kernels) == 7 and all((before[name] != after[name]).any() for name in kernels)
    # It raises if a graph disagrees with TensorFlow.
    assert convert(run.model).functions
