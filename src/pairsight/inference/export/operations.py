"""TensorFlow operations that tf2onnx does not know. Importing this file registers them."""

from typing import Any

import numpy as np
from tf2onnx import utils
from tf2onnx.handler import tf_op


@tf_op("Erfc")
class Erfc:
    """The exact GELU is written with it."""

    @classmethod
    def version_9(cls, graph: Any, node: Any, **_: Any) -> None:
        kind = utils.map_onnx_to_numpy_type(graph.get_dtype(node.input[0]))
        one = graph.make_const(utils.make_name("one"), np.ones((), kind))
        erf = graph.make_node("Erf", [node.input[0]])
        node.type = "Sub"
        graph.replace_inputs(node, [one.output[0], erf.output[0]])
