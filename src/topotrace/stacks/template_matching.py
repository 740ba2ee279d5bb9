"""Finding an object in the next slice, by the shift and scale that match its looks best."""

from typing import NamedTuple

import numpy as np
import shapely

from topotrace.compiled import kernel
from topotrace.curves.raster import rasterise
from topotrace.curves.region import Region
from topotrace.imaging.filters import sample

_MAX_SAMPLES = 500
_FEWEST_SAMPLES = 4
_MARGIN_PER_RADIUS = 0.15  # the template includes this much of the surroundings
_MIN_MARGIN = 3  # pixels
_SHIFTS_PER_RADIUS = 6  # in the first search
_MIN_SHIFT = 1.5  # pixels, in the first search
_SHIFT_REFINEMENT = 2.5  # each search's shifts are this many times finer than the last's
_SCALE_RATIO = 1.06
# Each search tries so many shifts each way, with these powers of the scale ratio.
_SEARCHES = ((6, np.arange(-6, 7, 3)), (2, np.arange(-3, 4)), (2, np.arange(-2, 3) / 2))
_MOTION_PENALTY = 0.3  # the correlation that a shift by one radius costs
_RADIUS_ALLOWANCE = 5  # pixels added to that radius, as small objects move relatively far


class Match(NamedTuple):
    """A region as found in another image, and the correlation of the two images over it."""

    region: Region
    correlation: float


class Template(NamedTuple):
    """Samples of an object and its surroundings."""

    values: np.ndarray  # (N, channels), with mean zero and norm one
    offsets: np.ndarray  # (N, 2), from the centre


def follow(region: Region, before: np.ndarray, after: np.ndarray) -> Match:
    """Find a region of one image in the next, by a coarse-to-fine search."""
    hull = region.polygon.convex_hull
    radius = np.sqrt(hull.area / np.pi)
    margin = max(_MARGIN_PER_RADIUS * radius, _MIN_MARGIN)
    around = region.shaped(hull.buffer(margin, quad_segs=2))
    (rows, columns), mask = rasterise(around, before.shape[:2])
    pixels = np.argwhere(mask) + np.array([rows.start, columns.start])
    if len(pixels) < _FEWEST_SAMPLES:
        return Match(region, 0.0)
    pixels = pixels[np.random.default_rng(0).permutation(len(pixels))[:_MAX_SAMPLES]]
    centre = pixels.mean(axis=0)
    values = before[tuple(pixels.T)].astype(float)
    values -= values.mean(axis=0)
    template = Template(values / (np.linalg.norm(values) + 1e-9), pixels - centre)

    shift = np.zeros(2)
    scale = 1.0
    interval = max(radius / _SHIFTS_PER_RADIUS, _MIN_SHIFT)
    for count, powers in _SEARCHES:
        offsets = interval * np.arange(-count, count + 1)
        down, across, scales = np.meshgrid(offsets, offsets, scale * _SCALE_RATIO**powers)
        shifts = shift + np.column_stack([down.ravel(), across.ravel()])
        scales = scales.ravel()
        correlations = _correlate(after, template, centre + shifts, scales)
        # Among look-alikes, the nearest is the likeliest.
        motion = (shifts**2).sum(axis=1) / (radius + _RADIUS_ALLOWANCE) ** 2 + np.log(scales) ** 2
        best = np.argmax(correlations - _MOTION_PENALTY * motion)
        shift, scale = shifts[best], scales[best]
        interval /= _SHIFT_REFINEMENT
    moved = region.mapped(lambda ring: (ring - centre) * scale + centre + shift)
    return Match(moved, correlations[best])


@kernel
def _correlate(
    image: np.ndarray, template: Template, centres: np.ndarray, scales: np.ndarray
) -> np.ndarray:
    """Return the normalised cross-correlation with the template at each centre and scale."""
    values, offsets = template
    correlations = np.empty(len(scales))
    for pose in range(len(scales)):
        product = 0.0
        power = 1e-9
        for channel in range(image.shape[2]):
            total = 0.0
            for i in range(len(offsets)):
                row = centres[pose, 0] + scales[pose] * offsets[i, 0]
                column = centres[pose, 1] + scales[pose] * offsets[i, 1]
                value = sample(image, row, column, channel)
                product += value * values[i, channel]
                total += value
                power += value**2
            power -= total**2 / len(offsets)
        correlations[pose] = product / np.sqrt(max(power, 1e-9))
    return correlations


def lay_over(region: Region, target: Region) -> Region:
    """Shift and scale a region so that its rings lie, on average, over the target's."""
    centre, size = _centre_and_size(region)
    target_centre, target_size = _centre_and_size(target)
    return region.mapped(lambda ring: (ring - centre) * (target_size / size) + target_centre)


def _centre_and_size(region: Region) -> tuple[np.ndarray, float]:
    polygons = [shapely.Polygon(ring) for ring in region.rings]
    centre = np.mean([polygon.centroid.coords[0] for polygon in polygons], axis=0)
    return centre, sum(np.sqrt(polygon.area) for polygon in polygons)
