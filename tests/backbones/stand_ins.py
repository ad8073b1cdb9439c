"""TF-slim checkpoints with stand-in values, and the probes that TF-slim computes from them."""

import json
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import tensorflow as tf
from backbones.slim import fill

from pairsight.backbones.build import build_backbone
from pairsight.backbones.convert import prepare_all
from pairsight.backbones.convolution import fast_convolutions
from pairsight.backbones.normalization import NormSettings
from pairsight.backbones.settings import WeightSettings
from pairsight.backbones.warm_start import warm_start

REFERENCE = Path(__file__).parent / "slim"


def reference(name):
    return json.loads((REFERENCE / f"{name}.json").read_text())


def slim_values(name, keep=""):
    shapes = dict(reference(name)["variables"])
    return {key: fill.value(key, shape) for key, shape in shapes.items() if keep in key}


def write_checkpoint(path, values, version=1):
    names, tensors = list(values), [tf.constant(value) for value in values.values()]
    if version == 1:
        tf.raw_ops.Save(filename=str(path), tensor_names=names, data=tensors)
    else:
        slices = [""] * len(names)
        tf.raw_ops.SaveV2(
            prefix=str(path), tensor_names=names, shape_and_slices=slices, tensors=tensors
        )
    return path


def build(name, endpoints, size=(None, None), **options):
    options.setdefault("norm", NormSettings())
    return build_backbone(name, endpoints=endpoints, image_size=size, **options)


def start(name, model, folder, backbones=None, **settings):
    """Prepare the weights and load them, as the workflow's two rules do."""
    settings = WeightSettings(**{**settings, "source": str(settings.get("source", "imagenet"))})
    prepare_all({name: settings}, folder / "prepared.safetensors")
    return warm_start(model, backbones or [model], folder / "prepared.safetensors", settings)


def on_one(model, image):
    """oneDNN is far slower on a batch of one than on a batch of two."""
    outputs = model(np.repeat(image, 2, axis=0))
    return tf.nest.map_structure(lambda maps: np.asarray(maps)[:1], outputs)


def assert_close(found, expected, label=""):
    """Within 1e-4 of the largest expected value."""
    largest = np.abs(expected).max()
    assert largest > 0, label
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4 * largest, err_msg=label)


def assert_matches_slim(name, model, fast=False):
    with fast_convolutions() if fast else nullcontext():
        maps = on_one(model, (fill.image() + 1) * 127.5)
    probes = np.load(REFERENCE / f"{name}.npz")
    for endpoint, shape in reference(name)["endpoints"].items():
        assert list(maps[endpoint].shape[1:]) == shape
        assert_close(fill.probe(maps[endpoint]), probes[endpoint], endpoint)
