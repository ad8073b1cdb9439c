"""ONNX Runtime as a runner, over the graphs of an export or of a model folder."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from pairsight.backbones.graphs.session import Session
from pairsight.core.runner import Arrays, Runner
from pairsight.errors import UserError

IMAGES = "images"
IMAGES_AT_ONCE = 8
"""More would leave the CPU's caches, and be slower."""


@dataclass(frozen=True)
class Graph:
    content: bytes
    arguments: dict[str, list[str] | None]
    """In order, each with the names of its arrays if it takes several."""
    weights: tuple[str, ...] = ()
    """Those that it reads from the model folder."""

    def open(self, weights: Arrays) -> Session:
        return Session(self.content, {name: weights[name] for name in self.weights})


def _margin(side: int, fraction: float) -> int:
    """The border that a graph's central crop takes off again, to leave `side` pixels."""
    wholes = ((margin, side + 2 * margin) for margin in itertools.count())
    return next(margin for margin, whole in wholes if int((whole - whole * fraction) / 2) == margin)


class OnnxRunner:
    """`rest` starts a runner for the functions that have no graph, such as `explain`."""

    def __init__(
        self,
        graphs: Mapping[str, Graph],
        weights: Arrays,
        traits: frozenset[str],
        central_fraction: float,
        rest: Callable[[], Runner] | None = None,
    ) -> None:
        self.sessions = {name: graph.open(weights) for name, graph in graphs.items()}
        self.traits, self._rest = traits, rest and cache(rest)
        self._arguments = {name: graph.arguments for name, graph in graphs.items()}
        self._margin = partial(_margin, fraction=central_fraction)

    def inputs(self, function: str) -> dict[str, list[str]]:
        return {name: parts for name, parts in self._arguments[function].items() if parts}

    def run(self, function: str, *inputs: np.ndarray | Arrays, size: int = 0) -> Arrays:
        if function not in self.sessions:
            if self._rest is None:
                raise UserError(f"An export has no `{function}`. Give the model that it is of.")
            return self._rest().run(function, *inputs, size=size)
        flat: Arrays = {}
        for argument, given in zip(self._arguments[function], inputs, strict=True):
            if isinstance(given, dict):
                flat |= {f"{argument}_{name}": values for name, values in given.items()}
            else:
                flat[argument] = given
        if IMAGES not in flat:
            return self.sessions[function](flat)
        # They are cropped already, and the graph would crop them again.
        rows, columns = ((self._margin(side),) * 2 for side in flat[IMAGES].shape[1:3])
        flat[IMAGES] = np.pad(flat[IMAGES], [(0, 0), rows, columns, (0, 0)])
        parts = [
            self.sessions[function]({k: v[start : start + IMAGES_AT_ONCE] for k, v in flat.items()})
            for start in range(0, len(flat[IMAGES]), IMAGES_AT_ONCE)
        ]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
