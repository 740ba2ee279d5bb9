"""Gaussian mixtures of colours, as in GrabCut."""

from dataclasses import dataclass

import numpy as np

from topotrace.compiled import kernel

_PARTS = 6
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
    best, part = np.full(len(values), -np.inf), np.zeros(len(values), np.int64)
    for i in range(len(values)):
        for m in range(len(means)):
            score = offsets[m]
            for j in range(values.shape[1]):
                white = 0.0
                for k in range(j + 1):
                    white += whitening[m, j, k] * (values[i, k] - means[m, k])
                score -= white * white / 2
            if score > best[i]:
                best[i], part[i] = score, m
    return best, part
