"""Ending in order when told to stop."""

import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager


@contextmanager
def handling(numbers: Iterable[int], handle: Callable[[int, object], None]) -> Iterator[None]:
    """Only the main thread can handle signals."""
    main = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, handle) for number in numbers if main}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def exit_on_signals() -> AbstractContextManager[None]:
    """Let `finally` run on the signals that would end the process at once."""
    fatal = signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2
    unhandled = [number for number in fatal if signal.getsignal(number) == signal.SIG_DFL]
    return handling(unhandled, lambda number, _: sys.exit(128 + number))
