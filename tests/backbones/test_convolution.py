"""The shorter ways to convolve, against TensorFlow's own convolution in double precision."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from pairsight.backbones import winograd
from pairsight.backbones.convolution import Convolution, fast_convolutions


def with_gradients(function, maps, kernel):
    with tf.GradientTape() as tape:
        tape.watch([maps, kernel])
        result = function(maps, kernel)
    upstream = np.random.default_rng(1).standard_normal(result.shape)
    return result, *tape.gradient(result, [maps, kernel], tf.cast(upstream, result.dtype))


def assert_same_convolution(function, shape, kernel_shape, stride=1, padding="SAME"):
    rng = np.random.default_rng(0)
    arrays = np.abs(rng.standard_normal(shape)), rng.standard_normal(kernel_shape)
    expected = with_gradients(
        lambda maps, kernel: tf.nn.conv2d(maps, kernel, stride, padding), *map(tf.constant, arrays)
    )
    found = with_gradients(function, *(tf.constant(array, tf.float32) for array in arrays))
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.shape == theirs.shape
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=5e-5 * np.abs(theirs).max())


sides, tiles = st.integers(1, 17), st.integers(1, winograd.LONGEST_TILE)


@pytest.mark.slow
@settings(max_examples=25)
@given(st.integers(1, 3), sides, sides, st.tuples(tiles, tiles).filter(lambda t: sum(t) <= 12))
def test_any_tile_on_any_map(images, height, width, tile):
    assert_same_convolution(
        lambda maps, kernel: winograd.convolve(maps, kernel, tile),
        (images, height, width, 5),
        (3, 3, 5, 4),
    )


@pytest.mark.parametrize(
    ("sides", "products"), [((4, 2), 18), ((2, 4), 18), ((2, 2), 9), ((2, 1), 3), ((1, 1), 1)]
)
def test_the_padding_of_a_short_axis_costs_no_products(sides, products):
    def convolve(maps, kernel):
        return winograd.convolve(maps, kernel, (4, 4))

    assert_same_convolution(convolve, (3, *sides, 5), (3, 3, 5, 7))
    specs = tf.TensorSpec((3, *sides, 5)), tf.TensorSpec((3, 3, 5, 7))
    graph = tf.function(convolve, autograph=False).get_concrete_function(*specs).graph
    kernels = [op.inputs[1].shape for op in graph.get_operations() if "MatMul" in op.type]
    assert [shape.num_elements() for shape in kernels if shape[-2:] == (5, 7)] == [products * 35]


@pytest.mark.parametrize(
    ("shape", "filters", "stride", "padding"),
    [((16, 14, 7, 256), 192, 1, "same"), ((2, 10, 7, 256), 512, 2, "valid")],
)
def test_a_layer_with_an_open_batch_size(shape, filters, stride, padding):
    layer = Convolution(filters, 3, stride, padding)
    layer.build(shape)
    with fast_convolutions(shape[0]):
        specs = tf.TensorSpec((None, *shape[1:])), tf.TensorSpec(layer.kernel.shape)
        traced = tf.function(layer.convolution_op, autograph=False).get_concrete_function(*specs)
    assert "Conv2D" not in {op.type for op in traced.graph.get_operations()}
    assert_same_convolution(traced, shape, layer.kernel.shape, stride, padding.upper())


def is_direct(shape=(32, 14, 7, 256), **options):
    layer = Convolution(shape[-1], 3, **{"padding": "same"} | options)
    traced = tf.function(lambda: layer(tf.zeros(shape)), autograph=False).get_concrete_function()
    return any("Conv2D" in op.type for op in traced.graph.get_operations())


def test_the_direct_way_stays_where_the_other_is_unfit(monkeypatch):
    assert is_direct()
    with fast_convolutions():
        assert not is_direct()
        assert is_direct(dtype="mixed_bfloat16")
        assert is_direct(dilation_rate=2)
        assert is_direct(strides=2)
        assert is_direct((32, 14, 7, 8))
        assert is_direct((1, 4, 2, 256))
    monkeypatch.setenv("PAIRSIGHT_FAST_CONVOLUTIONS", "0")
    with fast_convolutions():
        assert is_direct()
