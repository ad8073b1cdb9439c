"""Checking an export against the model that it was made from."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from pairsight.data.augment import resize
from pairsight.errors import UserError
from pairsight.inference.export.formats import Arrays, Exported
from pairsight.inference.export.functions import Function
from pairsight.inference.onnx_runner import IMAGES

TOLERANCE = 1e-4
BATCHES = {1: (1.37, 1.61), 7: (0.83, 0.71)}
"""Batch size to the images' sides, in multiples of the network's: one shrinks, one grows."""


def _pictures(count: int, size: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """Patches of colour with grain. Pure noise would look alike to a network that pools."""
    patches = rng.integers(0, 232, (count, 6, 4, 3), np.uint8)
    smooth = np.stack([resize(patch, size) for patch in patches])
    return np.asarray(smooth + rng.integers(0, 24, smooth.shape, np.uint8))


def _difference(place: str, found: Arrays, expected: Arrays) -> float:
    largest = 0.0
    for name, values in expected.items():
        alike = name in found and found[name].shape == values.shape
        gap = float(np.abs(found[name] - values.astype(float)).max()) if alike else np.inf
        # Float error grows with the values, so the tolerance is relative for those above 1.
        if not gap <= TOLERANCE * max(1, float(np.abs(values).max())):
            raise UserError(
                f"The exported {place} differs from TensorFlow by {gap:.2g} in `{name}`, so "
                "nothing was written. Try the other format, or use `pairsight.load`."
            )
        largest = max(largest, gap)
    return largest


def check_parity(
    functions: list[Function],
    runners: Mapping[str, Exported],
    batches: Mapping[int, tuple[float, float]] = BATCHES,
) -> dict[str, float]:
    """Each function's largest absolute difference. One that is too large is an error.

    A function of features is given what the function of images made, for other images on each side.
    """
    rng = np.random.default_rng(0)
    first = next(function for function in functions if IMAGES in function.inputs)
    model, largest = first.model, dict.fromkeys(runners, 0.0)
    for count, factors in batches.items():
        height, width = (
            round(s * f) for s, f in zip(model.prepare.image_size, factors, strict=True)
        )
        for function in functions:
            flat = {}
            for argument, given in function.arguments.items():
                images = _pictures(count, (height, width), rng)
                if argument == IMAGES:
                    flat[IMAGES] = images
                else:
                    features = runners[first.name]({IMAGES: images})
                    flat |= {f"{argument}_{entry}": features[entry] for entry in given}
            values = function.nested(flat)
            # The export runs on the CPU, and a GPU sums in another order.
            with tf.device("CPU:0"):
                if IMAGES in values:
                    values[IMAGES] = function.prepare(values[IMAGES]).numpy()
                expected = model.runner.run(function.name, *values.values())
            place = f"`{function.name}` at batch size {count}"
            gap = _difference(place, runners[function.name](flat), expected)
            largest[function.name] = max(largest[function.name], gap)
    return largest
