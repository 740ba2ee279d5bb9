"""Kernel densities of the values inside and outside, along the colour axis that parts them best.

These are p_int and p_ext in the image energy of Luo and Strait's Equation 1.
"""

import numpy as np

from topotrace.compiled import inlined, kernel

BINS = 64
MAX_LOG_RATIO = 3.0  # unbounded, one empty bin would throw a contour across the image

# The automatic bandwidth is the larger of these shares of the contrast and of the spread.
_CONTRAST_SHARE = 0.4
_SPREAD_SHARE = 0.6
_SPREADS_COVERED = 5  # the bins span the contrast and so many standard deviations
_DAMPING = 0.1  # as a share of the channels' mean variance
_SOLVER_ROUNDS = 40


@inlined
def look_up(table: np.ndarray, position: float) -> float:
    """Interpolate a table linearly, and hold its end values beyond its ends."""
    position = min(max(position, 0.0), len(table) - 1.001)
    index = int(position)
    return table[index] + (position - index) * (table[index + 1] - table[index])


@kernel
def fit_densities(
    inside: np.ndarray, outside: np.ndarray, bandwidth: float
) -> tuple[np.ndarray, np.ndarray]:
    """Estimate both densities from (N, channels) samples.

    Returns the axis, such that `value @ axis[:-1] + axis[-1]` is a value's bin, and the
    (2, BINS) densities. A `bandwidth` of 0 is automatic: wide enough, relative to the contrast,
    that the densities cross midway up a blurred edge instead of wherever the outline now lies.
    """
    channels = inside.shape[1]
    axis, densities = np.zeros(channels + 1), np.zeros((2, BINS))
    if len(inside) == 0 or len(outside) == 0:
        for a in range(BINS):
            densities[0, a] = densities[1, a] = 1 / BINS
        return axis, densities
    means, scatter = np.zeros((2, channels)), np.zeros((channels, channels))
    for side in range(2):
        samples = outside if side else inside
        for j in range(channels):
            total = 0.0
            for i in range(len(samples)):
                total += samples[i, j]
            means[side, j] = total / len(samples)
            for k in range(j + 1):
                total = 0.0
                for i in range(len(samples)):
                    total += (samples[i, j] - means[side, j]) * (samples[i, k] - means[side, k])
                scatter[j, k] = scatter[k, j] = scatter[j, k] + total / (2 * len(samples))
    _fisher_direction(means, scatter, axis)
    middle = contrast = variance = 0.0
    for j in range(channels):
        middle += axis[j] * (means[0, j] + means[1, j]) / 2
        contrast += axis[j] * (means[0, j] - means[1, j])
        for k in range(channels):
            variance += axis[j] * scatter[j, k] * axis[k]
    spread = np.sqrt(variance)
    bandwidth = bandwidth or max(max(_CONTRAST_SHARE * contrast, _SPREAD_SHARE * spread), 1e-3)
    width = (contrast + _SPREADS_COVERED * spread + 2 * bandwidth) / (BINS - 1)
    for k in range(channels):
        axis[k] /= width
    axis[channels] = (BINS - 1) / 2 - middle / width
    bell, bell_sum = np.zeros(BINS), -1.0
    for a in range(BINS):
        distance = a * width / bandwidth
        bell[a] = np.exp(-0.5 * distance * distance)
        bell_sum += 2 * bell[a]
    for side in range(2):
        samples, counts = outside if side else inside, np.zeros(BINS)
        for i in range(len(samples)):
            position = float(axis[channels])
            for k in range(channels):
                position += axis[k] * samples[i, k]
            position = min(max(position, 0.0), BINS - 1.001)
            below = int(position)
            counts[below] += 1 - (position - below)
            counts[below + 1] += position - below
        for a in range(BINS):
            total = 0.0
            for b in range(BINS):
                total += counts[b] * bell[abs(a - b)]
            densities[side, a] = total / (bell_sum * len(samples))
    return axis, densities


@kernel
def _fisher_direction(means: np.ndarray, scatter: np.ndarray, direction: np.ndarray) -> None:
    """Turn zeros into Fisher's unit discriminant, damped so that a quiet channel cannot lead."""
    channels = len(scatter)
    damping = 1e-6
    for k in range(channels):
        damping += _DAMPING * scatter[k, k] / channels
    length = 0.0
    for _ in range(1 if channels == 1 else _SOLVER_ROUNDS):  # Gauss-Seidel
        length = 0.0
        for j in range(channels):
            residual = means[0, j] - means[1, j] - damping * direction[j]
            for k in range(channels):
                residual -= scatter[j, k] * direction[k]
            direction[j] += residual / (scatter[j, j] + damping)
            length += direction[j] * direction[j]
    length = np.sqrt(length)
    if length < 1e-12:
        direction[0] = length = 1.0
    for j in range(channels):
        direction[j] /= length


@kernel
def log_ratio_table(densities: np.ndarray) -> np.ndarray:
    """Return log(p_inside / p_outside) for each bin, softly bounded."""
    table = np.zeros(densities.shape[1])
    for i in range(len(table)):
        ratio = np.log((densities[0, i] + 1e-9) / (densities[1, i] + 1e-9))
        table[i] = MAX_LOG_RATIO * np.tanh(ratio / MAX_LOG_RATIO)
    return table
