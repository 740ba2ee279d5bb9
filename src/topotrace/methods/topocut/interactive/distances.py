"""This module measures distances from seeds along paths that heed the image's edges."""

import numpy as np

from topotrace.compiled import kernel

_GEODESIC_SWEEPS = 3  # each goes forwards and back
_BARRIER_SWEEPS = 4  # they go backwards and forwards in turn
_FAR = 1e9
_ABOVE_ANY_RANGE = 1e4


@kernel
def geodesic_distance(values: np.ndarray, seeds: np.ndarray, contrast_weight: float) -> np.ndarray:
    """Approximate each pixel's shortest path from the seeds, by raster scans."""
    height, width, channels = values.shape
    lengths = np.empty((height, width, 4), np.float32)  # to the four neighbours that come earlier
    distance = np.full((height + 2, width + 2), _FAR, np.float32)
    moves = ((0, -1), (-1, -1), (-1, 0), (-1, 1))
    for r in range(height):
        for c in range(width):
            if seeds[r, c]:
                distance[r + 1, c + 1] = 0
            for m, (dr, dc) in enumerate(moves):
                v, u = r + dr, c + dc
                if v < 0 or not 0 <= u < width:
                    lengths[r, c, m] = _FAR
                    continue
                change = 0.0
                for k in range(channels):
                    change += (values[r, c, k] - values[v, u, k]) ** 2
                lengths[r, c, m] = np.sqrt(dr * dr + dc * dc + contrast_weight**2 * change)
    for _ in range(_GEODESIC_SWEEPS):
        for r in range(height):
            for c in range(width):
                for m, (dr, dc) in enumerate(moves):
                    there = distance[r + 1 + dr, c + 1 + dc] + lengths[r, c, m]
                    distance[r + 1, c + 1] = min(distance[r + 1, c + 1], there)
        for r in range(height - 1, -1, -1):
            for c in range(width - 1, -1, -1):
                for m, (dr, dc) in enumerate(moves):
                    here = distance[r + 1, c + 1] + lengths[r, c, m]
                    distance[r + 1 + dr, c + 1 + dc] = min(distance[r + 1 + dr, c + 1 + dc], here)
    return distance[1:-1, 1:-1]


def barrier_distance(values: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """Approximate the least range of values on any path from the seeds.

    This is the minimum barrier distance, by Zhang et al.'s raster scans. Unlike a path's length
    it does not grow through texture, so it is low all over a background.
    """
    total = np.zeros(seeds.shape, np.float32)
    for channel in np.moveaxis(values, 2, 0):
        plane = np.array(channel, np.float32, order="C")
        span = np.full(seeds.shape, _ABOVE_ANY_RANGE, np.float32)
        span[seeds] = 0
        _sweep_barriers(plane, plane.copy(), plane.copy(), span)
        total += span**2
    return np.sqrt(total)


@kernel
def _sweep_barriers(plane: np.ndarray, high: np.ndarray, low: np.ndarray, span: np.ndarray) -> None:
    """Update the highest and lowest value on each pixel's best path, and their difference."""
    height, width = plane.shape
    for sweep in range(_BARRIER_SWEEPS):
        step = 1 if sweep % 2 else -1
        for i in range(height):
            r = i if step < 0 else height - 1 - i
            for j in range(width):
                c = j if step < 0 else width - 1 - j
                for v, u in ((r + step, c), (r, c + step)):
                    if 0 <= v < height and 0 <= u < width and span[v, u] < span[r, c]:
                        top, bottom = max(high[v, u], plane[r, c]), min(low[v, u], plane[r, c])
                        if top - bottom < span[r, c]:
                            span[r, c], high[r, c], low[r, c] = top - bottom, top, bottom
