"""Timing on a noisy machine, and the rows that a benchmark reports."""

import multiprocessing
import resource
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

Result = TypeVar("Result")


@dataclass(frozen=True)
class Figure:
    work: str
    ours: float
    unit: str
    reference: float | None = None
    """The same measure of what `against` names."""
    against: str = "baseline"

    def ratio(self) -> float | None:
        return self.ours / self.reference if self.reference else None


def rates(contestants: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """Each contestant's median work per second. A call does some work and returns how much.

    They take turns, so that a change in the machine's load falls on all alike. The first round,
    which traces graphs and fills caches, does not count.
    """
    seen: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(rounds + 1):
        for name, work in contestants.items():
            start = time.perf_counter()
            seen[name].append(work() / (time.perf_counter() - start))
    return {name: statistics.median(values[1:]) for name, values in seen.items()}


def peak_megabytes() -> float:
    """Of this process."""
    if sys.platform == "linux":
        # `ru_maxrss` would start at the size of the process that started this one.
        with open("/proc/self/status", encoding="ascii") as status:
            return next(int(line.split()[1]) for line in status if "VmHWM" in line) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def in_new_process(function: Callable[..., Result], *arguments: Any) -> Result:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
