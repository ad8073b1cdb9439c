import subprocess
import sys

import keras
import numpy as np
import pytest
from backbones.stand_ins import build

from pairsight.backbones import catalog
from pairsight.backbones.build import named_variables
from pairsight.backbones.catalog import Backbone, Scaling, get_backbone, register_backbone
from pairsight.backbones.normalization import BatchNorm, NormSettings
from pairsight.errors import UserError


def test_all_but_the_networks_import_without_tensorflow():
    code = (
        "import sys, pairsight.backbones.convert;"
        "sys.exit(bool({'tensorflow', 'keras', 'torch'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    "name, last_stride", [("small", 2), ("small", 1), ("resnet18", 1), ("vgg16", 2)]
)
def test_maps_have_the_catalogs_strides_at_any_size(name, last_stride):
    backbone = get_backbone(name)
    model = build(name, list(backbone.endpoints), last_stride=last_stride)
    for endpoint, features in model(np.zeros((2, 65, 33, 3), "float32")).items():
        stride = backbone.stride(endpoint, last_stride)
        assert features.shape[1:3] == (-(-65 // stride), -(-33 // stride))


def test_pyramid_has_the_last_endpoint_of_each_stride():
    assert get_backbone("vgg16").pyramid == ("conv2_2", "conv3_3", "conv4_3", "conv5_3", "pool5")
    assert get_backbone("nasnet_large").pyramid[2:] == ("Cell_5", "Cell_11", "Cell_17")


@pytest.mark.parametrize(
    "name, arguments, message",
    [
        ("resnet_18", (), "Did you mean 'resnet18'"),
        ("inception_v1", ("mixed_4f", (64, 64)), "Did you mean 'Mixed_4f'"),
        ("inception_v3", ("Mixed_7c", (224, 74)), "at least 75x75.*use endpoint Mixed_6e"),
        ("inception_v1", ("Mixed_5c", (64, 64), 1), "cannot have last_stride 1"),
        ("nasnet_large", ("Cell_5", (None, None)), "fixed image size"),
    ],
)
def test_mistakes_are_found_without_building(name, arguments, message):
    with pytest.raises(UserError, match=message):
        get_backbone(name).check(*arguments)


def test_only_what_is_asked_for_is_built_and_names_repeat():
    first, second = (build("inception_v1", ["Mixed_3b"], (48, 48)) for _ in range(2))
    names = list(named_variables(first))
    assert names == list(named_variables(second))
    assert "Mixed_3b/Branch_1/Conv2d_0b_3x3/kernel" in names
    assert not any("Mixed_3c" in name for name in names)
    assert len(names) == len(first.variables)


def test_scaling_stays_float32_under_mixed_precision():
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy("mixed_bfloat16")
    try:
        model = build("small", ["stage1"], (8, 8))
    finally:
        keras.config.set_dtype_policy(before)
    assert model.get_layer("scaling").output.dtype == "float32"
    # bfloat16 cannot tell these two greys apart until they are centred.
    greys = np.broadcast_to(np.float32([128, 128.25])[:, None, None, None], (2, 8, 8, 3))
    features = model(greys)["stage1"]
    assert features.dtype == "bfloat16"
    assert not np.array_equal(features[0], features[1])


def test_nasnet_batch_norms_follow_the_settings():
    norm = NormSettings(0.5, frozen=True)
    model = build("nasnet_large", ["Stem_0"], (48, 48), norm=norm)
    norms = [layer for layer in model.layers if hasattr(layer, "moving_mean")]
    assert {(type(layer), layer.norm) for layer in norms} == {(BatchNorm, norm)}


def test_a_users_backbone(monkeypatch):
    monkeypatch.setattr(catalog, "_BACKBONES", dict(catalog._BACKBONES))

    def builder(images, norm, last_stride):
        return {"pooled": keras.layers.MaxPooling2D(name="pooled")(images)}

    scaling = Scaling((0, 0, 0), (255, 51, 5))
    register_backbone(Backbone("mine", builder, {"pooled": 2, "absent": 4}, scaling=scaling))
    maps = build("mine", ["pooled"])(np.full((1, 2, 2, 3), 255, "float32"))
    np.testing.assert_allclose(maps["pooled"], [[[[1, 5, 51]]]], rtol=1e-6)
    with pytest.raises(UserError, match="does not give absent"):
        build("mine", ["absent"])
    with pytest.raises(UserError, match="built-in"):
        register_backbone(Backbone("small", builder, {"pooled": 2}))


class Nest(keras.Model):
    def __init__(self, name, *parts):
        super().__init__(name=name)
        self.parts = list(parts)
        self.gain = self.add_weight(name="gain", shape=())


def dense(name):
    layer = keras.layers.Dense(1, use_bias=False, name=name)
    layer.build((None, 1))
    return layer


def test_names_follow_the_nesting_and_shared_weights_appear_once():
    shared = dense("shared")
    model = Nest("outer", Nest("inner", shared, dense("a.b")), shared)
    names = named_variables(model)
    assert list(names) == ["gain", "inner/gain", "inner/shared/kernel", "inner/a/b/kernel"]
    assert names["inner/shared/kernel"] is shared.kernel


def test_duplicate_names_are_refused():
    with pytest.raises(ValueError, match="twin/kernel"):
        named_variables(Nest("outer", dense("twin"), dense("twin")))
