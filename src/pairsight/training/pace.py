"""How long steps take: for the length of a call, and for the log's estimate of the whole run."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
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
        self,
        total: int,
        step: int,
        clock: Callable[[], float] = time.perf_counter,
        work: Sequence[tuple[int, float]] = (),
    ) -> None:
        """`work` has the step at which each phase ends, and what a step of it costs."""
        self._phases = work or [(total, 1)]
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

    def _work(self, first: int, end: int) -> float:
        found = 0.0
        for stop, cost in self._phases:
            found += cost * max(0, min(stop, end) - first)
            first = max(first, stop)
        return found

    def _foreseen(self, end: int) -> float:
        """The seconds from now to step `end`."""
        timed = self._work(self._step - self._steps, self._step)
        return self._seconds * self._work(self._step, end) / timed

    def steps_per_call(self) -> int:
        each = self._steps and self._foreseen(self._step + 1)
        return max(1, int(CALL_SECONDS / each)) if each else 1

    def _estimate(self) -> None:
        spent, left = self._clock() - self._started, self._foreseen(self.total)
        each = left / (self.total - self._step) if left else self._seconds / self._steps
        self._estimated = (
            self._seconds >= SAMPLE_SECONDS
            or self._steps >= SAMPLE_SHARE * (self.total - self._first)
            or spent >= DUE_SECONDS
        )
        if self._estimated:
            log.info(
                "Estimated total time: about %s for %s%d steps at %.3g s each, plus validation.",
                duration(spent + left),
                "the remaining " if self._first else "",
                *(self.total - self._first, each),
            )
