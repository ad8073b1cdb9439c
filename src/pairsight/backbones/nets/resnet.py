"""ResNet-18 and ResNet-50 with the layout and layer names of timm and torchvision."""

from collections.abc import Sequence

from keras import KerasTensor, layers

from pairsight.backbones.nets.parts import Endpoints, convolve, relu
from pairsight.backbones.normalization import BatchNorm, NormSettings


def _resnet(
    x: KerasTensor, norm: NormSettings, last_stride: int, depths: Sequence[int], bottleneck: bool
) -> Endpoints:
    def unit(
        x: KerasTensor, conv: str, bn: str, width: int, kernel: int, stride: int
    ) -> KerasTensor:
        # PyTorch pads both sides alike. SAME does not when it strides over an even size.
        if stride > 1 and kernel > 1:
            x = layers.ZeroPadding2D(kernel // 2, name=f"{conv}.pad")(x)
        padding = "valid" if stride > 1 else "same"
        x = convolve(x, conv, width, kernel, strides=stride, padding=padding)
        return BatchNorm(norm, scale=True, epsilon=1e-5, name=bn)(x)

    def block(x: KerasTensor, scope: str, width: int, stride: int) -> KerasTensor:
        plan = [(width, 3, stride), (width, 3, 1)]
        if bottleneck:
            plan = [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]
        y = x
        for index, shape in enumerate(plan, 1):
            y = unit(y, f"{scope}.conv{index}", f"{scope}.bn{index}", *shape)
            if index < len(plan):
                y = relu(y, f"{scope}.conv{index}")
        if x.shape[-1] != y.shape[-1]:
            x = unit(x, f"{scope}.downsample.0", f"{scope}.downsample.1", y.shape[-1], 1, stride)
        return relu(layers.Add(name=f"{scope}.add")([x, y]), scope)

    x = relu(unit(x, "stem.conv1", "stem.bn1", 64, 7, 2), "stem")
    yield "stem", x
    # After a ReLU, padding with zeros cannot change a maximum.
    x = layers.ZeroPadding2D(1, name="maxpool.pad")(x)
    x = layers.MaxPooling2D(3, 2, name="maxpool")(x)
    for stage, (depth, stride) in enumerate(zip(depths, (1, 2, 2, last_stride), strict=True), 1):
        for index in range(depth):
            x = block(x, f"layer{stage}.{index}", 32 << stage, 1 if index else stride)
        yield f"layer{stage}", x


def resnet18(images: KerasTensor, norm: NormSettings, last_stride: int) -> Endpoints:
    return _resnet(images, norm, last_stride, (2, 2, 2, 2), bottleneck=False)


def resnet50(images: KerasTensor, norm: NormSettings, last_stride: int) -> Endpoints:
    return _resnet(images, norm, last_stride, (3, 4, 6, 3), bottleneck=True)
