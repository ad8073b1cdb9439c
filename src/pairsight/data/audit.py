"""Leaks and duplicates that would flatter any task's test figures."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

FITTED_SPLITS = ("train", "val")


def leaking_splits(names: Sequence[str]) -> list[tuple[str, str]]:
    """The pairs of splits that should share nothing. Test, query and gallery may overlap."""
    return [pair for pair in combinations(names, 2) if set(pair) & set(FITTED_SPLITS)]


def audit_images(
    splits: Mapping[str, np.ndarray], contents: np.ndarray, names: Sequence[str]
) -> list[str]:
    """Warnings about shared and duplicate images. `contents` is equal where the pixels are."""
    warnings = []
    for first, second in leaking_splits(list(splits)):
        others = np.unique(splits[second])
        shared = others[np.isin(contents[others], contents[splits[first]])]
        if len(shared):
            warnings.append(
                f"{len(shared)} of the {len(others)} images of {second} are also in {first}, by "
                f"name or as copies (such as {names[shared[0]]}). Held-out figures will be too "
                "good: remove them from one split."
            )
    _, firsts, groups = np.unique(contents, return_index=True, return_inverse=True)
    copies = np.flatnonzero(firsts[groups] != np.arange(len(contents)))
    if len(copies):
        warnings.append(
            f"{len(copies)} images have the same pixels as another file "
            f"(such as {names[copies[0]]} and {names[firsts[groups[copies[0]]]]})."
        )
    return warnings
