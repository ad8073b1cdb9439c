"""Finishing the current step when the job is told to stop."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from pairsight.errors import UserError

STOP_SIGNALS = (signal.SIGTERM, signal.SIGUSR1, signal.SIGINT)


class Interrupted(UserError):
    """The run stopped on a signal, after saving."""


@contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """An event that SIGTERM, SLURM's pre-timeout SIGUSR1 and a first Ctrl-C set."""
    requested = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield requested
        return

    def handle(number: int, _: object) -> None:
        if number == signal.SIGINT and requested.is_set():
            raise KeyboardInterrupt
        requested.set()

    previous = {number: signal.signal(number, handle) for number in STOP_SIGNALS}
    try:
        yield requested
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
