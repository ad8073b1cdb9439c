"""An ONNX graph, put together node by node."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pairsight.backbones.catalog import get_backbone
from pairsight.backbones.resampling import tent
from pairsight.backbones.settings import WeightSettings
from pairsight.backbones.sizes import Size

OPSET, IR_VERSION, RUNTIME = 17, 8, "com.microsoft"
IMAGE = "image"
FLOAT, UINT8, INT8 = 1, 2, 3
"""ONNX's numbers for these types."""
FUSED = ("DynamicQuantizeMatMul", "Gelu", "MultiHeadAttention", "NhwcMaxPool", "QLinearAdd")
"""Operations of ONNX Runtime's own."""
WEIGHT_LEVELS = 63
"""Seven bits. With eight, the sums of a CPU without VNNI overflow, and others' do not."""

Operand = str | np.ndarray | np.generic | float | tuple[int, ...]


@dataclass(frozen=True)
class Frozen:
    """A backbone with its weights, at one size."""

    name: str
    weights: Mapping[str, np.ndarray]
    conventions: WeightSettings
    size: Size
    last_stride: int = 2
    int8: bool = False

    def scaling(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the deviation of red, green and blue, in 0..255."""
        usual, own = get_backbone(self.name).scaling, self.conventions
        mean, std = ([255 * share for share in given or ()] for given in (own.mean, own.std))
        return np.array(mean or usual.mean, np.float32), np.array(std or usual.std, np.float32)


class Grid(NamedTuple):
    endpoint: str
    cells: str
    """(images, rows * columns, channels)"""
    shape: Size


def quantized(kernel: np.ndarray, axes: int | tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Whole numbers, and the scale of each output channel. `axes` are the others."""
    scales = np.abs(kernel).max(axis=axes, keepdims=True).clip(1e-20) / WEIGHT_LEVELS
    return np.rint(kernel / scales).astype(np.int8), scales.ravel().astype(np.float32)


class Builder:
    """A tensor is known by its name. Any other operand becomes a constant."""

    def __init__(self) -> None:
        self._nodes: list[tuple[str, list[str], str, dict[str, Any]]] = []
        self._constants: dict[str, np.ndarray] = {}

    def _named(self, operand: Operand) -> str:
        if isinstance(operand, str):
            return operand
        array = np.asarray(operand)
        name = f"constant{len(self._constants)}"
        self._constants[name] = array.astype(np.float32) if array.dtype == float else array
        return name

    def __call__(self, kind: str, *operands: Operand, **attributes: Any) -> str:
        name = f"{kind}{len(self._nodes)}"
        self._nodes.append((kind, [*map(self._named, operands)], name, attributes))
        return name

    def dense(self, rows: str, kernel: np.ndarray, bias: np.ndarray, int8: bool = False) -> str:
        if not int8:
            return self("Add", self("MatMul", rows, kernel), bias)
        return self("DynamicQuantizeMatMul", rows, *quantized(kernel, 0), "", bias)

    def resized(self, image: str, old: Size, new: Size) -> str:
        """Of (images, height, width, 3) floats, as `resampling.tent` does."""
        if tuple(old) == tuple(new):
            return image
        rows = self("MatMul", tent(old[0], new[0]), self("Reshape", image, (0, old[0], -1)))
        turned = self("Transpose", self("Reshape", rows, (-1, old[1], 3)), perm=(0, 2, 1))
        small = self("MatMul", turned, tent(old[1], new[1]).T)
        return self("Reshape", self("Transpose", small, perm=(0, 2, 1)), (-1, *new, 3))

    def model(self, outputs: Mapping[str, str], inputs: Mapping[str, int] | None = None) -> bytes:
        """`outputs` names tensors. `inputs` has the type of each, and is by default `IMAGE`."""
        from onnx import ValueInfoProto, helper, numpy_helper

        nodes = [*self._nodes, *(("Identity", [own], name, {}) for name, own in outputs.items())]
        # ONNX Runtime would run the nodes that feed no output, and fuse less around them.
        needed = {*outputs}
        for _, given, name, _ in reversed(nodes):
            needed.update(given if name in needed else ())
        graph = helper.make_graph(
            [
                helper.make_node(kind, given, [name], domain=RUNTIME * (kind in FUSED), **values)
                for kind, given, name, values in nodes
                if name in needed
            ],
            "pairsight",
            [
                helper.make_tensor_value_info(*own, None)
                for own in (inputs or {IMAGE: UINT8}).items()
            ],
            [ValueInfoProto(name=name) for name in outputs],
        )
        sets = [helper.make_opsetid("", OPSET), helper.make_opsetid(RUNTIME, 1)]
        model = helper.make_model(graph, opset_imports=sets, ir_version=IR_VERSION)
        for name in filter(needed.__contains__, self._constants):
            model.graph.initializer.append(numpy_helper.from_array(self._constants[name], name))
        return bytes(model.SerializeToString())
