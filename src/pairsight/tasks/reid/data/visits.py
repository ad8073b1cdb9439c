"""Which of an individual's photos were taken together, if no list says so."""

from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
from scipy.cluster import hierarchy

from pairsight.data.lists import Lists
from pairsight.tasks.reid.data.identities import UNKNOWN, Members, components, grouped

ONE_CAMERA, TWO_CAMERAS = 4 * 3600, 600
"""The longest pause within a visit, in seconds."""
BORDER = 2
_STEPS, _GREY, _MOST = np.array([[40, 10, 10], [0, 128, 128], [255, 30, 30]], np.float32)
_BINS = np.array([range(10, 256, 40), *[range(-30, 31, 10)] * 2], np.float32) / _STEPS[:, None]
"""Of lightness, and of green to red and blue to yellow."""
ALIKE = 0.92
"""One scene's borders are more alike than those of this share of pairs of two individuals."""
JUDGED, MOST_LINKED = 1500, 4000
LEAST_RETURNING, LEAST_SHARE = 4, 0.25


def by_clock(pictures: np.ndarray, identities: np.ndarray) -> np.ndarray:
    """The time at which each `PICTURE`'s visit began, or NaN."""
    times, cameras, edges = pictures["time"], pictures["camera"], []
    for same, pause in (([cameras, identities], ONE_CAMERA), ([identities], TWO_CAMERAS)):
        order = np.lexsort([times, *same])
        close = np.diff(times[order]) <= pause
        close &= np.all([np.diff(values[order]) == 0 for values in same], axis=0)
        edges.append([order[:-1][close], order[1:][close]])
    visits = components(len(times), np.hstack(edges).T)
    return np.asarray(pd.Series(times).groupby(visits).transform("min"))


def dated_by_clock(scanned: Lists) -> Lists:
    """Identity lists without encounters get those of their photos, if most have a time."""
    if not len(scanned.pictures):
        return scanned
    frames = {
        split: frame
        for split, frame in scanned.frames.items()
        if "identity" in frame and "encounter" not in frame
        if np.isfinite(scanned.pictures["time"][frame["image"]]).mean() >= 0.5
    }
    if not frames:
        return scanned
    rows = pd.concat(frames)
    starts = by_clock(scanned.pictures[rows["image"]], pd.factorize(rows["identity"])[0])
    names = pd.Series(pd.to_datetime(starts, unit="s").strftime("%Y-%m-%d %H:%M:%S"), rows.index)
    dated = {s: f.assign(encounter=names[s].fillna("").to_numpy()) for s, f in frames.items()}
    note = "The times and cameras that the photos record give the encounters."
    return replace(scanned, frames=scanned.frames | dated, notes=[*scanned.notes, note])


def _borders(thumbnails: np.ndarray) -> np.ndarray:
    """Unit vectors: the roots of the shares of each colour, along the edges."""
    side, found = thumbnails.shape[1], []
    edge = np.pad(np.zeros((side - 2 * BORDER,) * 2, bool), BORDER, constant_values=True)
    for part in np.array_split(thumbnails, len(thumbnails) // 256 + 1):
        lab = cv2.cvtColor(np.ascontiguousarray(part[:, edge]), cv2.COLOR_RGB2LAB)
        colours = (lab - _GREY).clip(-30, _MOST) / _STEPS
        # A pixel's share of a bin falls with its distance, on each axis apart.
        light, red, yellow = (
            np.exp(-np.square(colours[..., axis, None] - _BINS[axis])) for axis in range(3)
        )
        light, red, yellow = (x / x.sum(axis=-1, keepdims=True) for x in (light, red, yellow))
        tints = (red[..., None] * yellow[..., None, :]).reshape(*red.shape[:2], -1)
        found.append((light.transpose(0, 2, 1) @ tints).reshape(len(part), -1) / edge.sum())
    return np.sqrt(np.concatenate(found))


def by_scene(thumbnails: np.ndarray, identities: np.ndarray) -> np.ndarray:
    """A number for each photo, which those of one individual share if their borders look alike.

    It joins some visits that were apart, so a score across scenes is a lower end.
    """
    scenes, borders = np.arange(len(identities)), _borders(thumbnails)
    some = np.random.default_rng(0).permutation(len(scenes))[:JUDGED]
    apart = (borders[some] @ borders[some].T)[identities[some, None] != identities[some]]
    limit = max(1 - float(np.quantile(apart, ALIKE)) if len(apart) else 0, 1e-4)
    for group in grouped(identities):
        if len(group := group[:MOST_LINKED]) > 1:
            tree = hierarchy.linkage(borders[group], "average", "cosine")
            numbers = hierarchy.fcluster(tree.clip(0), limit, "distance")
            _, firsts, places = np.unique(numbers, return_index=True, return_inverse=True)
            scenes[group] = group[firsts[places]]
    return scenes


def often_return(members: Members, visits: np.ndarray) -> bool:
    """Whether enough individuals have two `visits` to judge by. Those are by image id."""
    rows = np.column_stack([members.identities, visits[members.images]])
    counts = np.bincount(np.unique(rows[rows[:, 1] != UNKNOWN], axis=0)[:, 0])
    repeated = sum(len(group) > 1 for group in members.groups)
    return bool((counts > 1).sum() >= max(LEAST_RETURNING, LEAST_SHARE * repeated))
