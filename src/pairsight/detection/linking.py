"""Which boxes of a burst or a clip show one individual, by their places and their colours.

The surest links are made first. They give short tracks, whose speeds and mean colours then settle
the harder ones.
"""

import heapq
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

STRIPES, LEVELS, SIZE = 4, (5, 5, 5), (24, 48)
MOST_COST, BY_SIZE, BY_LOOKS, BY_PAUSE, BY_YOUTH = 4.6, 3.0, 6.5, 0.5, 0.3
"""Of a link, and the weights of its parts beside a box's distance from where it was foreseen."""
NEARLY = 1.0
"""Links whose costs differ by less are as good as each other."""
SLACK, DRIFT, SPEED = 0.1, 0.2, 0.7
"""In a box's own size: how far it strays at once, and each second with a known speed or without."""
MOST_PAUSE, MOST_MISSED, RECENT = 15, 12, 4
"""In seconds, and in pictures."""
USUAL, ALONE = 0.25, 0.4
"""Unlikeness: of a hidden box, and the greatest of two tracks that have their pictures alone."""


def looks(pixels: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """(boxes, stripes, bins): how much of each colour is in view. The middle counts most.

    Of two boxes that overlap, the one whose feet are lower hides the other.
    """
    found, (width, height) = [], SIZE
    centres = np.linspace(10, 210, LEVELS[0]), *(128 + np.linspace(-16, 16, n) for n in LEVELS[1:])
    for left, top, right, bottom in boxes:
        small = cv2.resize(pixels[top:bottom, left:right], SIZE, interpolation=cv2.INTER_AREA)
        lab, weights = (
            cv2.cvtColor(small, cv2.COLOR_RGB2LAB),
            np.tile(np.hanning(width), (height, 1)),
        )
        scale = np.tile([width / (right - left), height / (bottom - top)], 2)
        for a, b, c, d in (
            ((boxes[boxes[:, 3] > bottom] - [left, top] * 2) * scale).clip(0).astype(int)
        ):
            weights[b:d, a:c] *= 0.02
        light, red, yellow = (
            np.exp(-2 * ((lab[..., n, None].clip(own[0], own[-1]) - own) / (own[1] - own[0])) ** 2)
            for n, own in enumerate(centres)
        )
        parts = (
            x.reshape(STRIPES, -1, x.shape[-1]) for x in (light * weights[..., None], red, yellow)
        )
        shares = np.einsum("spi,spj,spk->sijk", *parts).reshape(STRIPES, -1)
        seen = weights.reshape(STRIPES, -1).mean(axis=1) / np.hanning(width).mean()
        found.append(shares * (seen / shares.sum(axis=1))[:, None])
    return np.array(found, np.float16)


@dataclass(frozen=True)
class Boxes:
    """Those of one burst, in the order in which they were taken."""

    pictures: np.ndarray
    seconds: np.ndarray
    corners: np.ndarray
    looks: np.ndarray

    def in_view(self) -> np.ndarray:
        return np.asarray(self.looks.sum(axis=2, dtype=float).mean(axis=1))

    @cached_property
    def centres(self) -> np.ndarray:
        return np.asarray(self.corners.reshape(-1, 2, 2).mean(axis=1))

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.asarray((self.corners[:, 2:] - self.corners[:, :2]).max(axis=1))


class _Track:
    def __init__(self, boxes: Boxes, rows: list[int], colours: np.ndarray, alone: bool) -> None:
        self.rows, self.colours, self.alone, self.joined = rows, colours, alone, False
        self.first, self.last = boxes.pictures[[rows[0], rows[-1]]].tolist()
        self.speeds = []
        for own in rows[:RECENT], rows[-RECENT:]:
            span = boxes.seconds[own[-1]] - boxes.seconds[own[0]]
            if span > 0:
                self.speeds.append((boxes.centres[own[-1]] - boxes.centres[own[0]]) / span)


def _unlikeness(a: np.ndarray, b: np.ndarray) -> tuple[float, float]:
    """Hellinger's distance over the stripes that both show, and how far it can be trusted."""
    seen = a.sum(axis=1, dtype=np.float32) + 1e-6, b.sum(axis=1, dtype=np.float32) + 1e-6
    shared = np.sqrt(a.astype(np.float32) * b).sum(axis=1) / np.sqrt(seen[0] * seen[1])
    weights = np.minimum(*seen).clip(max=1)
    return float(np.sqrt(max(0, 1 - weights @ shared / weights.sum()))), float(weights.mean())


def _cost(boxes: Boxes, a: _Track, b: _Track) -> float:
    """Of `b` following `a`."""
    end, start = a.rows[-1], b.rows[0]
    if (pause := boxes.seconds[start] - boxes.seconds[end]) > MOST_PAUSE:
        return np.inf
    speeds, move = a.speeds[-1:] + b.speeds[:1], boxes.centres[start] - boxes.centres[end]
    reach = SLACK + pause * (DRIFT if speeds else SPEED)
    error = move - (np.mean(speeds, axis=0) * pause if speeds else 0)
    strayed = np.hypot(error[0], 2 * error[1]) / max(boxes.sizes[end], boxes.sizes[start]) / reach
    cost = strayed + BY_PAUSE * np.log(reach / SLACK) + BY_YOUTH * (2 - len(speeds))
    cost += BY_SIZE * abs(np.log(boxes.sizes[end] / boxes.sizes[start])) / (1 + pause)
    if cost > MOST_COST and not (a.alone and b.alone):
        return np.inf
    unlike, trust = _unlikeness(a.colours, b.colours)
    cost += BY_LOOKS * (trust * unlike + (1 - trust) * USUAL)
    return float(min(cost, MOST_COST * unlike / ALONE) if a.alone and b.alone else cost)


def _lies_between(boxes: Boxes, a: _Track, track: _Track, b: _Track, most: float) -> bool:
    costs = (_cost(boxes, *pair) for pair in ((a, track), (track, b)))
    return track.last < b.first and max(costs) < min(most, MOST_COST)


def link(boxes: Boxes) -> np.ndarray:
    """A number for each box, which those of one sighting share. No two of one picture do."""
    starting, ending = (defaultdict[int, list[_Track]](list) for _ in range(2))
    tracks, waiting = list[_Track](), list[tuple[float, int, int]]()
    crowds, numbers = np.bincount(boxes.pictures)[boxes.pictures], dict[_Track, int]()

    def enter(track: _Track) -> None:
        numbers[track] = len(tracks)
        tracks.append(track)
        steps = range(1, 2 + min(MOST_MISSED, 2 * len(track.rows)))
        pairs = [(other, track) for step in steps for other in ending[track.first - step]]
        pairs += [(track, other) for step in steps for other in starting[track.last + step]]
        for a, b in pairs:
            if (cost := _cost(boxes, a, b)) < MOST_COST:
                heapq.heappush(waiting, (cost, numbers[a], numbers[b]))
        starting[track.first].append(track)
        ending[track.last].append(track)

    for row, crowd in enumerate(crowds):
        enter(_Track(boxes, [row], boxes.looks[row], crowd == 1))
    while waiting:
        cost, *pair = heapq.heappop(waiting)
        a, b = (tracks[number] for number in pair)
        if not (a.joined or b.joined):
            # A track that the link would pass over could never join it afterwards.
            passed = (own for first in range(a.last + 1, b.first) for own in starting[first])
            fitting = (own for own in passed if _lies_between(boxes, a, own, b, cost + NEARLY))
            b = next(fitting, b)
            whole = _Track(
                boxes,
                a.rows + b.rows,
                a.colours.astype(np.float32) + b.colours,
                a.alone and b.alone,
            )
            for own in a, b:
                starting[own.first].remove(own)
                ending[own.last].remove(own)
                own.joined, own.rows, own.colours = True, [], np.empty(0)
            enter(whole)
    found = np.empty(len(crowds), int)
    for track in tracks:
        found[track.rows] = numbers[track]
    return found
