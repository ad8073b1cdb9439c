"""These download two files from Hugging Face, once, into the user's own weight cache."""

from pathlib import Path

import numpy as np
import pytest
from backbones.slim.fill import probe
from backbones.stand_ins import assert_close, build, on_one, start
from safetensors.numpy import load_file
from support.hub import need_weights

from pairsight.backbones.catalog import get_backbone
from pairsight.backbones.readers import with_timm_names

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", ["resnet18", "resnet50"])
def test_matches_timm(name, tmp_path):
    need_weights(name)
    model = build(name, list(get_backbone(name).endpoints))
    result = start(name, model, tmp_path)

    probes = np.load(Path(__file__).parent / "timm" / f"{name}.npz")
    maps = on_one(
        model, np.random.RandomState(0).uniform(0, 255, (1, 128, 75, 3)).astype("float32")
    )
    for endpoint, features in maps.items():
        assert_close(probe(features), probes[endpoint], endpoint)
    prepared = load_file(tmp_path / "prepared.safetensors")
    bias, kernel = (prepared[key] for key in result.unused)
    assert_close(maps["layer4"].mean((0, 1, 2)) @ kernel + bias, probes["logits"])


def test_the_names_of_transformers_become_timms():
    stage = "resnet.encoder.stages.1.layers.0"
    names = {
        "resnet.embedder.embedder.convolution.weight": "conv1.weight",
        "resnet.embedder.embedder.normalization.running_var": "bn1.running_var",
        f"{stage}.layer.0.convolution.weight": "layer2.0.conv1.weight",
        f"{stage}.layer.2.normalization.bias": "layer2.0.bn3.bias",
        f"{stage}.shortcut.convolution.weight": "layer2.0.downsample.0.weight",
        f"{stage}.shortcut.normalization.weight": "layer2.0.downsample.1.weight",
        "classifier.1.bias": "fc.bias",
    }
    assert with_timm_names(names) == {name: name for name in names.values()}
    detr = {"model.backbone.conv_encoder.model.conv1.weight": 1, "model.input_projection.bias": 2}
    assert with_timm_names(detr) == {"conv1.weight": 1}
