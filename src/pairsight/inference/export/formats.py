"""Each format's writer. It returns the functions as read back from the written files."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import tensorflow as tf

from pairsight.backbones.graphs.session import Session
from pairsight.core.runner import Arrays
from pairsight.errors import UserError
from pairsight.inference.export.functions import Function

Exported = Callable[[Arrays], Arrays]

OPSET = 17


def write_savedmodel(functions: list[Function], folder: Path) -> dict[str, Exported]:
    root = tf.Module()
    # The bare variables, so that loading needs neither Keras nor Pairsight.
    root.weights = [variable.value for variable in functions[0].model.runner.network.variables]
    signatures = {function.name: function.graph.get_concrete_function() for function in functions}
    default = {tf.saved_model.DEFAULT_SERVING_SIGNATURE_DEF_KEY: signatures[functions[0].name]}
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(root, str(folder), signatures | default, options)
    loaded = tf.saved_model.load(str(folder))

    def run(name: str, inputs: Arrays) -> Arrays:
        tensors = {key: tf.constant(values) for key, values in inputs.items()}
        return {key: values.numpy() for key, values in loaded.signatures[name](**tensors).items()}

    return {name: partial(run, name) for name in signatures}


def _convert(function: Function) -> Any:
    import tf2onnx

    from pairsight.inference.export import operations  # noqa: F401

    logging.getLogger("tf2onnx").setLevel(logging.CRITICAL)
    specs = list(function.inputs.values())
    proto = tf2onnx.convert.from_function(function.graph, specs, opset=OPSET)[0]
    for value in (*proto.graph.input, *proto.graph.output):
        value.type.tensor_type.shape.dim[0].dim_param = "batch"
    return proto


def write_onnx(functions: list[Function], folder: Path) -> dict[str, Exported]:
    runners: dict[str, Exported] = {}
    for function in functions:
        try:
            content = _convert(function).SerializeToString()
            runners[function.name] = Session(content)
        except Exception as error:  # Neither library has a common base for its errors.
            raise UserError(
                f"`{function.name}` cannot be written as ONNX: {str(error)[:400]}\n"
                "Use `--format savedmodel`, or build your own layers from operations that ONNX has."
            ) from error
        (folder / f"{function.name}.onnx").write_bytes(content)
    return runners


WRITERS = {"onnx": write_onnx, "savedmodel": write_savedmodel}
