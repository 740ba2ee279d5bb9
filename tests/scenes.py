"""Images with known answers."""

import numpy as np
from scipy import ndimage as ndi

from topotrace import Region

CENTRES = [(40, 40), (44, 120), (110, 50), (115, 130)]
RADII = [22, 18, 15, 12]


def circle(centre, radius, count=64):
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return np.column_stack([np.sin(angles), np.cos(angles)]) * np.reshape(radius, (-1, 1)) + centre


def square(top, left, size):
    """The outline of size × size pixels."""
    return np.array([[0, 0], [size, 0], [size, size], [0, size]]) + np.array([top, left]) - 0.5


def plate():
    """40 × 40 pixels less two holes of 10 × 10."""
    return Region(square(5, 5, 40), [square(10, 10, 10), square(28, 28, 10)])


def disc(shape, centre, radius):
    """Antialiased, so that the edge is known to a fraction of a pixel."""
    distance = np.hypot(*(np.indices(shape) - np.reshape(centre, (2, 1, 1))))
    return np.clip(radius + 0.5 - distance, 0, 1)


def disc_labels(shape=(160, 180)):
    pairs = enumerate(zip(CENTRES, RADII, strict=True), 1)
    return sum(label * (disc(shape, *pair) > 0.5) for label, pair in pairs)


def discs(noise=0.03, shape=(160, 180)):
    image = sum(disc(shape, *pair) for pair in zip(CENTRES, RADII, strict=True))
    return ndi.gaussian_filter(image, 1) + np.random.default_rng(0).normal(0, noise, shape)


def drifting_ring(count=7, gone_from=99):
    """A ring that moves and grows, and its masks."""
    places = [((50 + 3 * z, 45 + 4 * z), 22 * 1.05**z) for z in range(count)]
    masks = np.array([disc((120, 130), c, r) - disc((120, 130), c, 0.6 * r) for c, r in places])
    masks[gone_from:] = 0
    return masks + np.random.default_rng(0).normal(0, 0.08, masks.shape), masks > 0.5


def smooth_noise(rng, shape, size):
    noise = ndi.gaussian_filter(rng.standard_normal(shape), size)
    return noise / (noise.std() or 1)


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


def radial_error(region, centre, radius):
    return np.abs(np.hypot(*(region.outline - centre).T) - radius).mean()
