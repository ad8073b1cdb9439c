"""Reads other frameworks' weight files into Pairsight's names and layouts."""

import math
import re
from pathlib import Path

import numpy as np

from pairsight.backbones.catalog import Backbone
from pairsight.backbones.prepared import HEAD, Arrays
from pairsight.errors import UserError
from pairsight.runtime import start_tensorflow

_SLIM_LEAVES = {
    "weights": "kernel",
    "biases": "bias",
    "depthwise_weights": "depthwise_kernel",
    "pointwise_weights": "pointwise_kernel",
    **{leaf: leaf for leaf in ("gamma", "beta", "moving_mean", "moving_variance")},
}
TIMM_NORM_LEAVES = {
    "weight": "gamma",
    "bias": "beta",
    "running_mean": "moving_mean",
    "running_var": "moving_variance",
}
_DETR = "model.backbone.conv_encoder.model."
_TRANSFORMERS_RESNET = (
    r"(?:resnet\.)?(?:embedder\.embedder|encoder\.stages\.(\d)\.layers\.(\d+)\."
    r"(?:shortcut|layer\.(\d)))\.(convolution|normalization)\.(\w+)"
)
_DINOV2_LAYERS = {"dense": "output", "layer_scale1": "output", "layer_scale2": "fc2"}


def read_slim(path: Path, backbone: Backbone) -> Arrays:
    """Scopes stay as they are. Optimizer slots, averages and counters are left out."""
    start_tensorflow()
    import tensorflow as tf

    arrays = {}
    try:
        reader = tf.train.load_checkpoint(str(path))
        for name in sorted(reader.get_variable_to_shape_map()):
            scope, _, leaf = name.rpartition("/")
            if leaf in _SLIM_LEAVES:
                arrays[f"{scope}/{_SLIM_LEAVES[leaf]}"] = reader.get_tensor(name)
    except (tf.errors.OpError, ValueError, RuntimeError, IndexError) as error:
        raise UserError(
            f"{path} is damaged, or is not a TF-slim checkpoint, a Keras .h5 or a safetensors "
            f"file ({str(error).splitlines()[0]}). Fetch it again, or check `weights`."
        ) from None
    if backbone.name == "vgg16":
        return {re.sub(r"conv\d/(?=conv\d_)", "", name): array for name, array in arrays.items()}
    return arrays


def from_timm(state: Arrays) -> Arrays:
    arrays = {}
    for name, array in state.items():
        *scope, leaf = name.split(".")
        if leaf == "num_batches_tracked":
            continue
        if scope == ["fc"]:
            scope, leaf, array = [HEAD, "fc"], "kernel" if leaf == "weight" else leaf, array.T
        elif array.ndim == 4 and leaf == "weight":
            leaf, array = "kernel", array.transpose(2, 3, 1, 0)
        else:
            leaf = TIMM_NORM_LEAVES.get(leaf, leaf)
        if scope in (["conv1"], ["bn1"]):
            scope = ["stem", *scope]
        arrays["/".join([*scope, leaf])] = array.astype(np.float32)
    return arrays


def with_timm_names(state: Arrays) -> Arrays:
    """The ResNet in a file of transformers, be it a classifier or DETR. Others pass as given."""
    if f"{_DETR}conv1.weight" in state:
        return {n.removeprefix(_DETR): a for n, a in state.items() if n.startswith(_DETR)}
    renamed = {}
    for name, array in state.items():
        found = re.fullmatch(_TRANSFORMERS_RESNET, name)
        if not found:
            renamed[name.replace("classifier.1.", "fc.")] = array
            continue
        stage, block, unit, kind, leaf = found.groups()
        convolves = kind == "convolution"
        layer = f"{'conv' if convolves else 'bn'}{int(unit or 0) + 1}"
        if stage:
            layer = layer if unit else f"downsample.{0 if convolves else 1}"
            layer = f"layer{int(stage) + 1}.{block}.{layer}"
        renamed[f"{layer}.{leaf}"] = array
    return renamed if "conv1.weight" in renamed else state


