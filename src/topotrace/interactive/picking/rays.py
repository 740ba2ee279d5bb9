"""This module reads an image along rays from a point, in steps that grow with the distance.

Objects of all sizes then look alike. A shape's *ends* are, for each ray, the number of its samples
that come before the shape's edge.
"""

from functools import cached_property

import numpy as np
from scipy import ndimage as ndi

from topotrace.curves.raster import Window
from topotrace.curves.region import Region
from topotrace.imaging.grid import interpolate, to_cells
from topotrace.interactive.picking.pyramid import Pyramid
from topotrace.methods.topocut.interactive.colours import PALETTE_SIZE, nearest_colours

RAYS = 48
ANGLES = 2 * np.pi * np.arange(RAYS) / RAYS
DIRECTIONS = np.column_stack([np.sin(ANGLES), np.cos(ANGLES)])
_GROWTH = 0.06  # of the step, from one sample to the next
_EVEN_WITHIN = 8.0  # pixels, in which the steps hardly grow
_FARTHEST = 0.8  # of the image's longer side
_MIN_SAMPLES = 12
_LEVEL_PER_STEP = 0.4  # a sample is read from pixels at least so wide, for each unit of its step
_WIDE = 4  # samples on each side of a wide edge
_POINTS_PER_RAY = 4  # of an outline
_OUTLINE_BLUR = 0.7  # rays


def radius_at(place: np.ndarray) -> np.ndarray:
    """Return the distance in pixels of a place on a ray. Sample k lies between k and k + 1."""
    return _EVEN_WITHIN * np.expm1(_GROWTH * place)


def place_at(radius: np.ndarray) -> np.ndarray:
    """Undo `radius_at`."""
    return np.log1p(radius / _EVEN_WITHIN) / _GROWTH


def leading_run(masks: np.ndarray) -> np.ndarray:
    """Count the samples of each ray that come before its first False."""
    return np.where(masks.all(axis=-1), masks.shape[-1], masks.argmin(axis=-1))


def cumulative(table: np.ndarray) -> np.ndarray:
    """Return the sums of a table's samples before each place on each ray."""
    sums = np.zeros((RAYS, table.shape[1] + 1, *table.shape[2:]), np.float32)
    np.cumsum(table, axis=1, out=sums[:, 1:])
    return sums


def at_ends(table: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Look up a table of rays at the (shapes, rays) ends of some shapes."""
    length = table.shape[1]
    flat = np.arange(RAYS) * length + np.minimum(np.maximum(ends, 0), length - 1)
    return table.reshape(RAYS * length, *table.shape[2:]).take(flat, axis=0)


def at_levels(table: np.ndarray, levels: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Look up (levels, rays, samples, maps) at the ends of some shapes, each on its own level."""
    length = table.shape[2]
    flat = (levels[:, None] * RAYS + np.arange(RAYS)) * length + np.minimum(ends, length - 1)
    return table.reshape(-1, table.shape[3]).take(flat, axis=0)


class Rays:
    """The image round one pixel, as tables of (rays, samples).

    Samples are `free` unless they lie on what is covered, off the image, or beyond a box.
    """

    def __init__(
        self, pyramid: Pyramid, centre: tuple[int, int], cover: np.ndarray, box: Window | None
    ) -> None:
        self.pyramid, self.centre = pyramid, centre
        self.length = max(int(place_at(np.array(_FARTHEST * max(pyramid.shape)))), _MIN_SAMPLES)
        places = np.arange(self.length + 1)
        self.radii, steps = radius_at(places[:-1] + 0.5), np.diff(radius_at(places))
        self.areas = (2 * np.pi / RAYS * self.radii * steps).astype(np.float32)  # of the samples
        self.points = centre + DIRECTIONS[:, None] * self.radii[:, None]
        nearest = np.rint(self.points).astype(int)
        self.pixels = np.clip(nearest, 0, np.subtract(pyramid.shape, 1))
        self.on_image = (nearest == self.pixels).all(axis=2)
        self.free = self.on_image & (cover[self.pixels[..., 0], self.pixels[..., 1]] == 0)
        for axis, span in enumerate(box or ()):
            self.free &= (span.start <= nearest[..., axis]) & (nearest[..., axis] < span.stop)
        self.limits = np.maximum(leading_run(self.free), 1)

        factors = np.array([pyramid.level_for(_LEVEL_PER_STEP * step).factor for step in steps])
        channels = []
        for factor in np.unique(factors):
            level = pyramid.level_for(factor)
            points = to_cells(self.points[:, factors == factor], factor)
            channels.append(interpolate(level.channels, points))
        self.channels = np.hstack(channels)

    @cached_property
    def evidence(self) -> np.ndarray:
        """The (levels, rays, samples, maps) of the evidence, which the pyramid must have."""
        assert self.pyramid.evidence
        return self.pyramid.evidence.sample(self.points)

    @cached_property
    def step(self) -> np.ndarray:
        """How the channels change outwards, just before each sample."""
        return np.diff(self.channels, axis=1, prepend=self.channels[:, :1])

    @cached_property
    def wide_step(self) -> np.ndarray:
        """The same between the means of several samples on either side."""
        weights = np.repeat([-1 / _WIDE, 1 / _WIDE], _WIDE)
        return ndi.correlate1d(self.channels, weights, axis=1, mode="nearest")

    @cached_property
    def edge(self) -> np.ndarray:
        return np.linalg.norm(self.step[..., :-1], axis=2)

    @cached_property
    def ridge(self) -> np.ndarray:
        """How much brighter each sample is than those before and after it."""
        first = self.channels[..., 0]
        return first - ndi.uniform_filter1d(first, 2 * _WIDE + 1, axis=1, mode="nearest")

    @cached_property
    def colours(self) -> np.ndarray:
        return nearest_colours(self.channels, self.pyramid.palette)

    @cached_property
    def colour_areas(self) -> np.ndarray:
        """The area of each of the palette's colours before each place on each ray."""
        areas = np.zeros((RAYS, self.length, PALETTE_SIZE), np.float32)
        np.put_along_axis(
            areas, self.colours[..., None], (self.areas * self.on_image)[..., None], 2
        )
        return cumulative(areas)

    def masks(self, ends: np.ndarray) -> np.ndarray:
        """Return the (shapes, rays, samples) masks of shapes that are seen whole from here."""
        return np.arange(self.length) < ends[..., None]

    def region(self, ends: np.ndarray) -> Region:
        """Return a smooth outline through one shape's ends."""
        # What stops a ray is cut away exactly later, so the outline overshoots it.
        places = ndi.gaussian_filter1d(
            ends + 1.0 * (ends >= self.limits), _OUTLINE_BLUR, mode="wrap"
        )
        fine = np.arange(RAYS * _POINTS_PER_RAY) / _POINTS_PER_RAY
        radii = radius_at(ndi.map_coordinates(places, [fine], mode="grid-wrap"))
        angles = 2 * np.pi * fine / RAYS
        return Region(
            self.centre + radii[:, None] * np.column_stack([np.sin(angles), np.cos(angles)])
        )

    def to_cartesian(self, tables: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Read (rays, samples, channels) tables at (..., 2) points of the image."""
        down, across = np.moveaxis(points - self.centre, -1, 0)
        ray = np.arctan2(down, across) % (2 * np.pi) * RAYS / (2 * np.pi)
        place = place_at(np.hypot(down, across)) - 0.5
        return interpolate(np.vstack([tables, tables[:1]]), np.stack([ray, place], axis=-1))
