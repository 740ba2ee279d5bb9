"""Gaussian mixtures of colours, as in GrabCut."""

from typing import NamedTuple

import numpy as np

from topotrace.compiled import kernel

_PARTS = 6
_BLOCK = 256  # pixels that are evaluated together
_FLOOR = 0.3  # added to each variance, in squared percent, so that flat colours stay finite


class Moments(NamedTuple):
    """A row for each part of a mixture."""

    sizes: np.ndarray
    means: np.ndarray
    covariances: np.ndarray


class Mixture(NamedTuple):
    means: np.ndarray
    whitening: np.ndarray  # by part, the matrix that makes its spread a unit sphere
    offsets: np.ndarray  # by part, log(weight / volume)

    @classmethod
    def fit(cls, samples: np.ndarray) -> "Mixture":
        """Split the widest cluster again and again, then reassign twice. No chance is involved."""
        samples = np.ascontiguousarray(samples, np.float32)
        part = np.zeros(len(samples), np.int64)
        for count in range(1, _PARTS):
            sizes, means, covariances = _moments(samples, part, count)
            spreads, axes = np.linalg.eigh(covariances)
            widest = np.argmax(spreads[:, -1] * np.sqrt(sizes))
            beyond = (samples - means[widest]) @ axes[widest, :, -1] > 0
            part[(part == widest) & beyond] = count
        for _ in range(2):
            mixture = cls._from_parts(samples, part)
            _, part = _evaluate(samples, mixture)
        return cls._from_parts(samples, part)

    @classmethod
    def _from_parts(cls, samples: np.ndarray, part: np.ndarray) -> "Mixture":
        sizes, means, covariances = _moments(samples, part, _PARTS)
        used = sizes > 0
        roots = np.linalg.cholesky(covariances[used] + _FLOOR * np.eye(samples.shape[1]))
        volumes = np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
        return cls(means[used], np.linalg.inv(roots), np.log(sizes[used] / len(part)) - volumes)

    def log_density(self, values: np.ndarray) -> np.ndarray:
        """Return the log density of (N, channels) values, less a constant common to mixtures."""
        values = np.ascontiguousarray(values, np.float32)
        log_density, _ = _evaluate(values, self)
        return log_density


@kernel
def _moments(samples: np.ndarray, part: np.ndarray, count: int) -> Moments:
    channels = samples.shape[1]
    sizes, means = np.zeros(count), np.zeros((count, channels))
    covariances = np.zeros((count, channels, channels))
    for i in range(len(samples)):
        sizes[part[i]] += 1
        for j in range(channels):
            means[part[i], j] += samples[i, j]
    for m in range(count):
        for j in range(channels):
            means[m, j] /= max(sizes[m], 1)
    for i in range(len(samples)):
        m = part[i]
        for j in range(channels):
            for k in range(channels):
                product = (samples[i, j] - means[m, j]) * (samples[i, k] - means[m, k])
                covariances[m, j, k] += product / sizes[m]
    return Moments(sizes, means, covariances)


@kernel
def _evaluate(values: np.ndarray, mixture: Mixture) -> tuple[np.ndarray, np.ndarray]:
    """Return each value's log density and likeliest part, which stands for the sum of all parts."""
    means, whitening, offsets = mixture
    count, channels = values.shape
    best, part = np.full(count, -np.inf, np.float32), np.zeros(count, np.int64)
    # A block of pixels at a time and a channel to a row, so that the inner loops vectorise.
    block = np.zeros((channels, _BLOCK), np.float32)
    white, score = np.empty(_BLOCK, np.float32), np.empty(_BLOCK, np.float32)
    for first in range(0, count, _BLOCK):
        size = min(_BLOCK, count - first)
        for i in range(size):
            for k in range(channels):
                block[k, i] = values[first + i, k]
        for m in range(len(means)):
            score[:] = offsets[m]
            for j in range(channels):
                white[:] = 0
                for k in range(j + 1):
                    weight, mean = np.float32(whitening[m, j, k]), np.float32(means[m, k])
                    for i in range(_BLOCK):
                        white[i] += weight * (block[k, i] - mean)
                for i in range(_BLOCK):
                    score[i] -= white[i] * white[i] * np.float32(0.5)
            for i in range(size):
                if score[i] > best[first + i]:
                    best[first + i], part[first + i] = score[i], m
    return best, part
