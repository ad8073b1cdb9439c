import numpy as np
import pytest
from backbones.stand_ins import assert_matches_slim, build, slim_values, start, write_checkpoint

from pairsight.backbones.catalog import get_backbone


@pytest.mark.parametrize("version", ["v1", "v2", "v3", "v4", "resnet_v2"])
@pytest.mark.slow
def test_matches_tf_slim(version, tmp_path):
    name = f"inception_{version}"
    backbone = get_backbone(name)
    checkpoint = write_checkpoint(tmp_path / "net.ckpt", slim_values(name))
    model = build(name, list(backbone.endpoints))

    result = start(name, model, tmp_path, source=checkpoint)

    assert len(result.loaded) == len(model.weights)
    assert result.summary()["scopes"]["unused"] == ["imagenet_head"]
    assert_matches_slim(name, model)
    assert_matches_slim(name, model, fast=True)
    # The catalog's sizes are exact: at the smallest image the last map is a single pixel.
    side = backbone.min_size
    shapes = model.compute_output_shape((1, side, side + 320, 3))
    for endpoint, stride in backbone.endpoints.items():
        assert shapes[endpoint][2] - shapes[endpoint][1] == 320 // stride
        assert shapes[endpoint][1] == (side - backbone.min_sizes[endpoint]) // stride + 1


@pytest.mark.parametrize("name", ["inception_v3", "inception_v4", "inception_resnet_v2"])
def test_early_endpoints_take_small_images(name):
    maps = build(name, ["Mixed_5b"], (64, 32))(np.zeros((2, 64, 32, 3), "float32"))
    assert maps["Mixed_5b"].shape[1:3] == (5, 1)
