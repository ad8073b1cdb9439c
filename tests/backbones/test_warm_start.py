import json
import logging

import keras
import numpy as np
import pytest
import tensorflow as tf
from backbones.stand_ins import build, slim_values, start, write_checkpoint
from safetensors.numpy import save_file

from pairsight.backbones.build import named_variables
from pairsight.backbones.convert import prepare_all
from pairsight.backbones.settings import WeightSettings
from pairsight.backbones.warm_start import warm_start
from pairsight.errors import UserError

V1 = "inception_v1"
STEM = slim_values(V1, keep="InceptionV1/Conv2d")
FIRST, LAST = "Conv2d_1a_7x7", "Conv2d_2c_3x3"


def network(scopes=("backbone",), classes=2):
    backbones = [build(V1, [LAST], scope=scope) for scope in scopes]
    images = keras.Input((16, 16, 3))
    maps = keras.ops.concatenate([backbone(images)[LAST] for backbone in backbones], -1)
    return keras.Model(images, keras.layers.Dense(classes, name="head")(maps)), backbones


def values(model):
    return {name: variable.numpy() for name, variable in named_variables(model).items()}


@pytest.fixture
def load(tmp_path):
    def load(stored, version=1, **settings):
        model, backbones = network()
        path = write_checkpoint(tmp_path / "net.ckpt", stored, version)
        return start(V1, model, tmp_path, backbones, source=path, **settings), values(model)

    return load


def test_every_backbone_is_filled_inside_a_strategy(tmp_path, caplog):
    slots = {f"InceptionV1/{FIRST}/weights/RMSProp": np.float32(0), "global_step": np.int64(7)}
    path = write_checkpoint(tmp_path / "net.ckpt-7", STEM | slots, version=2)
    with tf.distribute.MirroredStrategy(["CPU:0"]).scope(), caplog.at_level(logging.INFO):
        model, backbones = network(["left", "right"])
        result = start(V1, model, tmp_path, backbones, source=path)

    leaf = f"{LAST}/BatchNorm/moving_variance"
    for scope in ("left", "right"):
        np.testing.assert_array_equal(values(model)[f"{scope}/{leaf}"], STEM[f"InceptionV1/{leaf}"])
    assert (result.fresh, result.unused) == (["head/kernel", "head/bias"], [])
    assert json.loads(json.dumps(result.summary()))["loaded"] == 24
    assert "24 variables loaded; 2 fresh (head)" in caplog.text


@pytest.mark.parametrize("scope", [LAST, f"backbone/{LAST}/", f"InceptionV1/{LAST}"])
def test_excluded_scopes_keep_their_start(load, scope):
    result, after = load(STEM, exclude=[scope])
    assert (len(result.loaded), len(result.excluded)) == (8, 4)
    assert (after[f"backbone/{LAST}/BatchNorm/moving_variance"] == 1).all()


@pytest.mark.parametrize(
    "old, new, rename",
    [
        ("InceptionV1", "tower/Net", {"tower/Net": "InceptionV1"}),
        ("InceptionV1", "tower/InceptionV1", {"tower": ""}),
        (FIRST, "first", {"first": FIRST}),
    ],
)
def test_rename(load, old, new, rename):
    stored = {name.replace(old, new): array for name, array in STEM.items()}
    with pytest.raises(UserError):
        load(stored)
    _, after = load(stored, rename=rename)
    expected = STEM[f"InceptionV1/{FIRST}/weights"]
    np.testing.assert_array_equal(after[f"backbone/{FIRST}/kernel"], expected)


@pytest.mark.parametrize("shape, cause", [(None, "is absent"), ((3,), r"has shape \(3,\) there")])
def test_an_unmatched_variable_stops_the_run_unless_allowed(load, shape, cause):
    key = f"InceptionV1/{LAST}/weights"
    stored = {name: array for name, array in STEM.items() if name != key}
    if shape:
        stored[key] = np.zeros(shape, "float32")
    with pytest.raises(UserError, match=f"{LAST}/kernel {cause}.*exclude.*ignore_missing"):
        load(stored)
    assert load(stored, ignore_missing=True)[0].missing == [f"backbone/{LAST}/kernel"]


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"exclude": ["backbone"]}, "load nothing"),
        ({"exclude": ["Conv2d_2c"]}, f"Did you mean '{LAST}'"),
        ({"rename": {"Conv2d_2c": "x"}}, "no scope 'Conv2d_2c'"),
        ({"rename": {FIRST: LAST}}, "gives both"),
        ({"rename": {"InceptionV1": "InceptionV2"}}, "no layer of inception_v1"),
        ({"rename": {"InceptionV1": "Mixed_5c"}, "ignore_missing": True}, "load nothing"),
    ],
)
def test_mistaken_settings(load, settings, message):
    with pytest.raises(UserError, match=message):
        load(STEM, **settings)


@pytest.fixture
def earlier(tmp_path):
    """An earlier run's model folder, and its weights."""
    folder = tmp_path / "model"
    folder.mkdir()
    stored = {name: array + 1 for name, array in values(network()[0]).items()}
    save_file(stored, folder / "weights.safetensors")
    (folder / "model.json").write_text('{"format_version": 1, "settings": {}}')
    return folder, stored


def test_an_earlier_run_loads_whole(earlier, tmp_path):
    model, backbones = network()
    start(V1, model, tmp_path, backbones, source=earlier[0])
    np.testing.assert_equal(values(model), earlier[1])


def test_an_earlier_run_serves_another_scope_and_head(earlier, tmp_path):
    folder, stored = earlier
    model, backbones = network(["left"], classes=5)
    before = values(model)
    with pytest.raises(UserError, match="head/kernel has shape"):
        start(V1, model, tmp_path, backbones, source=folder)
    np.testing.assert_equal(values(model), before)

    start(V1, model, tmp_path, backbones, source=folder, exclude=["head"])
    after = values(model)
    np.testing.assert_array_equal(after[f"left/{LAST}/kernel"], stored[f"backbone/{LAST}/kernel"])


def test_a_matching_head_does_not_hide_a_random_backbone(earlier, tmp_path):
    model, backbones = network()
    settings = {"rename": {"backbone": "other"}, "ignore_missing": True}
    with pytest.raises(UserError, match="load nothing"):
        start(V1, model, tmp_path, backbones, source=earlier[0], **settings)


@pytest.mark.parametrize(
    "name, file, content, message",
    [
        (V1, "net.ckpt", b"not a checkpoint" * 9, "damaged"),
        (V1, "net.safetensors", b"cut", "Cannot read"),
        (V1, "net.h5", b"\x89HDF", "vgg16 and nasnet_large only"),
        ("vgg16", "net.h5", b"\x89HDF", "damaged"),
        ("resnet50", "net.ckpt", b"", "cannot start from a TF-slim"),
    ],
)
def test_unreadable_weights(tmp_path, name, file, content, message):
    (tmp_path / file).write_bytes(content)
    with pytest.raises(UserError, match=message):
        prepare_all({name: WeightSettings(source=str(tmp_path / file))}, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_newer_format_is_refused(tmp_path):
    metadata = {"format_version": "99", "names": "backbone", "backbone": V1, "source": "imagenet"}
    save_file({}, tmp_path / "prepared", metadata)
    with pytest.raises(UserError, match="Upgrade"):
        warm_start(*network(), tmp_path / "prepared", WeightSettings())
