"""Which of a detector's classes are animals, and which are people."""

from collections.abc import Mapping, Sequence

import numpy as np

from pairsight.data.lists.tools.rows import ANIMAL, PERSON, kind_of

Classes = Mapping[str, Sequence[int]]

COCO_91: Classes = {PERSON: [1], ANIMAL: range(16, 26)}
COCO_80: Classes = {PERSON: [0], ANIMAL: range(14, 24)}
MEGADETECTOR: Classes = {ANIMAL: [0], PERSON: [1]}
ANY: Classes = {ANIMAL: [0], PERSON: [0]}


def classes_of(count: int, names: Sequence[str]) -> Classes | None:
    """By their names, or else by how many there are."""
    if names and not {"zebra", "toaster"} <= {*names}:
        kinds = [*map(kind_of, names)]
        found = {
            kind: [n for n, own in enumerate(kinds) if own == kind] for kind in (ANIMAL, PERSON)
        }
        return found if len(names) > 1 or kinds == [PERSON] else ANY
    return {1: ANY, 3: MEGADETECTOR, 80: COCO_80, 91: COCO_91, 92: COCO_91}.get(len(names) or count)


def summed(chances: np.ndarray, classes: Classes, kind: str) -> np.ndarray:
    return np.asarray(chances[:, list(classes[kind])].sum(axis=1).clip(0, 1))
