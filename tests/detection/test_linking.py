"""Boxes that are made up, so that whose they are is known."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pairsight.detection.linking import Boxes, link


@given(st.integers(0, 2**16), st.integers(1, 3))
def test_individuals_that_stand_still_make_one_sighting_each(seed, count):
    """A camera's clock gives several photos one second, so the next is no nearer than any other."""
    rng, pictures = np.random.default_rng(seed), np.repeat(np.arange(12), count)
    who = np.tile(np.arange(count), 12)
    corners = (
        [0, 0, 300, 400] + who[:, None] * [900, 0, 900, 0] + rng.integers(8, size=(len(who), 4))
    )
    looks = rng.dirichlet(np.ones(125), (count, 4))[who] * rng.uniform(0.8, 1.2, (len(who), 4, 125))
    found = link(Boxes(pictures, pictures // 3, corners, looks))
    assert len({*found}) == len({*zip(found, who, strict=True)}) == count
