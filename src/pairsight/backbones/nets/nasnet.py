"""NASNet-A large, computing what `keras.applications.NASNetLarge` computes.

That model fixes its batch norms and cannot stop at an early cell. Here a layer with weights has
its Keras name, inside the scope of its endpoint.
"""

from dataclasses import dataclass

from keras import KerasTensor, layers

from pairsight.backbones.nets.parts import Endpoints, convolve, relu
from pairsight.backbones.normalization import BatchNorm, NormSettings


def cell_ids() -> dict[str, str]:
    """Endpoint to the suffix of its layers' Keras names, in network order."""
    ids = {"Stem_0": "stem_1", "Stem_1": "stem_2"}
    for index in range(18):
        if index in (6, 12):
            ids[f"Reduction_Cell_{index // 6 - 1}"] = f"reduce_{index}"
        ids[f"Cell_{index}"] = str(index if index < 6 else index + 1)
    return ids


@dataclass(frozen=True)
class _Cell:
    scope: str
    suffix: str
    width: int
    norm: NormSettings

    def name(self, layer: str) -> str:
        return f"{self.scope}.{layer}_{self.suffix}"

    def normalize(self, x: KerasTensor, layer: str) -> KerasTensor:
        return BatchNorm(self.norm, scale=True, epsilon=1e-3, name=self.name(layer))(x)

    def project(self, x: KerasTensor, conv: str, bn: str) -> KerasTensor:
        name = self.name(conv)
        return self.normalize(convolve(relu(x, name), name, self.width, 1), bn)

    def halve(self, x: KerasTensor) -> KerasTensor:
        """Two interleaved samplings, so that halving the map skips fewer pixels."""
        x = relu(x, self.name("adjust"))
        shifted = layers.ZeroPadding2D(((0, 1), (0, 1)), name=self.name("adjust_pad"))(x)
        shifted = layers.Cropping2D(((1, 0), (1, 0)), name=self.name("adjust_crop"))(shifted)
        halves = [
            convolve(grid, self.name(f"adjust_conv_{index}"), self.width // 2, 1, strides=2)
            for index, grid in enumerate([x, shifted], 1)
        ]
        joined = layers.Concatenate(name=self.name("adjust_concat"))(halves)
        return self.normalize(joined, "adjust_bn")

    def separable(self, x: KerasTensor, branch: str, kernel: int, stride: int = 1) -> KerasTensor:
        for index, step in enumerate([stride, 1], 1):
            name = self.name(f"separable_conv_{index}_{branch}")
            x = layers.SeparableConv2D(
                self.width, kernel, strides=step, padding="same", use_bias=False, name=name
            )(relu(x, name))
            x = self.normalize(x, f"separable_conv_{index}_bn_{branch}")
        return x

    def average(self, x: KerasTensor, layer: str) -> KerasTensor:
        return layers.AveragePooling2D(3, 1, "same", name=self.name(layer))(x)

    def add(self, index: int, left: KerasTensor, right: KerasTensor) -> KerasTensor:
        return layers.Add(name=self.name(f"add_{index}"))([left, right])

    def normal(self, x: KerasTensor, before: KerasTensor) -> KerasTensor:
        x = self.project(x, "normal_conv_1", "normal_bn_1")
        smooth = self.average(before, "average_before")
        pairs = [
            (self.separable(x, "normal_left1", 5), self.separable(before, "normal_right1", 3)),
            (self.separable(before, "normal_left2", 5), self.separable(before, "normal_right2", 3)),
            (self.average(x, "average"), before),
            (smooth, smooth),
            (self.separable(x, "normal_left5", 3), x),
        ]
        sums = [self.add(index, *pair) for index, pair in enumerate(pairs, 1)]
        return layers.Concatenate(name=self.name("concat"))([before, *sums])

    def reduction(self, x: KerasTensor, before: KerasTensor) -> KerasTensor:
        x = self.project(x, "reduction_conv_1", "reduction_bn_1")
        # Keras's pools count the padded zeros, which SAME pools would leave out.
        margins = tuple((side % 2, 1) for side in x.shape[1:3])
        padded = layers.ZeroPadding2D(margins, name=self.name("pad"))(x)
        peak = layers.MaxPooling2D(3, 2, name=self.name("maximum"))(padded)
        mean = layers.AveragePooling2D(3, 2, name=self.name("average"))(padded)
        first = self.add(
            1,
            self.separable(x, "reduction_left1", 5, 2),
            self.separable(before, "reduction_right1", 7, 2),
        )
        second = self.add(2, peak, self.separable(before, "reduction_right2", 7, 2))
        sums = [
            second,
            self.add(3, mean, self.separable(before, "reduction_right3", 5, 2)),
            self.add(4, second, self.average(first, "average_first")),
            self.add(5, self.separable(first, "reduction_left4", 3), peak),
        ]
        return layers.Concatenate(name=self.name("concat"))(sums)


def build(images: KerasTensor, norm: NormSettings, last_stride: int) -> Endpoints:
    x = convolve(images, "Conv0.stem_conv1", 96, 3, strides=2, padding="valid")
    x = BatchNorm(norm, scale=True, epsilon=1e-3, name="Conv0.stem_bn1")(x)
    yield "Conv0", x
    before, width, reduced = None, 21, False
    for scope, suffix in cell_ids().items():
        reduces = not scope.startswith("Cell")
        width *= 2 if reduces else 1
        cell = _Cell(scope, suffix, 168 if scope == "Cell_0" else width, norm)
        width = cell.width
        if before is None:
            side = x
        elif reduced:
            side = cell.halve(before)
        else:
            side = cell.project(before, "adjust_conv_projection", "adjust_bn")
        # The cell after a reduction looks back past it, to the input that the reduction saw.
        if not scope.startswith("Reduction"):
            before = x
        x, reduced = (cell.reduction if reduces else cell.normal)(x, side), reduces
        yield scope, x
