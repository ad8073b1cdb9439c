"""Whom a finished run mistakes each training image for, and batches that bring them together."""

import numpy as np
import pandas as pd

from pairsight.core.model import Model
from pairsight.data.store.dataset import Dataset
from pairsight.tasks.reid.data.identities import Members
from pairsight.tasks.reid.scoring import encode
from pairsight.tasks.reid.settings import ReidRun

RIVALS, LOOKED_AT, SCORES_AT_ONCE = 63, 1000, 2**24


def nearest_rivals(embeddings: np.ndarray, identities: np.ndarray) -> np.ndarray:
    """For each row, the closest row of each of the closest other identities, padded with -1."""
    count = len(embeddings)
    rivals, depth = np.full((count, RIVALS), -1, np.int32), min(LOOKED_AT, count)
    for rows in np.array_split(np.arange(count), -(-count * count // SCORES_AT_ONCE)):
        distances = -embeddings[rows] @ embeddings.T
        distances[identities[rows, None] == identities] = np.inf
        nearest = np.argpartition(distances, depth - 1, axis=1)[:, :depth]
        for row, own, near in zip(rows, distances, nearest, strict=True):
            near = near[np.argsort(own[near], kind="stable")]
            near = near[np.isfinite(own[near])]
            firsts = np.sort(np.unique(identities[near], return_index=True)[1])[:RIVALS]
            rivals[row, : len(firsts)] = near[firsts]
    return rivals


def mine(model: Model[ReidRun], data: Dataset) -> tuple[dict[str, np.ndarray], pd.DataFrame]:
    """`train_rivals`, as positions among the training images, and a table of the closest."""
    members = Members.from_arrays(data.arrays, "train")
    embeddings = np.asarray(encode(model, data.images.load, members.images, "embed")["embedding"])
    rivals = nearest_rivals(embeddings, members.identities)
    names = data.names[members.images]
    table = {"image_a": names, "image_b": names[rivals[:, 0]], "label": 0}
    return {"train_rivals": rivals}, pd.DataFrame(table)


def with_rivals(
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
        kin = members.groups[classes[rival]]
        chosen.append(np.resize(np.append(rival, rng.permutation(kin[kin != rival])), size))
    repeated = np.isin(classes[groups[1:, 0]], classes[found])
    return np.concatenate([chosen, groups[1:][np.argsort(repeated, kind="stable")]])[:count]