def from_dinov2(state: Arrays) -> Arrays:
    """From the names of the files that Meta publishes on Hugging Face."""
    state = {name.removeprefix("dinov2."): a.astype(np.float32) for name, a in state.items()}
    if "embeddings.cls_token" not in state or "embeddings.register_tokens" in state:
        raise UserError(
            "These are not the weights of DINOv2 without registers. Give the model.safetensors of "
            "facebook/dinov2-small, -base or -large, or set `weights: imagenet` to download it."
        )
    positions, patches = state["embeddings.position_embeddings"][0], "embeddings.patch_embeddings"
    side, kernel = math.isqrt(len(positions) - 1), state[f"{patches}.projection.weight"]
    arrays = {
        "tokens/class": state["embeddings.cls_token"][0, 0] + positions[0],
        "tokens/positions": positions[1:].reshape(side, side, -1),
        "tokens/patches/kernel": kernel.transpose(2, 3, 1, 0).reshape(-1, len(kernel)),
        "tokens/patches/bias": state[f"{patches}.projection.bias"],
        "norm/gamma": state["layernorm.weight"],
        "norm/beta": state["layernorm.bias"],
    }
    for name, array in state.items():
        if found := re.fullmatch(r"encoder\.layer\.(\d+)\.(?:.*\.)?(\w+)\.(\w+)", name):
            layer, leaf = _DINOV2_LAYERS.get(found[2], found[2]), found[3]
            leaves = (
                TIMM_NORM_LEAVES if "norm" in layer else {"weight": "kernel", "lambda1": "scale"}
            )
            arrays[f"block{int(found[1]) + 1}/{layer}/{leaves.get(leaf, leaf)}"] = array.T
    return arrays


def read_keras(path: Path, backbone: Backbone) -> Arrays:
    """Layers are matched by order, as Keras does: names in its files vary with their age."""
    if backbone.name not in ("vgg16", "nasnet_large"):
        raise UserError(
            f"{path} is a Keras file, and those are read for vgg16 and nasnet_large only. "
            f"Set `weights: imagenet` for {backbone.name}, or give a copy of that download."
        )
    layers = _legacy_layers(path)
    head = [layer for layer in layers if layer[0].ndim == 2]
    body = [layer for layer in layers if layer[0].ndim != 2]
    names = _vgg_names(backbone) if backbone.name == "vgg16" else _nasnet_names()
    if [len(layer) for layer in body] != [len(layer) for layer in names]:
        raise UserError(
            f"{path} does not have the layers of Keras's {backbone.name}: it has {len(body)} with "
            f"weights, for {len(names)}. Check `weights` and the backbone."
        )
    names += [[f"{HEAD}/fc{i}/kernel", f"{HEAD}/fc{i}/bias"] for i in range(1, len(head) + 1)]
    arrays = {
        name: array
        for layer_names, layer in zip(names, body + head, strict=True)
        for name, array in zip(layer_names, layer, strict=False)
    }
    if backbone.name == "vgg16":
        # Keras's VGG-16 takes BGR, and TF-slim's and this one RGB.
        arrays["conv1_1/kernel"] = arrays["conv1_1/kernel"][:, :, ::-1]
    return arrays


def _legacy_layers(path: Path) -> list[list[np.ndarray]]:
    import h5py

    try:
        with h5py.File(path, "r") as file:
            root = file.get("model_weights", file)
            groups = [root[name] for name in root.attrs["layer_names"]]
            layers = [[group[key][()] for key in group.attrs["weight_names"]] for group in groups]
    except OSError as error:
        raise UserError(f"{path} is cut short or damaged ({error}). Fetch it again.") from None
    except KeyError:
        raise UserError(
            f"{path} does not have the layout of Keras's published .h5 files. "
            "Save the model with `model.save('model.h5')`."
        ) from None
    return [layer for layer in layers if layer]


def _vgg_names(backbone: Backbone) -> list[list[str]]:
    return [[f"{name}/kernel", f"{name}/bias"] for name in backbone.endpoints if "conv" in name]


def _nasnet_names() -> list[list[str]]:
    """The order of NASNet's layers comes from Keras's sort of its graph, so Keras is asked."""
    start_tensorflow()
    import keras

    from pairsight.backbones.nets.nasnet import cell_ids

    # The scope keeps 85 million weights from being allocated. Without a size, Keras leaves out
    # the layers that halve a map.
    with keras.StatelessScope(initialize_variables=False):
        model = keras.applications.NASNetLarge((331, 331, 3), include_top=False, weights=None)
    scopes = {suffix: scope for scope, suffix in cell_ids().items()}
    names = []
    for layer in model.layers:
        if layer.weights:
            suffix = re.search(r"_((?:stem_|reduce_)?\d+)$", layer.name)
            scope = scopes[suffix[1]] if suffix else "Conv0"
            names.append([f"{scope}/{layer.name}/{weight.name}" for weight in layer.weights])
    return names
