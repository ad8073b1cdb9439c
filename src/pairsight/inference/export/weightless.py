"""A network as ONNX graphs that leave its weights in the model folder.

tf2onnx copies a graph dozens of times. Without the weights that takes a second in place of a
minute, and the result is small enough to keep beside them.
"""

import logging

import keras
import onnx
import tensorflow as tf
from tf2onnx import tf_loader, tfonnx

from pairsight.core.replicas import Tensor
from pairsight.core.settings import RunSettings
from pairsight.inference.export import operations  # noqa: F401
from pairsight.inference.export.formats import OPSET
from pairsight.inference.export.functions import Function, functions_of
from pairsight.inference.export.parity import check_parity
from pairsight.inference.graphs import Graphs
from pairsight.inference.onnx_runner import Graph
from pairsight.training.model import KerasModel

BATCHES = {2: (1.1, 1.1)}


def _convert(function: Function) -> onnx.ModelProto:
    """The weights are further inputs, under their stored names."""
    variables, count = function.model.runner.variables, len(function.inputs)

    def stateless(*tensors: Tensor) -> dict[str, Tensor]:
        state = list(zip(variables.values(), tensors[count:], strict=True))
        with keras.StatelessScope(state, initialize_variables=False):
            return function.call(*tensors[:count])

    specs = [*function.inputs.values()]
    specs += [tf.TensorSpec(v.shape, v.dtype) for v in variables.values()]
    traced = tf.function(stateless, specs, autograph=False).get_concrete_function()
    names = [*function.inputs, *variables], sorted(traced.structured_outputs)
    inputs, outputs = (
        {tensor.name: name for tensor, name in zip(tensors, wanted, strict=False)}
        for tensors, wanted in zip((traced.inputs, traced.outputs), names, strict=True)
    )
    folded = tf_loader.from_function(traced, list(inputs), list(outputs))
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(folded, name="")
    # ONNX Runtime optimises the graph when it has the weights, so tf2onnx need not.
    converted = tfonnx.process_tf_graph(
        graph,
        opset=OPSET,
        input_names=list(inputs),
        output_names=list(outputs),
        tensors_to_rename=inputs | outputs,
    )
    return converted.make_model(function.name)


def _graph(function: Function) -> Graph:
    proto = _convert(function)
    graph, variables = proto.graph, function.model.runner.variables
    read = {name for node in graph.node for name in node.input}
    weights = [value for value in graph.input if value.name in variables and value.name in read]
    for value in weights:
        external = graph.initializer.add(
            name=value.name,
            data_type=value.type.tensor_type.elem_type,
            dims=variables[value.name].shape,
            data_location=onnx.TensorProto.EXTERNAL,
        )
        external.external_data.add(key="location", value="weights.safetensors")
    names = tuple(value.name for value in weights)
    for value in [value for value in graph.input if value.name in variables]:
        graph.input.remove(value)
    arguments = {n: [*s] if isinstance(s, dict) else None for n, s in function.arguments.items()}
    return Graph(proto.SerializeToString(), arguments, names)


def convert(model: KerasModel[RunSettings]) -> Graphs:
    """Raises if a function cannot be converted, or if it then disagrees with TensorFlow."""
    logging.getLogger("tf2onnx").setLevel(logging.CRITICAL)
    functions, weights = functions_of(model), model.runner.get_weights()
    with tf.device("CPU:0"):
        graphs = {function.name: _graph(function) for function in functions}
    check_parity(functions, {name: graph.open(weights) for name, graph in graphs.items()}, BATCHES)
    return Graphs(graphs, model.runner.traits)
