"""The images, and the stand-in weights of the larger networks, under the publisher's names."""

import zlib

import numpy as np

CHANNELS = {"base": 768, "large": 1024}
BLOCKS = 2
SIZES = ((112, 112), (154, 70))


def images(size):
    return np.random.RandomState(0).uniform(0, 255, (1, *size, 3)).astype("float32")


def weights(channels):
    shapes = {
        "embeddings.cls_token": (1, 1, channels),
        "embeddings.mask_token": (1, channels),
        "embeddings.position_embeddings": (1, 1 + 37 * 37, channels),
    }
    layers = {"embeddings.patch_embeddings.projection": (channels, 3, 14, 14)}
    layers["layernorm"] = (channels,)
    for block in (f"encoder.layer.{index}" for index in range(BLOCKS)):
        for name in ("attention.query", "attention.key", "attention.value", "output.dense"):
            layers[f"{block}.attention.{name}"] = (channels, channels)
        layers[f"{block}.mlp.fc1"] = (4 * channels, channels)
        layers[f"{block}.mlp.fc2"] = (channels, 4 * channels)
        for index in (1, 2):
            layers[f"{block}.norm{index}"] = (channels,)
            shapes[f"{block}.layer_scale{index}.lambda1"] = (channels,)
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}

    def value(name, shape):
        spread = np.prod(shape[1:]) ** -0.5 if name.endswith("weight") else 0.5
        values = np.random.RandomState(zlib.crc32(name.encode())).uniform(-1.7, 1.7, shape)
        return (spread * values).astype("float32")

    return {name: value(name, shape) for name, shape in shapes.items()}
