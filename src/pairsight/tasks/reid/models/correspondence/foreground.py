"""Subject or background, learnt with no labels: subjects lie in the middle more often than not."""

import numpy as np

MIDDLE, CORNER = 0.45, 1.05
"""Distances from the centre, where 1 is the middle of an edge."""
ROUNDS, SURE, RIDGE = 3, 0.3, 2e-4


def solve(maps: np.ndarray) -> np.ndarray:
    """The (channels, 1) kernel that gives about 1 on the subject and -1 elsewhere.

    It first tells middle cells from corner cells, and then learns from its own verdicts.
    """
    across = [(np.arange(side) + 0.5) / side * 2 - 1 for side in maps.shape[1:3]]
    radius, rows = np.hypot(*np.meshgrid(*across, indexing="ij")), maps.reshape(-1, maps.shape[-1])
    labels = np.tile(((radius < MIDDLE) * 1 - (radius > CORNER)).ravel(), len(maps))
    kernel = np.zeros(rows.shape[1])
    for _ in range(ROUNDS):
        if not ((labels > 0).any() and (labels < 0).any()):
            break
        kinds = rows[labels > 0], rows[labels < 0]
        moments = sum(own.T @ own / len(own) for own in kinds) + RIDGE * np.eye(len(kernel))
        kernel = np.linalg.solve(moments, kinds[0].mean(axis=0) - kinds[1].mean(axis=0))
        verdicts = rows @ kernel.astype(np.float32)
        labels = np.sign(verdicts) * (np.abs(verdicts) > SURE)
    return kernel[:, None].astype(np.float32)
