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
        return axis, densities + 1 / BINS
    means, scatter = np.zeros((2, channels)), np.zeros((channels, channels))
    for side, samples in enumerate((inside, outside)):
        for i in range(len(samples)):
            for k in range(channels):
                means[side, k] += samples[i, k] / len(samples)
        for i in range(len(samples)):
            for j in range(channels):
                for k in range(channels):
                    product = (samples[i, j] - means[side, j]) * (samples[i, k] - means[side, k])
                    scatter[j, k] += product / (2 * len(samples))
    direction = _fisher_direction(means[0] - means[1], scatter)
    middle = contrast = variance = 0.0
    for j in range(channels):
        middle += direction[j] * (means[0, j] + means[1, j]) / 2
        contrast += direction[j] * (means[0, j] - means[1, j])
        for k in range(channels):
            variance += direction[j] * scatter[j, k] * direction[k]
    spread = np.sqrt(variance)
    bandwidth = bandwidth or max(_CONTRAST_SHARE * contrast, _SPREAD_SHARE * spread, 1e-3)
    width = (contrast + _SPREADS_COVERED * spread + 2 * bandwidth) / (BINS - 1)
    for k in range(channels):
        axis[k] = direction[k] / width
    axis[channels] = (BINS - 1) / 2 - middle / width
    bell = np.exp(-0.5 * (np.arange(BINS) * width / bandwidth) ** 2)
    for side, samples in enumerate((inside, outside)):
        counts = np.zeros(BINS)
        for i in range(len(samples)):
            position = float(axis[channels])
            for k in range(channels):
                position += axis[k] * samples[i, k]
            position = min(max(position, 0.0), BINS - 1.001)
            counts[int(position)] += 1 - position % 1
            counts[int(position) + 1] += position % 1
        total = 2 * bell.sum() - 1
        for a in range(BINS):
            for b in range(BINS):
                densities[side, a] += counts[b] * bell[abs(a - b)] / (total * len(samples))
    return axis, densities


@kernel
def _fisher_direction(difference: np.ndarray, scatter: np.ndarray) -> np.ndarray:
    """Return Fisher's unit discriminant, damped so that a quiet channel cannot take over."""
    channels = len(difference)
    damping = 1e-6
    for k in range(channels):
        damping += _DAMPING * scatter[k, k] / channels
    direction = np.zeros(channels)
    for _ in range(1 if channels == 1 else _SOLVER_ROUNDS):  # Gauss-Seidel
        for j in range(channels):
            residual = difference[j] - damping * direction[j]
            for k in range(channels):
                residual -= scatter[j, k] * direction[k]
            direction[j] += residual / (scatter[j, j] + damping)
    length = np.sqrt((direction**2).sum())
    if length < 1e-12:
        direction[0] = length = 1.0
    return direction / length


@kernel
def log_ratio_table(densities: np.ndarray) -> np.ndarray:
    """Return log(p_inside / p_outside) for each bin, softly bounded."""
    table = np.empty(densities.shape[1])
    for i in range(len(table)):
        ratio = np.log((densities[0, i] + 1e-9) / (densities[1, i] + 1e-9))
        table[i] = MAX_LOG_RATIO * np.tanh(ratio / MAX_LOG_RATIO)
    return table
