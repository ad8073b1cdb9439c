"""Tracing collectives so that running them costs no Python and no memory."""

from collections.abc import Iterator
from contextlib import contextmanager

from tensorflow.python.distribute.cross_device_utils import CollectiveReplicaLauncher


@contextmanager
def reused_keys() -> Iterator[None]:
    """Give each collective that is traced in this block one instance key for all its calls.

    TensorFlow otherwise draws a new key in Python, for each collective and replica on every call,
    and never frees the kilobyte that it stores under it. It has no public switch for that, so
    tests/training/test_collectives.py guards this one.

    A key remembers its tensor's shape, which must therefore not vary. All workers must trace the
    same functions in the same order.
    """
    before = CollectiveReplicaLauncher._prefer_unique_instance_key
    CollectiveReplicaLauncher._prefer_unique_instance_key = False
    try:
        yield
    finally:
        CollectiveReplicaLauncher._prefer_unique_instance_key = before
