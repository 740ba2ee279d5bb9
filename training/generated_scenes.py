"""Generated scenes with known objects, which vary in ways that the real sets do not."""

import numpy as np
from common import smooth_noise
from scipy import ndimage as ndi

SHAPE = (220, 260)


def blob(rng, centre, radius, lobed):
    """An ellipse, whose outline waves by the share `lobed` of its radius."""
    down, across = np.indices(SHAPE) - np.reshape(centre, (2, 1, 1))
    angle = np.arctan2(down, across) + rng.uniform(0, 2 * np.pi)
    waves = rng.uniform(0, 0.2) * np.cos(2 * angle) + lobed * np.cos(rng.integers(3, 6) * angle)
    return np.hypot(down, across) / (radius * (1 + waves))


def scatter(rng, count, radius, variety=0.15, lobed=0.0, hole=0.0, spacing=1.0):
    """Return labels. Below a `spacing` of 1 the objects touch."""
    labels, placed = np.zeros(SHAPE, int), []
    for _ in range(30 * count):
        size = radius * np.exp(rng.uniform(-variety, variety))
        centre = rng.uniform(min(size, 100), np.subtract(SHAPE, min(size, 100)))
        room = (np.hypot(*(centre - c)) > 1.25 * spacing * (size + s) for c, s in placed)
        if len(placed) < count and all(room):
            placed.append((centre, size))
            distance = blob(rng, centre, size, lobed)
            labels[(distance < 1) & (distance >= hole) & (labels == 0)] = len(placed)
    return labels


def photograph(rng, labels, sign, fading=0.3, mottle=0.0):
    """Return a blurred, noisy and unevenly lit picture, of objects that differ in brightness."""
    brightness = np.append(0, rng.uniform(1 - fading, 1, labels.max()))
    objects = brightness[labels] * (1 + mottle * smooth_noise(rng, SHAPE, 3))
    light = rng.uniform(0, 0.4) * np.linspace(-1, 1, SHAPE[1]) + 0.02 * smooth_noise(rng, SHAPE, 6)
    noise = rng.uniform(0.02, 0.1) * smooth_noise(rng, SHAPE, rng.choice([0, 0.7]))
    return sign * ndi.gaussian_filter(objects, rng.uniform(0.7, 2)) + light + noise


def scenes():
    """Yield (name, image, truth), each layout once bright and once dark."""
    rng = np.random.default_rng(0)
    layouts = {
        "touching": ({"count": 45, "radius": 11, "spacing": 0.72}, {"mottle": 0.1}),
        "fading": ({"count": 20, "radius": 10}, {"fading": 0.75}),
        "all sizes": ({"count": 10, "radius": 14, "variety": 0.9}, {}),
        "a few": ({"count": 3, "radius": 22, "variety": 0.6}, {"mottle": 0.15}),
        "lobed": ({"count": 9, "radius": 22, "lobed": 0.3}, {}),
        "rings": ({"count": 10, "radius": 20, "hole": 0.55}, {}),
        "one lobed": ({"count": 1, "radius": 60, "lobed": 0.35}, {"mottle": 0.2}),
        "filling the frame": ({"count": 1, "radius": 122, "variety": 0}, {"mottle": 0.1}),
    }
    for name, (layout, picture) in layouts.items():
        for sign in (1, -1):
            labels = scatter(rng, **layout)
            yield name, photograph(rng, labels, sign, **picture), labels
    for sign in (1, -1):
        labels = 1 * (blob(rng, np.divide(SHAPE, 2) + rng.uniform(-20, 20, 2), 35, 0.1) < 1)
        field = blob(rng, np.divide(SHAPE, 2), 118, 0) < 1
        image = ndi.gaussian_filter(1.0 * field, 3) * (2.5 + photograph(rng, labels, sign))
        yield "in a round field", image + 0.03 * smooth_noise(rng, SHAPE, 0), labels
