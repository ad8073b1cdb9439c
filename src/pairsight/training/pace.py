"""How long steps take: for the length of a call, and for the log's estimate of the whole run."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

CALL_SECONDS = 2
"""A signal waits for the call in hand."""
SAMPLE_SECONDS, SAMPLE_SHARE, DUE_SECONDS = 5, 0.2, 30
"""The estimate comes once steps were timed for so long or so much of the run, or else when due."""

log = logging.getLogger(__name__)


def duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.{int(seconds < 10 * length)}f} {unit}"
    return f"{max(2, round(seconds))} seconds"


class Pace:
    def __init__(
        self, total: int, step: int, clock: Callable[[], float] = time.perf_counter
    ) -> None:
        self.total, self._first, self._step, self._clock = total, step, step, clock
        self._started, self._steps, self._seconds = clock(), 0, 0.0
        self._estimated = False

    @contextmanager
    def timing(self, steps: int) -> Iterator[None]:
        """Around a call. The first, which builds the graph and tunes kernels, does not count."""
        start = self._clock()
        yield
        if self._step > self._first:
            self._steps += steps
            self._seconds += self._clock() - start
        self._step += steps
        if self._steps and not self._estimated:
            self._estimate()

    def steps_per_call(self) -> int:
        return max(1, int(CALL_SECONDS * self._steps / self._seconds)) if self._seconds else 1

    def _estimate(self) -> None:
        spent, each = self._clock() - self._started, self._seconds / self._steps
        self._estimated = (
            self._seconds >= SAMPLE_SECONDS
            or self._steps >= SAMPLE_SHARE * (self.total - self._first)
            or spent >= DUE_SECONDS
        )
        if self._estimated:
            log.info(
                "Estimated total time: about %s for %s%d steps at %.3g s each, plus validation.",
                duration(spent + each * (self.total - self._step)),
                "the remaining " if self._first else "",
                *(self.total - self._first, each),
            )
