"""What the image's edges and the distance from the user's marks say about each pixel."""

import numpy as np
from scipy import ndimage as ndi

from topotrace.appearance.log_ratio import thinned
from topotrace.appearance.mixtures import Mixture
from topotrace.compiled import kernel
from topotrace.imaging.filters import blur
from topotrace.methods.topocut.energy import steps_for

_EDGE_FLOOR = 0.03  # even the sharpest edge costs a little, or outlines would wander in texture


def edge_weights(values: np.ndarray, smoothness: float) -> list[np.ndarray]:
    """For eight neighbours: the smoothness where the colour is even, and near 0 across an edge."""
    steps = steps_for(2, 8)
    changes = [_squared_change(values, *step) for step in steps]
    typical = 2 * np.mean([change.mean() for change in changes]) + 1e-6
    return [
        (_EDGE_FLOOR + np.exp(change / np.float32(-typical)))
        * np.float32(smoothness / np.linalg.norm(step))
        for step, change in zip(steps, changes, strict=True)
    ]


@kernel
def _squared_change(values: np.ndarray, dr: int, dc: int) -> np.ndarray:
    height, width, channels = values.shape
    change = np.zeros((height, width), np.float32)
    for r in range(height - dr):
        for c in range(max(-dc, 0), width - max(dc, 0)):
            for k in range(channels):
                change[r, c] += (values[r, c, k] - values[r + dr, c + dc, k]) ** 2
    return change


def nearer(
    values: np.ndarray, inside: np.ndarray, outside: np.ndarray, relief: float
) -> np.ndarray:
    """From -1 on the background's marks to 1 on the object's. A path is longer by `relief` for
    each unit that the values change along it."""
    near, far = (_geodesic(values, marks, relief) for marks in (inside, outside))
    return (far - near) / (far + near + 1e-6)


@kernel
def _geodesic(values: np.ndarray, marks: np.ndarray, relief: float) -> np.ndarray:
    height, width, channels = values.shape
    lengths = np.empty((height, width, 4), np.float32)  # to the four neighbours that come earlier
    distance = np.full((height + 2, width + 2), 1e9, np.float32)
    moves = ((0, -1), (-1, -1), (-1, 0), (-1, 1))
    for r in range(height):
        for c in range(width):
            if marks[r, c]:
                distance[r + 1, c + 1] = 0
            for m, (dr, dc) in enumerate(moves):
                v, u, change = max(r + dr, 0), min(max(c + dc, 0), width - 1), 0.0
                for k in range(channels):
                    change += (values[r, c, k] - values[v, u, k]) ** 2
                inside_image = v == r + dr and u == c + dc
                lengths[r, c, m] = (
                    np.sqrt(dr * dr + dc * dc + relief**2 * change) if inside_image else 1e9
                )
    for _ in range(3):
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


def central(enclosed: np.ndarray) -> np.ndarray:
    """For a box or a lasso: positive in the rounded middle, negative near the rim and corners."""
    (window,) = ndi.find_objects(enclosed.astype(np.uint8))
    spread = [(span.stop - span.start) / 5 for span in window]
    blurred = ndi.gaussian_filter(
        enclosed.astype(np.float32), spread, mode="constant", truncate=2.5
    )
    return 2 * blurred / blurred.max() - 1


def unlike_surroundings(values: np.ndarray, around: np.ndarray, enclosed: np.ndarray) -> np.ndarray:
    """Positive where a pixel is walled off from the marks `around` it, or of a colour they lack.

    If the whole box were the first guess, the object would learn the background's colours.
    """
    wall = _barrier(blur(values, 0.5), around)
    walled = np.clip(2 * wall / (np.percentile(wall[enclosed], 90) + 1e-6) - 1, -1, 1)
    familiar = Mixture.fit(thinned(values[around])).log_density(values.reshape(wall.size, -1))
    familiar = familiar.reshape(wall.shape)
    novel = np.clip((np.percentile(familiar[around], 15) - familiar) / 2, -1, 1)
    return walled + blur(novel, 1.5) / 2


def side_colours(values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """By pixel and side, the mean of each channel nearby, and of the squares of all."""
    moments = np.dstack([values, np.einsum("ijk,ijk->ij", values, values), np.ones_like(mask)])
    sides = []
    for side in (mask, ~mask):
        # Pixels on the edge are a mix of both sides, so they count for little.
        weight = side * np.float32(0.02) + ndi.minimum_filter(side, 5)
        totals = blur(moments * weight[..., None], 4)
        sides.append(totals[..., :-1] / (totals[..., -1:] + 1e-12))
    return np.stack(sides, axis=2)


def between_sides(values: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """A log ratio that changes sign midway between the two sides' colours, where an edge lies.

    Mixtures instead give all of a blurred edge to whichever side learnt its colours first.
    """
    means = sides[..., :-1]
    variance = (sides[..., -1] - (means**2).sum(axis=2)).mean(axis=1)
    apart = means[:, 0] - means[:, 1]
    along = ((values - means.mean(axis=1)) * apart).sum(axis=1)
    return along / (np.maximum(variance, 0) + (apart**2).sum(axis=1) / 30 + 0.1)


def signed_depth(mask: np.ndarray) -> np.ndarray:
    """The distance to the mask's edge, positive inside. The frame is no edge."""
    if mask.all() or not mask.any():
        return np.where(mask, 1.0, -1.0) * max(mask.shape)
    inner, outer = ndi.distance_transform_edt(mask), ndi.distance_transform_edt(~mask)
    return np.where(mask, inner - 0.5, 0.5 - outer)


@kernel
def _barrier(values: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """The least range of values on any path from the marks, by Zhang et al.'s raster scans.

    Unlike a path's length it does not grow through texture, so it is low all over a background.
    """
    height, width, channels = values.shape
    total = np.zeros((height, width), np.float32)
    for k in range(channels):
        high, low = values[:, :, k].copy(), values[:, :, k].copy()
        span = np.where(marks, np.float32(0), np.float32(1e4))
        for sweep in range(4):
            step = 1 if sweep % 2 else -1
            for i in range(height):
                r = i if step < 0 else height - 1 - i
                for j in range(width):
                    c = j if step < 0 else width - 1 - j
                    for v, u in ((r + step, c), (r, c + step)):
                        if 0 <= v < height and 0 <= u < width and span[v, u] < span[r, c]:
                            top = max(high[v, u], values[r, c, k])
                            bottom = min(low[v, u], values[r, c, k])
                            if top - bottom < span[r, c]:
                                span[r, c], high[r, c], low[r, c] = top - bottom, top, bottom
        total += span**2
    return np.sqrt(total)
