"""Regularised linear discriminant analysis, for one stage's channels and for all stages together.

Either level whitens by the covariance within identities, shrunk towards its mean eigenvalue, and
keeps the directions of most variance after that. The first level pools the statistics of all
stripes, so it sees several times as many examples as there are images.
"""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
from scipy.sparse import csr_array

STAGE_SHRINKAGE = 0.1
TINY = 1e-12


def unit(vectors: np.ndarray) -> np.ndarray:
    squares = np.square(vectors).sum(axis=-1, keepdims=True)
    return np.asarray(vectors / np.sqrt(np.maximum(squares, TINY)))


def beside(fitted: np.ndarray, trained: np.ndarray, keeps: float) -> np.ndarray:
    """Unit vectors whose cosine is the mean of those of both, with weight `keeps` on the second."""
    return np.hstack([(1 - keeps) ** 0.5 * unit(fitted), keeps**0.5 * unit(trained)])


@dataclass(frozen=True)
class Projection:
    mean: np.ndarray
    kernel: np.ndarray

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        flat = (rows - self.mean).reshape(-1, len(self.kernel)) @ self.kernel
        return np.asarray(flat.reshape(*rows.shape[:-1], -1))


def _sums(rows: np.ndarray, identities: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The identities, and the count and the sum of the rows of each."""
    names, classes, counts = np.unique(identities, return_inverse=True, return_counts=True)
    members = csr_array((np.ones(len(rows), rows.dtype), (classes, np.arange(len(rows)))))
    return names, counts, members @ rows.reshape(len(rows), -1)


def _scatters(centred: np.ndarray, identities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The covariances of the last axis: over all rows, and within identities."""
    _, counts, sums = _sums(centred, identities)
    means = (sums / np.sqrt(counts, dtype=sums.dtype)[:, None]).reshape(-1, centred.shape[-1])
    rows = centred.reshape(-1, centred.shape[-1])
    total = rows.T @ rows / len(rows)
    return total, total - means.T @ means / len(rows)


def _directions(
    total: np.ndarray, within: np.ndarray, shrinkage: float, width: int, length: int
) -> np.ndarray:
    """Best first. The covariances may be those of a subspace of vectors with this `length`."""
    # Rounding leaves an error in `within` that is small only beside `total`.
    floor = max(float(np.trace(within)), 1e-2 * float(np.trace(total)), TINY) / length
    shrunk = (1 - shrinkage) * within
    shrunk[np.diag_indices_from(shrunk)] += shrinkage * floor
    wanted = max(0, len(total) - width), len(total) - 1
    vectors = scipy.linalg.eigh(total, shrunk, subset_by_index=wanted, check_finite=False)[1]
    return np.ascontiguousarray(vectors[:, ::-1], np.float32)


def stage_projection(parts: np.ndarray, identities: np.ndarray, channels: int) -> Projection:
    """For (images, parts, channels): a mean for each part, and one kernel for all."""
    mean = parts.mean(axis=0)
    scatters = _scatters(parts - mean, identities)
    return Projection(mean, _directions(*scatters, STAGE_SHRINKAGE, channels, parts.shape[-1]))


class Rows:
    """A fit to rows in memory. With fewer rows than columns, it works within their span."""

    def __init__(self, rows: np.ndarray, identities: np.ndarray, others: np.ndarray) -> None:
        """`others` are the rows to embed."""
        mean, self.length, self.rank = rows.mean(axis=0), rows.shape[1], len(rows) - 1
        rows, self.others = rows - mean, others - mean
        if len(rows) < self.length:
            gram = rows @ rows.T
            gram[np.diag_indices_from(gram)] += 1e-5 * np.trace(gram) / len(gram) + TINY
            lower = scipy.linalg.cholesky(gram.astype(float), lower=True).astype(np.float32)
            self.others = scipy.linalg.solve_triangular(lower, rows @ self.others.T, lower=True).T
            rows = lower
        self.scatters = _scatters(rows, identities)

    def embed(self, shrinkage: float, width: int) -> np.ndarray:
        """A narrower embedding is the start of a wider one."""
        kernel = _directions(*self.scatters, shrinkage, min(width, self.rank), self.length)
        return np.asarray(self.others @ kernel)


class Moments:
    """The same fit to a stream. It holds a row only for an identity that is not yet complete."""

    def __init__(self, length: int, identities: np.ndarray) -> None:
        """`identities` has one entry for each row to come."""
        self.sizes, self.seen = np.bincount(identities), np.zeros(identities.max() + 1, int)
        self.sum, self.open = np.zeros(length), dict[int, np.ndarray]()
        self.squares, self.between = np.zeros((2, length, length))

    def add(self, rows: np.ndarray, identities: np.ndarray) -> None:
        if not len(rows):
            return
        self.sum += rows.sum(axis=0)
        self.squares += rows.T @ rows
        complete = []
        for identity, count, total in zip(*_sums(rows, identities), strict=True):
            self.open[identity] = self.open.get(identity, 0) + total
            self.seen[identity] += count
            if self.seen[identity] == self.sizes[identity]:
                complete.append(self.open.pop(identity) / float(self.sizes[identity]) ** 0.5)
        if complete:
            means = np.stack(complete)
            self.between += means.T @ means

    def projection(self, shrinkage: float, width: int) -> Projection:
        count = self.seen.sum()
        mean = self.sum / count
        total = (self.squares / count - np.outer(mean, mean)).astype(np.float32)
        within = ((self.squares - self.between) / count).astype(np.float32)
        kernel = _directions(total, within, shrinkage, width, len(mean))
        return Projection(mean.astype(np.float32), kernel)
