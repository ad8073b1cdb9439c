"""TensorBoard logs."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import tensorflow as tf

from pairsight.core.replicas import Tensor

HISTOGRAM_SAMPLE = 20_000

log = logging.getLogger(__name__)


def _histogram(values: np.ndarray, buckets: int = 30) -> np.ndarray:
    """Rows of (left edge, right edge, count), from an even sample of a large array."""
    values = values.ravel()[:: max(1, values.size // HISTOGRAM_SAMPLE)].astype(np.float64)
    values = values[np.isfinite(values)]
    limits = (values.min() - 1e-9, values.max() + 1e-9) if len(values) else (0, 1)
    counts, edges = np.histogram(values, buckets, limits)
    return np.stack([edges[:-1], edges[1:], counts], axis=1)


class Summaries:
    """Writes nothing when `folder` is None, as on every worker but the chief."""

    def __init__(self, folder: Path | None, profile_steps: tuple[int, int] | None = None) -> None:
        self.folder, self.profile_steps, self._tracing = folder, profile_steps, False
        self._writer = tf.summary.create_noop_writer()
        if folder:
            with self._optional():
                self._writer = tf.summary.create_file_writer(str(folder), flush_millis=10_000)

    @contextmanager
    def _optional(self) -> Iterator[None]:
        """A full disk ends these logs, but not the run: its checkpoints may lie elsewhere."""
        try:
            yield
        except tf.errors.OpError:
            log.warning(
                "Cannot write to %s, so TensorBoard's logs end here. Check free space and "
                "permissions.",
                self.folder,
            )
            with suppress(tf.errors.OpError):
                self._writer.close()
            self.folder, self._writer = None, tf.summary.create_noop_writer()

    @contextmanager
    def _writing(self, step: int) -> Iterator[None]:
        with self._optional(), self._writer.as_default(step):
            yield

    def scalars(self, step: int, values: Mapping[str, float], group: str) -> None:
        with self._writing(step):
            for name, value in values.items():
                tf.summary.scalar(f"{group}/{name}", value)

    def pictures(self, step: int, pictures: Mapping[str, Sequence[np.ndarray]]) -> None:
        with self._writing(step):
            for name, images in pictures.items():
                for index, image in enumerate(images):
                    tf.summary.image(f"{name}/{index}", image[None])

    def histograms(self, step: int, tensors: Mapping[str, Tensor], group: str) -> None:
        """Each tensor's distribution and, as its sparsity, its share of zeros."""
        from tensorboard.plugins.histogram.metadata import create_summary_metadata

        metadata = create_summary_metadata(None, None).SerializeToString()
        with self._writing(step):
            for name, tensor in tensors.items():
                values = tensor.numpy()
                tf.summary.write(f"{group}/{name}", _histogram(values), metadata=metadata)
                tf.summary.scalar(f"sparsity_of_{group}/{name}", float(np.mean(values == 0)))

    def profile(self, next_step: int) -> None:
        """Start or stop the trace, given the number (from 1) of the step about to run."""
        first, last = self.profile_steps or (0, -1)
        wanted = self.folder is not None and first <= next_step <= last
        if wanted and not self._tracing:
            tf.profiler.experimental.start(str(self.folder))
        elif self._tracing and not wanted:
            with self._optional():
                tf.profiler.experimental.stop()
        self._tracing = wanted

    def close(self) -> None:
        self.profile(-1)
        with self._optional():
            self._writer.close()
