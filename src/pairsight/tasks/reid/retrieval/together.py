"""One ranking for all the frames of a sighting."""

import numpy as np


def _joined(
    places: np.ndarray, scores: np.ndarray, identities: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    frames, columns = np.nonzero(np.isfinite(scores))
    own, values = places[frames, columns], scores[frames, columns]
    _, numbers = np.unique(identities[own], return_inverse=True)
    floors = np.where(np.isfinite(scores), scores, np.inf).min(axis=1)
    table = np.repeat(floors[:, None], numbers.max() + 1, axis=1)
    np.maximum.at(table, (frames, numbers), values)
    means, by_score = table.mean(axis=0), np.argsort(-values, kind="stable")
    best = by_score[np.unique(numbers[by_score], return_index=True)[1]]
    order = np.argsort(-means, kind="stable")[: places.shape[1]]
    return own[best[order]], means[order], int(frames[best[order[0]]])


def together(
    places: np.ndarray, scores: np.ndarray, identities: np.ndarray, sizes: np.ndarray | None
) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray]:
    """From `best_matches` of frames, those of sightings that have so many each.

    An individual scores the mean of its best with each frame. A stranger's mean is no higher than
    its frames' best, so thresholds that were set on single photos still hold. Also gives the frame
    that is closest to each sighting's first match.
    """
    sizes = np.ones(len(places), int) if sizes is None else sizes
    starts = np.cumsum(sizes) - sizes
    found, speakers = (places[starts], scores[starts]), starts.copy()
    for row in np.flatnonzero((sizes > 1) & np.isfinite(found[1][:, 0])):
        frames = slice(starts[row], starts[row] + sizes[row])
        own, means, frame = _joined(places[frames], scores[frames], identities)
        found[0][row], found[1][row] = own[0], -np.inf
        found[0][row, : len(own)], found[1][row, : len(own)] = own, means
        speakers[row] += frame
    return found, speakers
