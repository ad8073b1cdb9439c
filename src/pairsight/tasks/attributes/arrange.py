"""Adds each split's attributes to its arrays, in compressed sparse rows."""

from itertools import chain
from typing import Any

import numpy as np

from pairsight.data.lists import Lists
from pairsight.data.store.dataset import Arranged
from pairsight.errors import UserError, some
from pairsight.tasks.attributes.settings import AttributesDataset
from pairsight.tasks.labelled.arrange import arrange_classes, describe_classes, split_frames
from pairsight.tasks.labelled.audit import look_alikes
from pairsight.tasks.labelled.names import in_order

RARE = 5


def describe(scanned: Lists) -> dict[str, Any]:
    rows = scanned.first_list()
    return describe_classes(scanned) | {
        "identifiers": len(set(rows["identifier"]) - {""}),
        "attributes": len(set(chain.from_iterable(rows["attributes"]))),
        "positives": sum(map(len, rows["attributes"])),
    }


def _audit(names: list[str], counts: dict[str, np.ndarray]) -> list[str]:
    warnings = look_alikes(names, "attributes")
    if rare := [names[index] for index in np.flatnonzero(counts["train"] < RARE)]:
        warnings.append(
            f"{len(rare):,} of {len(names):,} attributes have fewer than {RARE} training images "
            f"({some(rare)}), which is too few to learn from."
        )
    if untested := [names[index] for index in np.flatnonzero(counts["test"] == 0)]:
        warnings.append(
            f"{len(untested):,} of {len(names):,} attributes have no test image "
            f"({some(untested)}), so mAP leaves them out."
        )
    return warnings


def arrange(scanned: Lists, dataset: AttributesDataset) -> Arranged:
    """Row i of a split has `<split>_attributes[starts[i] : starts[i + 1]]`."""
    frames, notes = split_frames(scanned, dataset)
    arranged = arrange_classes(frames, scanned, notes)
    used = {tag for frame in frames.values() for tags in frame["attributes"] for tag in tags}
    names = list(dict.fromkeys([*scanned.meta["attributes"], *in_order(used)]))
    numbers, counts = {name: number for number, name in enumerate(names)}, {}
    for split, frame in frames.items():
        rows = frame["attributes"]
        attributes = np.fromiter(map(numbers.get, chain.from_iterable(rows)), np.int32)
        counts[split] = np.bincount(attributes, minlength=len(names))
        if not (counts[split] * counts["train"]).any():
            raise UserError(
                f"{frame['file'].iloc[0]}: none of the {len(frame)} {split} rows has an attribute"
                f"{'' if split == 'train' else ' that train has'}. Name attributes alike in every "
                "list, or add rows. For classes alone, use `task: classify`."
            )
        arranged.arrays[f"{split}_attributes"] = attributes
        arranged.arrays[f"{split}_starts"] = np.cumsum([0, *map(len, rows)])
        arranged.counts[split] |= {
            "attributes": int(np.count_nonzero(counts[split])),
            "positives": len(attributes),
        }
    arranged.meta["attributes"] = names
    arranged.warnings += _audit(names, counts)
    return arranged
