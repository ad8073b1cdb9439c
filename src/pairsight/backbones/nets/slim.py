"""A notation for Inception blocks that keeps TF-slim's variable names."""

from collections.abc import Sequence
from dataclasses import dataclass

from keras import KerasTensor, layers

from pairsight.backbones.nets.parts import Endpoints, convolve, relu
from pairsight.backbones.normalization import BatchNorm, NormSettings


@dataclass(frozen=True)
class Conv:
    """Convolution, batch norm and ReLU. `label` is as in `Conv2d_<label>`, such as `0b_1x7`."""

    label: str
    width: int
    stride: int = 1
    padding: str = "same"
    name: str | None = None
    """TF-slim's name, where it does not follow from the label."""

    @property
    def scope(self) -> str:
        return self.name or f"Conv2d_{self.label}"

    def __call__(self, x: KerasTensor, prefix: str, norm: NormSettings) -> KerasTensor:
        name = prefix + self.scope
        rows, columns = map(int, self.label.rpartition("_")[2].split("x"))
        x = convolve(
            x, name, self.width, (rows, columns), strides=self.stride, padding=self.padding
        )
        layer = BatchNorm(norm, scale=norm.timm_layout, epsilon=1e-3, name=f"{name}.BatchNorm")
        return relu(layer(x), name)


@dataclass(frozen=True)
class Pool:
    """`scope` gives the kind and the size, as in `MaxPool_0a_3x3`."""

    scope: str
    stride: int = 1
    padding: str = "same"

    def __call__(self, x: KerasTensor, prefix: str, norm: NormSettings) -> KerasTensor:
        kind = layers.MaxPooling2D if self.scope.startswith("Max") else layers.AveragePooling2D
        return kind(int(self.scope[-1]), self.stride, self.padding, name=prefix + self.scope)(x)


class Zeros:
    """A border of one cell."""

    def __call__(self, x: KerasTensor, prefix: str, norm: NormSettings) -> KerasTensor:
        return layers.ZeroPadding2D(1, name=f"{prefix}pad")(x)


class Fork:
    """Convolutions of one input, concatenated."""

    def __init__(self, *convs: Conv) -> None:
        self.convs = convs

    def __call__(self, x: KerasTensor, prefix: str, norm: NormSettings) -> KerasTensor:
        parts = [conv(x, prefix, norm) for conv in self.convs]
        return layers.Concatenate(name=f"{prefix}concat")(parts)


class Mixed:
    """Branches of one input, concatenated."""

    def __init__(self, scope: str, *branches: Sequence[Conv | Pool | Zeros | Fork]) -> None:
        self.scope, self.branches = scope, branches

    def __call__(self, x: KerasTensor, prefix: str, norm: NormSettings) -> KerasTensor:
        ends = []
        for index, branch in enumerate(self.branches):
            y = x
            for step in branch:
                y = step(y, f"{prefix}{self.scope}.Branch_{index}.", norm)
            ends.append(y)
        return layers.Concatenate(name=f"{prefix}{self.scope}.concat")(ends)


MAX_REDUCE = Pool("MaxPool_1a_3x3", 2, "valid")


def chain(width: int, *rest: tuple[str, int]) -> list[Conv]:
    """A 1x1 convolution, then one for each (kernel, width), labelled 0a, 0b and so on."""
    steps = (("1x1", width), *rest)
    return [Conv(f"0{'abcde'[i]}_{kernel}", size) for i, (kernel, size) in enumerate(steps)]


def pooled(
    width: int, kind: str = "Avg", counts_padding: bool = False
) -> list[Conv | Pool | Zeros]:
    if counts_padding:
        return [Zeros(), Pool(f"{kind}Pool_0a_3x3", padding="valid"), Conv("0b_1x1", width)]
    return [Pool(f"{kind}Pool_0a_3x3"), Conv("0b_1x1", width)]


def reduce(width: int, name: str | None = None) -> Conv:
    return Conv("1a_3x3", width, 2, "valid", name)


def run(x: KerasTensor, steps: Sequence[Conv | Pool | Mixed], norm: NormSettings) -> Endpoints:
    for step in steps:
        x = step(x, "", norm)
        yield step.scope, x
