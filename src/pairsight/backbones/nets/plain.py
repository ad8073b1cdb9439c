"""Networks without branches: VGG-16, and a small one for CPUs."""

from keras import KerasTensor, layers

from pairsight.backbones.nets.parts import Endpoints, convolve, relu
from pairsight.backbones.normalization import BatchNorm, NormSettings


def vgg16(images: KerasTensor, norm: NormSettings, last_stride: int) -> Endpoints:
    x = images
    for stage, (width, depth) in enumerate([(64, 2), (128, 2), (256, 3), (512, 3), (512, 3)], 1):
        for index in range(1, depth + 1):
            name = f"conv{stage}_{index}"
            x = convolve(x, name, width, 3, use_bias=True, activation="relu")
            yield name, x
        # Padded, so that a map covers the last row and column of an image of any size.
        x = layers.MaxPooling2D(2, padding="same", name=f"pool{stage}")(x)
        yield f"pool{stage}", x


def small(images: KerasTensor, norm: NormSettings, last_stride: int) -> Endpoints:
    x = images
    for stage, width in enumerate([16, 32, 64, 128, 128], 1):
        for index, stride in enumerate([last_stride if stage == 5 else 2, 1], 1):
            name = f"stage{stage}.conv{index}"
            x = convolve(x, name, width, 3, strides=stride)
            x = relu(BatchNorm(norm, scale=True, epsilon=1e-5, name=f"{name}.BatchNorm")(x), name)
        yield f"stage{stage}", x
