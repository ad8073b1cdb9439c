"""A network's signatures as graph functions with flat, named inputs."""

import math
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from pairsight.core.replicas import Tensor
from pairsight.core.settings import RunSettings
from pairsight.inference.export.preprocessing import prepare
from pairsight.inference.export.shrinking import shrink
from pairsight.inference.onnx_runner import IMAGES
from pairsight.training.model import KerasModel


@dataclass
class Function:
    """One method. A dict argument `a` with the entry `map` becomes the input `a_map`."""

    model: KerasModel[RunSettings]
    name: str
    arguments: dict[str, Any]
    max_side: int | None = None
    """For an export, whose images no command may have shrunk."""

    def __post_init__(self) -> None:
        self.inputs: dict[str, Any] = {}
        for argument, given in self.arguments.items():
            if argument == IMAGES:
                given = tf.TensorSpec((None, None, None, 3), tf.uint8)
            parts = given if isinstance(given, dict) else {"": given}
            for entry, spec in parts.items():
                name = f"{argument}_{entry}" if entry else argument
                self.inputs[name] = tf.TensorSpec(spec.shape, spec.dtype, name)

        self.graph = tf.function(self.call, input_signature=list(self.inputs.values()))

    def call(self, *tensors: Tensor) -> dict[str, Tensor]:
        values = self.nested(dict(zip(self.inputs, tensors, strict=True)))
        if IMAGES in values:
            values[IMAGES] = self.prepare(values[IMAGES])
        return dict(getattr(self.model.runner.network, self.name)(**values))

    def prepare(self, images: Tensor) -> Tensor:
        size, fraction = self.model.settings.framing()
        if self.max_side:
            # A command's images have the network's size already, and must pass unchanged.
            above = max(self.max_side, math.ceil(max(size) / fraction) + 1)
            images = shrink(images, self.max_side, above)
        return prepare(images, size, fraction)

    def nested(self, flat: dict[str, Any]) -> dict[str, Any]:
        """Flat inputs as the method's own arguments."""
        return {
            argument: {entry: flat[f"{argument}_{entry}"] for entry in given}
            if isinstance(given, dict)
            else flat[argument]
            for argument, given in self.arguments.items()
        }

    def describe(self) -> dict[str, Any]:
        def tensors(named: dict[str, Any]) -> dict[str, Any]:
            return {
                name: {"type": tensor.dtype.name, "shape": tensor.shape.as_list()}
                for name, tensor in named.items()
            }

        outputs = self.graph.get_concrete_function().structured_outputs
        return {"inputs": tensors(self.inputs), "outputs": tensors(outputs)}


def functions_of(model: KerasModel[RunSettings], max_side: int | None = None) -> list[Function]:
    signatures = model.runner.network.signatures().items()
    return [Function(model, *signature, max_side) for signature in signatures]
