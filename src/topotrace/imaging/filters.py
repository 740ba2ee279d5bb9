"""Shrinking, blurring and filtering of (H, W, channels) float32 images."""

import numpy as np

from topotrace.compiled import kernel

_MIN_SIGMA = 0.2  # a narrower Gaussian leaves the pixels as they are
_RADIUS_IN_SIGMAS = 3
_NOISE_ROWS = 128  # the noise is measured along at least so many
_DIAGONAL = np.float32(np.sqrt(2))


def shrink(values: np.ndarray, factor: int) -> np.ndarray:
    """Return the means of square blocks; those on the far edges may be partial."""
    if factor == 1:
        return np.array(values, np.float32, order="C")
    rows, columns = (
        np.minimum(np.arange(size, 0, -factor, dtype=np.float32), factor)
        for size in values.shape[:2]
    )
    counts = np.outer(rows, columns)
    means = np.empty((*counts.shape, values.shape[2]), np.float32)
    with np.errstate(over="ignore", invalid="ignore"):
        row_sums = _sums_of_rows(values, factor)
        for k in range(values.shape[2]):  # NumPy is slow along a short last axis
            np.divide(_sums_of_rows(row_sums[..., k].T, factor).T, counts, out=means[..., k])
    return means


def _sums_of_rows(values: np.ndarray, count: int) -> np.ndarray:
    """Add up every `count` rows."""
    sums = values[::count].astype(np.float32)
    for offset in range(1, min(count, len(values))):
        rows = values[offset::count]
        sums[: len(rows)] += rows
    return sums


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
    height, width = values.shape[:2]
    lines = values.reshape(height, -1)
    channels = lines.shape[1] // width
    margin = np.concatenate([np.arange(-radius, 0), np.arange(width, width + radius)])
    targets, sources = (
        np.add.outer((columns + radius) * channels, np.arange(channels)).ravel()
        for columns in (margin, _mirrored(margin, width))
    )
    rows = _mirrored(np.arange(-radius, height + radius), height)
    padded = np.empty(lines.shape[1] + len(targets), np.float32)
    result = np.zeros(lines.shape, np.float32)
    weights = (weights / weights.sum()).astype(np.float32)
    _convolve(lines, weights, channels, rows, sources, targets, padded, result)
    return result.reshape(values.shape)


def _mirrored(indices: np.ndarray, size: int) -> np.ndarray:
    indices = indices % (2 * size)
    return np.minimum(indices, 2 * size - 1 - indices)


@kernel
def _convolve(
    lines: np.ndarray,
    weights: np.ndarray,
    channels: int,
    rows: np.ndarray,
    sources: np.ndarray,
    targets: np.ndarray,
    padded: np.ndarray,
    result: np.ndarray,
) -> None:
    """Blur each line downwards into `padded`, mirror `sources` to `targets`, and blur across."""
    height, length = lines.shape
    middle = padded[len(targets) // 2 :]
    for r in range(height):
        for i in range(length):
            middle[i] = 0
        for j in range(len(weights)):
            row, weight = rows[r + j], weights[j]
            for i in range(length):
                middle[i] += weight * lines[row, i]
        for i in range(len(targets)):
            padded[targets[i]] = padded[sources[i]]
        for j in range(len(weights)):
            line, weight = padded[j * channels :], weights[j]
            for i in range(length):
                result[r, i] += weight * line[i]


def noise_level(values: np.ndarray) -> float:
    """Estimate white noise's standard deviation over all channels, by Immerkær's operator."""
    if min(values.shape[:2]) < 3:
        return 0.0
    step = max(len(values) // _NOISE_ROWS, 1)
    down = values[:-2:step] - 2 * values[1:-1:step] + values[2::step]
    response = abs(down[:, :-2] - 2 * down[:, 1:-1] + down[:, 2:])
    means = [response[..., k].mean(dtype=float) for k in range(values.shape[2])]
    return float(np.sqrt(np.pi / 2) * np.linalg.norm(means) / 6)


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


def depths(mask: np.ndarray) -> np.ndarray:
    """Return each pixel's distance from the outside of a mask, along paths of eight directions."""
    height, width = mask.shape
    far = np.float32(height + width)
    depth = np.full((height + 2, width + 2), far)
    np.multiply(mask, far, out=depth[1:-1, 1:-1])
    _sweep(depth, 1)
    _sweep(depth, -1)
    return depth[1:-1, 1:-1]


@kernel
def _sweep(depth: np.ndarray, way: int) -> None:
    """Carry distances down and to the right within a margin, or up and to the left."""
    height, width = depth.shape
    step = np.float32(1)
    for i in range(1, height - 1):
        r = i if way > 0 else height - 1 - i
        for c in range(width - 2):
            diagonal = min(depth[r - way, c], depth[r - way, c + 2]) + _DIAGONAL
            depth[r, c + 1] = min(depth[r, c + 1], min(depth[r - way, c + 1] + step, diagonal))
        c = 0 if way > 0 else width - 1
        distance = depth[r, c]
        for _ in range(width - 2):
            c += way
            depth[r, c] = distance = min(depth[r, c], distance + step)
