import h5py
import keras
import numpy as np
import pytest
from backbones.stand_ins import assert_close, build, start, write_checkpoint

from pairsight.errors import UserError

pytestmark = pytest.mark.slow

# One side is odd and one even at most strides, because NASNet pads them differently.
IMAGE = np.random.default_rng(0).uniform(0, 255, (2, 67, 48, 3)).astype("float32")


def published(application, path):
    """A model with random weights, saved in the layout of Keras's published files."""
    with keras.StatelessScope(initialize_variables=False):
        model = application(weights=None, include_top=False, input_shape=IMAGE.shape[1:])
    rng = np.random.default_rng(1)
    with h5py.File(path, "w") as file:
        # Names in those files are not today's, and Keras itself goes by their order.
        file.attrs["layer_names"] = np.array([f"old{i}" for i in range(len(model.layers))], "S")
        for index, layer in enumerate(model.layers):
            group = file.create_group(f"old{index}")
            names = [f"old{index}/{weight.name}:0" for weight in layer.weights]
            group.attrs["weight_names"] = np.array(names, "S")
            for name, weight in zip(names, layer.weights, strict=True):
                value = rng.random(weight.shape, "float32") - 0.5
                if weight.name == "depthwise_kernel":
                    value *= np.sqrt(12 / np.prod(weight.shape[:2]))
                elif weight.name.endswith("kernel"):
                    value *= np.sqrt(18 / np.prod(weight.shape[:-1]))
                elif weight.name in ("gamma", "moving_variance"):
                    value += 1
                group[name] = value
                weight._initialize(value)
    return model


def test_vgg16_matches_keras_from_both_kinds_of_file(tmp_path):
    original = published(keras.applications.VGG16, tmp_path / "vgg.h5")
    # Keras's pools are VALID, so the two agree only where every pooled size is even.
    image = IMAGE[:, :64]
    layers = {"conv1_2": "block1_conv2", "conv5_3": "block5_conv3"}
    x, wanted = keras.applications.vgg16.preprocess_input(image.copy()), {}
    for layer in original.layers[1:]:
        x = wanted[layer.name] = layer(x)

    slim = {"vgg_16/fc8/biases": np.zeros(1000, "float32")}
    for layer in original.layers:
        if layer.weights:
            kernel, bias = layer.get_weights()
            stage, index = layer.name[5], layer.name[-1]
            scope = f"vgg_16/conv{stage}/conv{stage}_{index}"
            slim[f"{scope}/weights"] = kernel[:, :, ::-1] if kernel.shape[2] == 3 else kernel
            slim[f"{scope}/biases"] = bias

    for source in (tmp_path / "vgg.h5", write_checkpoint(tmp_path / "vgg_16.ckpt", slim)):
        model = build("vgg16", list(layers))
        start("vgg16", model, tmp_path, source=source)
        for endpoint, features in model(image).items():
            assert_close(features, wanted[layers[endpoint]], endpoint)


def test_nasnet_matches_keras(tmp_path):
    original = published(keras.applications.NASNetLarge, tmp_path / "nasnet.h5")
    layers = {"Cell_5": 5, "Cell_11": 12, "Cell_17": 18}
    outputs = {name: original.get_layer(f"normal_concat_{i}").output for name, i in layers.items()}
    wanted = keras.Model(original.input, outputs)(IMAGE / 127.5 - 1)

    model = build("nasnet_large", list(layers), IMAGE.shape[1:3])
    result = start("nasnet_large", model, tmp_path, source=tmp_path / "nasnet.h5")

    assert result.unused == []
    for endpoint, features in model(IMAGE).items():
        assert_close(features, wanted[endpoint], endpoint)
    with pytest.raises(UserError, match="does not have the layers of Keras's vgg16"):
        start("vgg16", model, tmp_path, source=tmp_path / "nasnet.h5")
