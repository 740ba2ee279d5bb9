"""Shrinking, blurring and filtering of (H, W, channels) float32 images."""

import numpy as np

from topotrace.compiled import inlined, kernel

_MIN_SIGMA = 0.2  # a narrower Gaussian leaves the pixels as they are
_RADIUS_IN_SIGMAS = 3


@kernel
def shrink(values: np.ndarray, factor: int) -> np.ndarray:
    """Return the means of square blocks; those on the far edges may be partial."""
    height, width, channels = values.shape
    rows, columns = -(-height // factor), -(-width // factor)
    means = np.empty((rows, columns, channels), np.float32)
    lines = values.reshape(height, width * channels)
    total = np.empty(width * channels, np.float32)
    for row in range(rows):
        total[:] = 0
        bottom = min((row + 1) * factor, height)
        for r in range(row * factor, bottom):
            for i in range(width * channels):
                total[i] += lines[r, i]
        for column in range(columns):
            right = min((column + 1) * factor, width)
            count = (bottom - row * factor) * (right - column * factor)
            for k in range(channels):
                block = 0.0
                for c in range(column * factor, right):
                    block += total[c * channels + k]
                means[row, column, k] = block / count
    return means


def enlarge(small: np.ndarray, factor: int, shape: tuple[int, ...]) -> np.ndarray:
    """Undo `shrink` by repeating pixels."""
    return small.repeat(factor, axis=1)[:, : shape[1]].repeat(factor, axis=0)[: shape[0]]


def blur(values: np.ndarray, sigma: float) -> np.ndarray:
    """Blur (H, W) or (H, W, channels) values by a Gaussian, with mirrored edges."""
    values = np.ascontiguousarray(values, np.float32)
    if sigma < _MIN_SIGMA:
        return values
    radius = int(_RADIUS_IN_SIGMAS * sigma + 0.5)
    weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    planes = values.reshape(*values.shape[:2], -1)
    # NumPy asks for huge pages and numba does not, which tells on large images.
    result = np.zeros(planes.shape, np.float32)
    _convolve(planes, (weights / weights.sum()).astype(np.float32), result)
    return result.reshape(values.shape)


@inlined
def _mirrored(index: int, size: int) -> int:
    index %= 2 * size
    return index if index < size else 2 * size - 1 - index


@kernel
def _convolve(values: np.ndarray, weights: np.ndarray, blurred: np.ndarray) -> None:
    height, width, channels = values.shape
    radius, length = len(weights) // 2, width * channels
    lines = values.reshape(height, length)
    result = blurred.reshape(height, length)
    padded = np.empty(length + 2 * radius * channels, np.float32)
    middle = padded[radius * channels : radius * channels + length]
    for r in range(height):
        middle[:] = 0
        for j in range(len(weights)):
            line, weight = lines[_mirrored(r + j - radius, height)], weights[j]
            for i in range(length):
                middle[i] += weight * line[i]
        for j in range(radius):
            for c in (-1 - j, width + j):
                for k in range(channels):
                    padded[(c + radius) * channels + k] = middle[_mirrored(c, width) * channels + k]
        out = result[r]
        for j in range(len(weights)):
            line, weight = padded[j * channels : j * channels + length], weights[j]
            for i in range(length):
                out[i] += weight * line[i]


@kernel
def noise_level(values: np.ndarray) -> float:
    """Estimate white noise's standard deviation over all channels, by Immerkær's operator."""
    height, width, channels = values.shape
    variance = 0.0
    for k in range(channels):
        total, count = 0.0, 0
        for r in range(1, height - 1, max(height // 128, 1)):
            for c in range(1, width - 1):
                response = 0.0
                for dr in range(-1, 2):
                    line = values[r + dr, c - 1, k] - 2 * values[r + dr, c, k]
                    response += (line + values[r + dr, c + 1, k]) * (1 if dr else -2)
                total += abs(response)
                count += 1
        variance += (np.sqrt(np.pi / 2) * total / (6 * max(count, 1))) ** 2
    return np.sqrt(variance)


@kernel
def curvatures(plane: np.ndarray) -> np.ndarray:
    """Return the Hessian's eigenvalues as (2, H, W). The first is greater, and marks dark lines."""
    height, width = plane.shape
    result = np.empty((2, height, width), np.float32)
    for r in range(height):
        above, here, below = plane[max(r - 1, 0)], plane[r], plane[min(r + 1, height - 1)]
        for c in range(width):
            left, right = max(c - 1, 0), min(c + 1, width - 1)
            down, across = above[c] + below[c] - 2 * here[c], here[left] + here[right] - 2 * here[c]
            twist = (above[left] + below[right] - above[right] - below[left]) / 2
            gap = np.sqrt((down - across) ** 2 + twist**2)
            result[0, r, c], result[1, r, c] = (down + across + gap) / 2, (down + across - gap) / 2
    return result


@kernel
def depths(mask: np.ndarray) -> np.ndarray:
    """Return each pixel's distance from the outside of a mask, along paths of eight directions."""
    height, width = mask.shape
    far = np.float32(height + width)
    depth, diagonal = np.full((height + 2, width + 2), far), np.float32(np.sqrt(2))
    for r in range(height):
        for c in range(width):
            depth[r + 1, c + 1] = far * mask[r, c]
    for way in (1, -1):
        for i in range(1, height + 1):
            r = i if way > 0 else height + 1 - i
            line, before = depth[r], depth[r - way]
            for c in range(1, width + 1):
                line[c] = min(line[c], before[c] + 1, min(before[c - 1], before[c + 1]) + diagonal)
            for j in range(1, width + 1):
                c = j if way > 0 else width + 1 - j
                line[c] = min(line[c], line[c - way] + 1)
    return depth[1:-1, 1:-1]
