"""This module tells what an image's colours and edges say about each pixel."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage as ndi
from scipy.cluster.vq import vq

from topotrace.compiled import kernel
from topotrace.evidence.log_ratio import LogRatio
from topotrace.imaging.filters import blur
from topotrace.methods.topocut.energy import pair_steps

SMOOTHNESS = 12.0  # nats, for parting a pair of like pixels
_MAX_LOG_RATIO = 8.0  # nats, for any colour
_EDGE_FLOOR = 0.03  # even the sharpest edge costs a little, or outlines would wander in texture

PALETTE_SIZE = 24
_PALETTE_SAMPLES = 3000  # pixels
_PALETTE_ITERATIONS = 6

# These numbers describe the colours on the two sides of an outline.
_MIXED_WIDTH = 5  # pixels across the outline that are a mix of both sides
_MIXED_PIXEL_WEIGHT = 0.02
_SIDE_BLUR = 4  # pixels
_MAX_SIGNAL_TO_NOISE = 30  # the sides' squared difference, over their variance
_MIN_VARIANCE = 0.1


def learn_colours(
    fit: Callable[[np.ndarray, np.ndarray], LogRatio],
    values: np.ndarray,
    inside: np.ndarray,
    outside: np.ndarray,
) -> LogRatio:
    """Fit a log ratio to the pixels of two masks. It is 0 everywhere if either is empty."""
    if not (inside.any() and outside.any()):
        return lambda values: np.zeros(len(values))
    return fit(values[inside], values[outside])


def find_palette(values: np.ndarray) -> np.ndarray:
    """Run k-means from colours that lie far apart, so that rare objects get their own entries."""
    pixels = values.reshape(-1, values.shape[-1])
    pixels = pixels[np.random.default_rng(0).integers(len(pixels), size=_PALETTE_SAMPLES)]
    palette = np.repeat(pixels[:1], PALETTE_SIZE, axis=0)
    for entry in range(1, PALETTE_SIZE):
        palette[entry] = pixels[vq(pixels, palette[:entry])[1].argmax()]
    for _ in range(_PALETTE_ITERATIONS):
        nearest = nearest_colours(pixels, palette)
        for entry in np.unique(nearest):
            palette[entry] = pixels[nearest == entry].mean(axis=0)
    return palette


def nearest_colours(values: np.ndarray, palette: np.ndarray) -> np.ndarray:
    """Return the number of the palette's nearest entry to each pixel, whose channels come last."""
    flat = values.reshape(-1, values.shape[-1])
    return vq(flat, palette, check_finite=False)[0].reshape(values.shape[:-1])


def saturate(log_ratio: np.ndarray) -> np.ndarray:
    """Squash a log ratio smoothly, so that no colour outweighs all else."""
    return _MAX_LOG_RATIO * np.tanh(log_ratio / _MAX_LOG_RATIO)


def edge_weights(values: np.ndarray, smoothness: float) -> list[np.ndarray]:
    """Weigh the pairs of eight neighbours: `smoothness` in even colour, and little at an edge."""
    steps = pair_steps(2, 8)
    changes = [_squared_change(values, *step) for step in steps]
    typical_change = 2 * np.mean([change.mean() for change in changes]) + 1e-6
    return [
        (_EDGE_FLOOR + np.exp(change / np.float32(-typical_change)))
        * np.float32(smoothness / np.linalg.norm(step))
        for step, change in zip(steps, changes, strict=True)
    ]


@kernel
def _squared_change(values: np.ndarray, dr: int, dc: int) -> np.ndarray:
    """Return the squared difference between each pixel and the one `dr` down and `dc` right."""
    height, width, channels = values.shape
    change = np.zeros((height, width), np.float32)
    for r in range(height - dr):
        for c in range(max(-dc, 0), width - max(dc, 0)):
            for k in range(channels):
                change[r, c] += (values[r, c, k] - values[r + dr, c + dc, k]) ** 2
    return change


def side_colours(values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Describe the colours of the object and of the background near each pixel.

    The result is (H, W, 2, channels + 1): each channel's mean, and then the mean squared norm.
    """
    moments = np.dstack([values, np.einsum("ijk,ijk->ij", values, values), np.ones_like(mask)])
    sides = []
    for side in (mask, ~mask):
        # Pixels on the edge are a mix of both sides, so they count for little.
        weight = side * np.float32(_MIXED_PIXEL_WEIGHT) + ndi.minimum_filter(side, _MIXED_WIDTH)
        totals = blur(moments * weight[..., None], _SIDE_BLUR)
        sides.append(totals[..., :-1] / (totals[..., -1:] + 1e-12))
    return np.stack(sides, axis=2)


def between_sides(values: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """Return a log ratio that changes sign midway between the two sides' colours.

    Mixtures instead give all of a blurred edge to whichever side learnt its colours first.
    """
    means = sides[..., :-1]
    variance = (sides[..., -1] - (means**2).sum(axis=2)).mean(axis=1)
    apart = means[:, 0] - means[:, 1]
    along = ((values - means.mean(axis=1)) * apart).sum(axis=1)
    return along / (
        np.maximum(variance, 0) + (apart**2).sum(axis=1) / _MAX_SIGNAL_TO_NOISE + _MIN_VARIANCE
    )
