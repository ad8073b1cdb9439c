"""Finishing the current step when the job is told to stop."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from pairsight.errors import UserError
from pairsight.signals import handling

STOP_SIGNALS = (signal.SIGTERM, signal.SIGUSR1, signal.SIGINT)


class Interrupted(UserError):
    """The run stopped on a signal, after saving."""


@contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """An event that SIGTERM, SLURM's pre-timeout SIGUSR1 and a first Ctrl-C set."""
    requested = threading.Event()

    def handle(number: int, _: object) -> None:
        if number == signal.SIGINT and requested.is_set():
            raise KeyboardInterrupt
        requested.set()

    with handling(STOP_SIGNALS, handle):
        yield requested
