"""Reads timm's Inceptions, whose convolutions sort into the same order as TF-slim's."""

import re

import numpy as np

from pairsight.backbones.catalog import Backbone
from pairsight.backbones.prepared import HEAD, Arrays
from pairsight.backbones.readers import TIMM_NORM_LEAVES
from pairsight.errors import UserError
from pairsight.runtime import start_tensorflow

FIRST_KERNELS = {"Conv2d_1a_3x3.conv.weight", "features.0.conv.weight", "conv2d_1a.conv.weight"}


def _place(name: str) -> list[str | int]:
    # In v3 alone, a branch's name sorts after that of the branch which follows it.
    parts = re.split(r"(\d+)", name.lower().replace("branch5x5", "branch2x2"))
    return [int(part) if part.isdecimal() else part for part in parts]


def _kernel_shapes(backbone: Backbone) -> dict[str, tuple[int, ...]]:
    start_tensorflow()
    import keras

    from pairsight.backbones.build import build_backbone, named_variables
    from pairsight.backbones.normalization import NormSettings

    with keras.StatelessScope(initialize_variables=False):
        top = [backbone.default_endpoint]
        model = build_backbone(
            backbone.name, endpoints=top, image_size=(None, None), norm=NormSettings()
        )
    kernels = {n: v for n, v in named_variables(model).items() if n.endswith("/kernel")}
    return {name: tuple(kernels[name].shape) for name in sorted(kernels, key=_place)}


def from_timm_inception(state: Arrays, backbone: Backbone) -> Arrays:
    """The ports of TF-slim's v4 and Inception-ResNet-v2 have scales of 1, which are left out."""
    state = {n: a.astype(np.float32) for n, a in state.items() if not n.startswith("AuxLogits")}
    theirs = sorted((name for name in state if state[name].ndim == 4), key=_place)
    kernels, ours = [state[name].transpose(2, 3, 1, 0) for name in theirs], _kernel_shapes(backbone)
    if [kernel.shape for kernel in kernels] != list(ours.values()):
        raise UserError(
            f"These weights are of another Inception than {backbone.name}: they have "
            f"{len(theirs)} convolutions, for its {len(ours)}. Check `backbone` and `weights`."
        )
    arrays = dict(zip(ours, kernels, strict=True))
    for their, our in zip(theirs, ours, strict=True):
        unit, scope = their.removesuffix(".weight"), our.removesuffix("/kernel")
        if f"{unit}.bias" in state:
            arrays[f"{scope}/bias"] = state[f"{unit}.bias"]
        for leaf, name in TIMM_NORM_LEAVES.items():
            if (stored := f"{unit.removesuffix('.conv')}.bn.{leaf}") in state:
                arrays[f"{scope}/BatchNorm/{name}"] = state[stored]
    for name in (name for name in state if state[name].ndim == 2):
        arrays[f"{HEAD}/fc/kernel"] = state[name].T
        arrays[f"{HEAD}/fc/bias"] = state[f"{name.removesuffix('weight')}bias"]
    scales = {name for name in arrays if name.endswith("/gamma")}
    if backbone.name != "inception_v3" and all((arrays[name] == 1).all() for name in scales):
        return {name: array for name, array in arrays.items() if name not in scales}
    return arrays
