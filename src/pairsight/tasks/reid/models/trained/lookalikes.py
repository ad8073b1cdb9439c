"""Whom a finished run mistakes each training image for, and batches that bring them together."""

import numpy as np
import pandas as pd

from pairsight.data.neighbours import first_of_each, nearest
from pairsight.data.store.dataset import Dataset
from pairsight.tasks.reid.data.identities import Members

RIVALS, LOOKED_AT = 63, 1000


def nearest_lookalikes(embeddings: np.ndarray, identities: np.ndarray) -> np.ndarray:
    """For each row, the closest row of each of the closest other identities, padded with -1."""
    rivals = np.full((len(embeddings), RIVALS), -1, np.int32)
    found = nearest(embeddings, embeddings, LOOKED_AT, (identities, identities))
    for row, (near, cosines) in enumerate(zip(*found, strict=True)):
        closest = near[first_of_each(near, cosines, identities)[:RIVALS]]
        rivals[row, : len(closest)] = closest
    return rivals


def mine(embeddings: np.ndarray, data: Dataset) -> tuple[dict[str, np.ndarray], pd.DataFrame]:
    """`train_rivals`, as positions among the training images, and a table of the closest."""
    members = Members.from_arrays(data.arrays, "train")
    rivals = nearest_lookalikes(embeddings, members.identities)
    names = data.names[members.images]
    table = {"image_a": names, "image_b": names[rivals[:, 0]], "label": 0}
    return {"train_rivals": rivals}, pd.DataFrame(table)


def with_lookalikes(
    groups: np.ndarray,
    rivals: np.ndarray,
    members: Members,
    classes: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """A batch's first group, and a group around each rival of its first image.

    `groups` are rows of positions. Where rivals run out, the batch's own groups follow.
    """
    count, size = groups.shape
    found = rivals[groups[0, 0]]
    found = found[(found >= 0) & ~np.isin(classes[found], classes[groups[0]])][: count - 1]
    chosen = [groups[0]]
    for rival in found:
        own = members.groups[classes[rival]]
        chosen.append(np.resize(np.append(rival, rng.permutation(own[own != rival])), size))
    repeated = np.isin(classes[groups[1:, 0]], classes[found])
    return np.concatenate([chosen, groups[1:][np.argsort(repeated, kind="stable")]])[:count]
