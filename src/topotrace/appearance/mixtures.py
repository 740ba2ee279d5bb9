"""Gaussian mixtures of colours, as in GrabCut."""

from dataclasses import dataclass

import numpy as np

from topotrace.compiled import kernel

_PARTS, _BLOCK = 6, 256
_FLOOR = 0.3  # added to each variance, in squared percent, so that flat colours stay finite


@dataclass(frozen=True)
class Mixture:
    means: np.ndarray
    whitening: np.ndarray  # by part, the matrix that makes its spread a unit sphere
    offsets: np.ndarray  # by part, log(weight / volume)

    @classmethod
    def fit(cls, samples: np.ndarray) -> "Mixture":
        """Split the widest cluster again and again, then reassign twice. No chance is involved."""
        samples = np.ascontiguousarray(samples, np.float32)
        part = np.zeros(len(samples), np.int64)
        for count in range(1, _PARTS):
            sizes, means, scatters = _moments(samples, part, count)
            spreads, axes = np.linalg.eigh(scatters)
            widest = np.argmax(spreads[:, -1] * np.sqrt(sizes))
            beyond = (samples - means[widest]) @ axes[widest, :, -1] > 0
            part[(part == widest) & beyond] = count
        for _ in range(2):
            mixture = cls._of(samples, part)
            part = _evaluate(samples, mixture.means, mixture.whitening, mixture.offsets)[1]
        return cls._of(samples, part)

    @classmethod
    def _of(cls, samples: np.ndarray, part: np.ndarray) -> "Mixture":
        sizes, means, scatters = _moments(samples, part, _PARTS)
        used = sizes > 0
        roots = np.linalg.cholesky(scatters[used] + _FLOOR * np.eye(samples.shape[1]))
        volumes = np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
        return cls(means[used], np.linalg.inv(roots), np.log(sizes[used] / len(part)) - volumes)

    def log_density(self, values: np.ndarray) -> np.ndarray:
        """Of (N, channels) values, up to a constant that all mixtures share."""
        values = np.ascontiguousarray(values, np.float32)
        return _evaluate(values, self.means, self.whitening, self.offsets)[0]


@kernel
def _moments(
    samples: np.ndarray, part: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    channels = samples.shape[1]
    sizes, means = np.zeros(count), np.zeros((count, channels))
    scatters = np.zeros((count, channels, channels))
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
                scatters[m, j, k] += product / sizes[m]
    return sizes, means, scatters


@kernel
def _evaluate(
    values: np.ndarray, means: np.ndarray, whitening: np.ndarray, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The likeliest part stands for the sum, which saves an exponential for each."""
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
