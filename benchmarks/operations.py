"""Floating-point operations: those of a traced graph, and the most that the device can do."""

import math
from typing import Any

import tensorflow as tf


def _multiply_adds(op: Any) -> int:
    if op.type == "Conv2D":
        return math.prod(op.outputs[0].shape) * math.prod(op.inputs[1].shape[:3])
    if op.type == "Conv2DBackpropInput":
        return math.prod(op.inputs[2].shape) * math.prod(op.inputs[1].shape[:3])
    if op.type == "Conv2DBackpropFilter":
        return math.prod(op.inputs[2].shape) * math.prod(op.outputs[0].shape[:3])
    if op.type in ("MatMul", "BatchMatMulV2"):
        turned = op.get_attr("transpose_a" if op.type == "MatMul" else "adj_x")
        return math.prod(op.outputs[0].shape) * op.inputs[0].shape[-2 if turned else -1]
    return 0


def operations(function: Any, *inputs: Any) -> int:
    """In the convolutions and matrix products that the results of `function` need."""
    graph = tf.function(function, autograph=False).get_concrete_function(*inputs).graph
    needed, pending = set(), [output.op for output in graph.outputs]
    while pending:
        if (op := pending.pop()) not in needed:
            needed.add(op)
            pending += [tensor.op for tensor in op.inputs]
    return 2 * sum(map(_multiply_adds, needed))


class MatrixProduct:
    """A contestant for `rates`: large products in float32, counted in operations."""

    def __init__(self, size: int = 2048, count: int = 4) -> None:
        self.matrices = tf.random.normal((count, size, size))
        self.operations = 2 * count * size**3
        self.multiply = tf.function(lambda a: (a @ a)[0, 0, 0], autograph=False)

    def __call__(self) -> float:
        self.multiply(self.matrices).numpy()
        return self.operations
