"""All that a pair model is asked for, from the two functions that it exports."""

from collections.abc import Mapping

import numpy as np

from pairsight.core.runner import Arrays, Runner
from pairsight.files import Json
from pairsight.tasks.reid.encoding import HAS_EMBEDDING, RESCORES, SHOWS_UNTRAINED, WEIGHTED


class ExportedPairRunner:
    """With `alone`, there is no model folder behind the runner from which to ask for more."""

    def __init__(self, runner: Runner, calibration: Json, alone: bool) -> None:
        self.runner, self.inputs, self.alone = runner, runner.inputs, alone
        self.weight = calibration.get("matcher_weight")
        # An export may name no traits, but `compare`'s inputs tell them.
        read = runner.inputs("compare")["b"]
        told = {HAS_EMBEDDING: "embedding" in read, RESCORES: read != ["embedding"]}
        told[WEIGHTED] = self.weight is not None
        self.traits = runner.traits or frozenset(filter(told.get, told))
        self.traits -= {SHOWS_UNTRAINED} if alone else set()

    def run(self, function: str, *inputs: np.ndarray | Arrays, size: int = 0) -> Arrays:
        if function == "embed":
            return {"embedding": self.runner.run("encode", *inputs)["embedding"]}
        if function == "explain" and (self.alone or RESCORES not in self.traits):
            function = "compare"
        if function == "score_parts" and self.alone:
            a, b = (side["embedding"] for side in inputs if isinstance(side, Mapping))
            cosine, score = np.sum(a * b, axis=1), self.runner.run("compare", *inputs)["score"]
            return {"cosine": cosine, "match": (score - cosine) / (self.weight or 1)}
        return self.runner.run(function, *inputs, size=size)
