"""Whether a mirror image may stand for an individual. A left flank is not a right one."""

import cv2
import numpy as np

from pairsight.backbones.resampling import part_weights
from pairsight.data.store.dataset import Dataset
from pairsight.evaluation import bootstrap
from pairsight.files import Json
from pairsight.tasks.reid.data.facts import across_visits, together
from pairsight.tasks.reid.data.identities import Members
from pairsight.tasks.reid.models.fitted.solve import unit
from pairsight.tasks.reid.presets import PRESETS
from pairsight.tasks.reid.settings import ReidRun
from pairsight.tasks.reid.validation import some_of

IMAGES, SIDE, CELLS, ANGLES = 800, 48, 6, 8
_CELL_MEANS = part_weights([(CELLS, CELLS)], SIDE, SIDE).astype(float)
HARMLESS = 0.03
"""The share of the wrong photos that a right one may fall behind, once it is mirrored."""


def _edges(image: np.ndarray) -> np.ndarray:
    """For each cell of a grid, the strength of its edges at each angle. Nothing here is learnt."""
    grey = cv2.resize(image, (SIDE, SIDE), interpolation=cv2.INTER_AREA) @ np.full(3, 1 / 3)
    slopes = np.reshape(np.gradient(grey), (2, -1)).T
    lengths, angles = np.hypot(*slopes.T)[:, None], np.pi * np.arange(ANGLES) / ANGLES
    agreement = slopes / lengths.clip(1e-9) @ [np.sin(angles), np.cos(angles)]
    for _ in range(4):  # To the 16th power.
        agreement *= agreement
    return unit(np.sqrt(_CELL_MEANS @ (lengths * agreement))).reshape(CELLS, CELLS, ANGLES)


def harm(data: Dataset) -> float:
    """How far true matches fall behind if mirrored, with a standard error added."""
    members = Members.from_arrays(data.arrays, "train")
    members = members.where(np.bincount(members.identities)[members.identities] > 1)
    members = across_visits(members.where(some_of(members, IMAGES)), data.facts)
    edges = np.array([_edges(data.images.load(image)) for image in members.images])
    both = edges, edges[:, :, ::-1][..., -np.arange(ANGLES)]
    # Without their mean, the way that all subjects face says nothing.
    plain, mirrored = (unit((side - side.mean(axis=0)).reshape(len(side), -1)) for side in both)
    same = members.identities[:, None] == members.identities
    matches = same & ~together(members)
    matches = matches if matches.any() else same & ~np.eye(len(same), dtype=bool)
    asked = np.flatnonzero(matches.any(axis=1) & ~same.all(axis=1))

    def ahead(scores: np.ndarray) -> np.ndarray:
        return np.array([np.mean(scores[n, matches[n], None] > scores[n, ~same[n]]) for n in asked])

    losses = ahead(plain @ plain.T) - ahead(plain @ mirrored.T)
    return float(losses.mean() + bootstrap.mean_draws(losses, members.identities[asked]).std())


def adapt(run: ReidRun, data: Dataset) -> tuple[Json, str]:
    """The keys that turn mirror images off, if the user has left that open and they would harm."""
    if run.augment.flip is not None or getattr(run, "adapts", None) == []:
        return {}, ""
    if data.meta.get("flanks"):
        reason = "since the lists tell left from right"
    elif harm(data) > HARMLESS:
        reason = "since these individuals match their mirror images less well than themselves"
    else:
        return {}, ""
    averages = PRESETS[run.model].get("fit", {}).get("mirror")
    return {"augment": {"flip": False}} | ({"fit": {"mirror": False}} if averages else {}), reason
