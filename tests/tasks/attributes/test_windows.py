import numpy as np
import pytest
import tensorflow as tf
from scipy.ndimage import map_coordinates

from pairsight.tasks.attributes.windows import edges, sample, spread_places

IMAGE = np.random.default_rng(0).random((1, 9, 13, 3))


def crop(scales, shifts, size):
    window = edges(*(tf.constant([pair], tf.float64) for pair in (scales, shifts)))
    return sample(tf.constant(IMAGE), window, size).numpy()[0]


@pytest.mark.parametrize(
    ("scales", "shifts", "rows", "columns"),
    [
        ((1, 1), (0, 0), slice(None), slice(None)),
        ((1, 1), (0, 0), slice(None, None, 2), slice(None, None, 3)),
        ((0.5, 0.5), (0.5, -0.5), slice(4, None), slice(7)),
        ((1, -1), (0, 0), slice(None), slice(None, None, -1)),
        ((1, 1), (0.5, 0), slice(2, None), slice(None)),
    ],
    ids=["whole", "strided", "bottom left", "mirrored", "clipped"],
)
def test_known_crops(scales, shifts, rows, columns):
    expected = IMAGE[0, rows, columns]
    np.testing.assert_allclose(crop(scales, shifts, expected.shape[:2]), expected, atol=1e-12)


def test_between_pixels_it_interpolates_as_scipy_does():
    rng = np.random.default_rng(1)
    images, windows = rng.random((4, 9, 13, 1)), rng.uniform(-1, 1, (4, 4))
    crops = sample(tf.constant(images), tf.constant(windows), (5, 6)).numpy()
    for image, found, (top, left, bottom, right) in zip(images, crops, windows + 1, strict=True):
        grid = np.meshgrid(4 * np.linspace(top, bottom, 5), 6 * np.linspace(left, right, 6))
        np.testing.assert_allclose(found[..., 0].T, map_coordinates(image[..., 0], grid, order=1))


def test_the_gradients_equal_finite_differences():
    def crops(images, scales, shifts):
        return sample(images, edges(scales, shifts), (4, 3))

    rng = np.random.default_rng(2)
    scales, shifts = [[0.43, 0.61], [-0.37, 0.82]], [[0.11, -0.23], [0.29, 0.47]]
    inputs = [tf.constant(v, tf.float64) for v in (rng.random((2, 5, 6, 1)), scales, shifts)]
    computed, measured = tf.test.compute_gradient(tf.function(crops), inputs, delta=1e-6)
    for ours, theirs in zip(computed, measured, strict=True):
        assert np.abs(theirs).max() > 0.1
        np.testing.assert_allclose(ours, theirs, atol=1e-7)


def test_a_window_on_whole_pixels_still_has_a_gradient():
    ramp = tf.reshape(tf.range(9.0), (1, 9, 1, 1))
    shifts = tf.Variable([[0.0, 0.0]])
    with tf.GradientTape() as tape:
        mean = tf.reduce_mean(sample(ramp, edges(0.5, shifts), (5, 1)))
    assert tape.gradient(mean, shifts).numpy()[0] == pytest.approx([4, 0])


@pytest.mark.parametrize("size", [(8, 8), (16, 8)])
def test_windows_start_apart_along_the_longer_side(size):
    for count in range(1, 10):
        assert len(np.unique(spread_places(count, size), axis=0)) == count
    assert np.ptp(spread_places(2, size), axis=0).argmax() == (size[0] == size[1])
