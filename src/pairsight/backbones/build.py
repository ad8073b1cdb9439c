"""Builds a backbone as a Keras model, and gives any model's variables stable names."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import keras
import numpy as np
import tensorflow as tf

from pairsight.backbones.catalog import get_backbone
from pairsight.backbones.normalization import NormSettings
from pairsight.backbones.resampling import tent
from pairsight.backbones.settings import WeightSettings
from pairsight.backbones.sizes import Size
from pairsight.errors import UserError
from pairsight.plugins import resolved


def build_backbone(
    name: str,
    *,
    endpoints: Sequence[str],
    image_size: tuple[int | None, int | None],
    norm: NormSettings,
    last_stride: int = 2,
    scope: str = "backbone",
    weights: WeightSettings | None = None,
) -> keras.Model:
    """A model from RGB images in 0..255 to a dict of the maps at `endpoints`.

    It follows the conventions of `weights`, and does not load them.
    """
    backbone, weights = get_backbone(name), weights or WeightSettings()
    norm = replace(norm, timm_layout=weights.layout == "timm")
    if not endpoints:
        raise ValueError(f"No endpoint of {name} is asked for.")
    for endpoint in endpoints:
        backbone.check(endpoint, image_size, last_stride)
    images = keras.Input((*image_size, 3), dtype="float32", name="images")
    mean = [255 * share for share in weights.mean or ()] or backbone.scaling.mean
    std = [255 * share for share in weights.std or ()] or backbone.scaling.std
    scaled = keras.layers.Rescaling(
        scale=[1 / spread for spread in std],
        offset=[-centre / spread for centre, spread in zip(mean, std, strict=True)],
        dtype="float32",
        name="scaling",
    )(images)
    made = resolved(backbone.builder)(scaled, norm, last_stride)
    maps = {}
    for endpoint, features in made.items() if isinstance(made, Mapping) else made:
        maps[endpoint] = features
        if maps.keys() >= set(endpoints):
            return keras.Model(images, {key: maps[key] for key in endpoints}, name=scope)
    absent = ", ".join(endpoint for endpoint in endpoints if endpoint not in maps)
    raise UserError(
        f"The builder of backbone '{name}' does not give {absent}. "
        "Make it yield every endpoint that it is registered with."
    )


def resized(images: tf.Tensor, size: Size) -> tf.Tensor:
    """As two matrix products, since ONNX's own resize has no such filter."""
    height, width = images.shape[1:3]
    if (height, width) == tuple(size):
        return images
    rows = tent(height, size[0]) @ tf.reshape(images, (-1, height, 3 * width))
    columns = np.kron(tent(width, size[1]).T, np.eye(3, dtype=np.float32))
    return tf.reshape(tf.reshape(rows, (-1, 3 * width)) @ columns, (-1, *size, 3))


def scopes_through(name: str, endpoint: str, image_size: tuple[int, int]) -> list[str]:
    """The outermost scopes of the variables that lead to `endpoint`."""
    with keras.StatelessScope(initialize_variables=False):
        model = build_backbone(
            name, endpoints=[endpoint], image_size=image_size, norm=NormSettings()
        )
    return list(dict.fromkeys(variable.split("/")[0] for variable in named_variables(model)))


def named_variables(layer: keras.Layer) -> dict[str, keras.Variable]:
    """Every weight under the names of the layers that lead to it, without `layer`'s own.

    Keras forbids slashes in a layer's name, so a dot stands for one. A shared weight appears once,
    under the first name that reaches it.
    """
    named: dict[str, keras.Variable] = {}
    seen: set[int] = set()

    def visit(current: keras.Layer, prefix: str) -> None:
        children = current._flatten_layers(include_self=False, recursive=False)
        inherited = {id(weight) for child in children for weight in child.weights}
        for weight in current.weights:
            if id(weight) in inherited or id(weight) in seen:
                continue
            name = prefix + weight.name
            if name in named:
                raise ValueError(
                    f"Two variables of '{layer.name}' are both called '{name}'. "
                    "Give their layers different names."
                )
            named[name] = weight
            seen.add(id(weight))
        for child in children:
            visit(child, f"{prefix}{child.name.replace('.', '/')}/")

    visit(layer, "")
    return named
