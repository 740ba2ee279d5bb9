"""Finding an object again in another slice or frame, by normalised cross-correlation.

References
----------
Lewis, "Fast template matching", Vision Interface, 1995.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import shapely

from topotrace.compiled import kernel
from topotrace.curves.raster import rasterise
from topotrace.curves.region import Region
from topotrace.imaging.grid import sample

_SHIFTS_PER_RADIUS = 6  # in the first search

# For carrying an outline to the next slice:
_MIN_SAMPLES, _MAX_SAMPLES = 4, 500
_MARGIN_PER_RADIUS = 0.15  # the template includes this much of the surroundings
_MIN_MARGIN = 3  # pixels
_MIN_SHIFT = 1.5  # pixels, in the first search
_SHIFT_REFINEMENT = 2.5  # each search's shifts are this many times finer than the last's
_SCALE_RATIO = 1.06
# Each search tries so many shifts each way, with these powers of the scale ratio.
_SEARCHES = ((6, np.arange(-6, 7, 3)), (2, np.arange(-3, 4)), (2, np.arange(-2, 3) / 2))
_MOTION_PENALTY = 0.3  # the correlation that a shift by one radius costs
_RADIUS_ALLOWANCE = 5  # pixels added to that radius, as small objects move relatively far


class Match(NamedTuple):
    """The shift and scale at which a template fits an image best, and their correlation."""

    shift: np.ndarray
    scale: float
    correlation: float


class Template(NamedTuple):
    """Samples of an object and its surroundings."""

    values: np.ndarray  # (N, channels), with mean zero and norm one
    offsets: np.ndarray  # (N, 2), from the centre
    centre: np.ndarray


def sample_template(image: np.ndarray, pixels: np.ndarray) -> Template:
    """Return a template of these (N, 2) pixels of an (H, W, channels) image."""
    values, centre = image[tuple(pixels.T)].astype(float), pixels.mean(axis=0)
    values -= values.mean(axis=0)
    offsets = np.ascontiguousarray(pixels - centre)
    return Template(values / (np.linalg.norm(values) + 1e-9), offsets, centre)


def match_template(
    image: np.ndarray,
    template: Template,
    searches: Iterable[tuple[np.ndarray, np.ndarray]],
    penalty: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> Match:
    """Search from coarse to fine for the highest correlation, less a penalty of shifts and scales.

    Each search gives the shifts along either axis, and the factors of scale, to try round the
    best match so far.
    """
    match = Match(np.zeros(2), 1.0, 0.0)
    for offsets, factors in searches:
        down, across, scales = np.meshgrid(offsets, offsets, match.scale * factors)
        shifts = match.shift + np.column_stack([down.ravel(), across.ravel()])
        scales = scales.ravel()
        correlations = _correlate(image, template, template.centre + shifts, scales)
        best = np.argmax(correlations - penalty(shifts, scales))
        match = Match(shifts[best], scales[best], correlations[best])
    return match


@kernel
def _correlate(
    image: np.ndarray, template: Template, centres: np.ndarray, scales: np.ndarray
) -> np.ndarray:
    """Return the normalised cross-correlation with the template at each centre and scale."""
    values, offsets, _ = template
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


def follow(region: Region, before: np.ndarray, after: np.ndarray) -> tuple[Region, float]:
    """Return a region of one image as it is shifted and scaled in the next, and the correlation."""
    hull = region.polygon.convex_hull
    radius = np.sqrt(hull.area / np.pi)
    margin = max(_MARGIN_PER_RADIUS * radius, _MIN_MARGIN)
    around = region.shaped(hull.buffer(margin, quad_segs=2))
    (rows, columns), mask = rasterise(around, before.shape[:2])
    pixels = np.argwhere(mask) + np.array([rows.start, columns.start])
    if len(pixels) < _MIN_SAMPLES:
        return region, 0.0

    def penalty(shifts: np.ndarray, scales: np.ndarray) -> np.ndarray:
        """Among similar objects, the nearest is the likeliest."""
        motion = (shifts**2).sum(axis=1) / (radius + _RADIUS_ALLOWANCE) ** 2 + np.log(scales) ** 2
        return _MOTION_PENALTY * motion

    searches, interval = [], max(radius / _SHIFTS_PER_RADIUS, _MIN_SHIFT)
    for count, powers in _SEARCHES:
        searches.append((interval * np.arange(-count, count + 1), _SCALE_RATIO**powers))
        interval /= _SHIFT_REFINEMENT
    pixels = pixels[np.random.default_rng(0).permutation(len(pixels))[:_MAX_SAMPLES]]
    template = sample_template(before, pixels)
    shift, scale, correlation = match_template(after, template, searches, penalty)
    centre = template.centre
    return region.mapped(lambda ring: (ring - centre) * scale + centre + shift), correlation


def lay_over(region: Region, target: Region) -> Region:
    """Shift and scale a region so that its rings lie, on average, over the target's."""
    centre, size = _centre_and_size(region)
    target_centre, target_size = _centre_and_size(target)
    return region.mapped(lambda ring: (ring - centre) * (target_size / size) + target_centre)


def _centre_and_size(region: Region) -> tuple[np.ndarray, float]:
    polygons = [shapely.Polygon(ring) for ring in region.rings]
    centre = np.mean([polygon.centroid.coords[0] for polygon in polygons], axis=0)
    return centre, sum(np.sqrt(polygon.area) for polygon in polygons)
