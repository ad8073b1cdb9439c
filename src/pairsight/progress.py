"""Progress bars and log lines, all on standard error."""

import logging
import sys
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tqdm import tqdm

_bars: "deque[weakref.ref[tqdm]]" = deque(maxlen=64)


class _Lines:
    """Gives each redraw of a bar a line of its own, for a log file."""

    def write(self, text: str) -> None:
        if text.strip():
            print(text.strip(), file=sys.stderr, flush=True)


def progress(label: str, total: int, unit: str, initial: int = 0) -> tqdm:
    """A bar with an ETA. It appears only for slow work, and redraws rarely in a log file."""
    interactive = sys.stderr.isatty()
    bar = tqdm(
        desc=label,
        total=total,
        unit=unit,
        initial=initial,
        file=sys.stderr if interactive else _Lines(),
        ascii=not interactive or None,
        delay=2 if interactive else 10,
        mininterval=0.3 if interactive else 10,
        maxinterval=60,
        dynamic_ncols=interactive,
    )
    _bars.append(weakref.ref(bar))
    return bar


def current() -> tuple[str, int, int] | None:
    """The label, the count and the total of the newest bar that is still open."""
    bars = (reference() for reference in reversed(list(_bars)))
    return next(((b.desc, b.n, b.total) for b in bars if b is not None and not b.disable), None)


@contextmanager
def ticking(label: str, steps: int = 1) -> Iterator[Callable[[], object]]:
    """A bar for a few long steps, whose clock runs in between. Call it after each."""
    done = threading.Event()
    with progress(label, steps, "step") as bar:
        bar.miniters = 0

        def tick() -> None:
            while not done.wait(0.5):
                bar.update(0)

        (clock := threading.Thread(target=tick, daemon=True)).start()
        try:
            yield bar.update
        finally:
            done.set()
            clock.join()


class _AboveBar(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        level = f"{record.levelname.title()}: " if record.levelno >= logging.WARNING else ""
        write = tqdm.write if sys.stderr.isatty() else print
        write(level + self.format(record), file=sys.stderr)


def start_logging(file: Path | None = None) -> None:
    logger = logging.getLogger("pairsight")
    logger.setLevel(logging.INFO)
    logger.propagate = False
    logger.handlers = [_AboveBar()]
    if file:
        file.parent.mkdir(parents=True, exist_ok=True)
        handler = logging.FileHandler(file, encoding="utf-8", errors="backslashreplace")
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        logger.addHandler(handler)
