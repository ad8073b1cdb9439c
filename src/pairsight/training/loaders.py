"""Processes that build batches ahead, each with an interpreter lock of its own.

They are forked, so a sampler need not be picklable and its arrays are not copied. A loader never
calls TensorFlow, whose threads it lacks.
"""

import gc
import mmap
import os
import signal
import traceback
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from multiprocessing import Pipe
from typing import NoReturn

import numpy as np

from pairsight.core.sampling import Batch
from pairsight.errors import UserError
from pairsight.training.signals import STOP_SIGNALS

SLOTS = 2
"""Batches that a loader may be ahead."""
ALIGNMENT = 64
"""TensorFlow copies an array that is not aligned so, and holds the interpreter lock meanwhile."""


def _shared_like(array: np.ndarray) -> np.ndarray:
    """In anonymous memory, which a container's small /dev/shm does not limit."""
    return np.ndarray(array.shape, array.dtype, mmap.mmap(-1, max(1, array.nbytes)))


def _aligned_copy(array: np.ndarray) -> np.ndarray:
    space = np.empty(array.nbytes + ALIGNMENT, np.uint8)
    copy = np.ndarray(array.shape, array.dtype, space, -space.ctypes.data % ALIGNMENT)
    copy[...] = array
    return copy


def check_alike(batch: Batch, example: Batch) -> None:
    for key, array in example.items():
        found = (batch[key].shape, batch[key].dtype) if key in batch else "missing"
        if found != (array.shape, array.dtype):
            raise UserError(
                f"The sampler's `{key}` was {array.shape, array.dtype} in one batch and {found} in "
                "another. Make it give every batch the same keys, shapes and types."
            )


class _Loader:
    """Fills its slots in turn. The trainer answers each message once it has emptied that slot."""

    def __init__(
        self,
        build: Callable[[int], Batch],
        positions: Iterable[int],
        example: Batch,
        siblings: Sequence["_Loader"],
    ) -> None:
        self._slots = [{k: _shared_like(v) for k, v in example.items()} for _ in range(SLOTS)]
        self._taken = 0
        self._line, far_end = Pipe()
        self._pid = os.fork()
        if self._pid:
            far_end.close()
            return
        try:
            gc.freeze()  # Collecting one of the trainer's objects would call TensorFlow.
            # SLURM and Ctrl-C signal every process, and the steps in hand still need their batches.
            for number in STOP_SIGNALS:
                signal.signal(number, signal.SIG_IGN)
            # With these closed, the line ends when the trainer does, however that happens.
            for loader in (*siblings, self):
                loader._line.close()
            self._line = far_end
            self._serve(build, positions)
        finally:
            os._exit(0)

    def _serve(self, build: Callable[[int], Batch], positions: Iterable[int]) -> NoReturn:
        try:
            for turn, position in enumerate(positions):
                batch = build(position)
                if turn >= SLOTS:
                    self._line.recv_bytes()
                for key, array in self._slots[turn % SLOTS].items():
                    array[...] = batch[key]
                self._line.send(None)
        except UserError as error:
            self._line.send(UserError(str(error)))
        except Exception:
            self._line.send(RuntimeError(f"A batch failed to load.\n{traceback.format_exc()}"))
        # Leaving with answers unread would reset the line, and lose what the trainer has not read.
        while True:
            self._line.recv_bytes()

    def take(self) -> Batch:
        try:
            if failure := self._line.recv():
                raise failure
            batch = {k: _aligned_copy(v) for k, v in self._slots[self._taken % SLOTS].items()}
            self._line.send_bytes(b"")
        except (EOFError, OSError):
            raise UserError(
                "A process that loads batches was killed, most likely for lack of memory. Raise "
                "`memory_mb` or lower `loaders`, and run the same command to carry on."
            ) from None
        self._taken += 1
        return batch

    def stop(self) -> None:
        with suppress(ProcessLookupError, ChildProcessError):
            os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)


class Loaders:
    """`build(position)` for each of `positions`, to be taken in order. All are like `example`."""

    def __init__(
        self, build: Callable[[int], Batch], positions: range, example: Batch, count: int
    ) -> None:
        self._positions = positions
        self._loaders: list[_Loader] = []
        for index in range(min(count, len(positions))):
            self._loaders.append(_Loader(build, positions[index::count], example, self._loaders))

    def take(self, position: int) -> Batch:
        return self._loaders[self._positions.index(position) % len(self._loaders)].take()

    def close(self) -> None:
        while self._loaders:
            self._loaders.pop().stop()
