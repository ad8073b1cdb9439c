"""The convolution layer of all the networks, which takes a shorter way on a CPU."""

import math
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.lib.stride_tricks import sliding_window_view

from pairsight.backbones import winograd

# The fewest values of a kernel, and the most cells of its output, for a product of patches.
BY_PATCHES, BY_PATCHES_IN_TRAINING = (2**20, 16), (2**16, 128)

# Each replica traces in a thread of its own.
_tracing = threading.local()


@contextmanager
def fast_convolutions(images: int = 1, *, training: bool = False) -> Iterator[None]:
    """Let layers traced in this block choose their method. `images` stands for an open batch size.

    A GPU's libraries make that choice themselves, and so does whatever runs an exported model.
    """
    wanted = os.environ.get(
        "PAIRSIGHT_FAST_CONVOLUTIONS"
    ) != "0" and not tf.config.get_visible_devices("GPU")
    _tracing.use = (images, training) if wanted else None
    try:
        yield
    finally:
        _tracing.use = None


def _by_patches(maps: tf.Tensor, kernel: tf.Tensor, strides: tuple[int, int]) -> tf.Tensor:
    """An unpadded convolution as one matrix product."""
    _, height, width, channels = maps.shape
    cells = np.arange(height * width).reshape(height, width)
    windows = sliding_window_view(cells, tuple(kernel.shape[:2]))[:: strides[0], :: strides[1]]
    # The gradient of a gather along any axis but the first transposes the maps twice.
    rows = tf.range(tf.shape(maps)[0])[:, None] * cells.size + windows.ravel()
    patches = tf.gather(tf.reshape(maps, (-1, channels)), tf.reshape(rows, (-1,)))
    weights = tf.reshape(kernel, (-1, kernel.shape[-1]))
    product = tf.reshape(patches, (-1, weights.shape[0])) @ weights
    return tf.reshape(product, (-1, *windows.shape[:2], weights.shape[1]))


@keras.saving.register_keras_serializable("pairsight")
class Convolution(keras.layers.Conv2D):
    def convolution_op(self, inputs: Any, kernel: Any) -> Any:
        use = getattr(_tracing, "use", None)
        plain = self.dilation_rate == (1, 1) and self.groups == 1
        # Half precision has too few digits for Winograd's method, and faster direct kernels.
        if use and plain and inputs.dtype == tf.float32 and inputs.shape[1:].is_fully_defined():
            (images, training), kernel = use, tf.convert_to_tensor(kernel)
            shape = (inputs.shape[0] or images, *inputs.shape[1:])
            if (self.kernel_size, self.strides, self.padding) == ((3, 3), (1, 1), "same"):
                if tile := winograd.best_tile(shape, self.filters, training):
                    return winograd.convolve(inputs, kernel, tile)
            elif self.padding == "valid" and self._mostly_kernel(shape, training):
                return _by_patches(inputs, kernel, self.strides)
        return super().convolution_op(inputs, kernel)

    def _mostly_kernel(self, shape: tuple[int, ...], training: bool) -> bool:
        """On such a layer oneDNN spends most of its time in rearranging the kernel."""
        cells = math.prod(self.compute_output_shape(shape)[1:3])
        values, most_cells = BY_PATCHES_IN_TRAINING if training else BY_PATCHES
        return bool(math.prod(self.kernel.shape) >= values and cells <= most_cells)
