"""What the stain round the nuclei is like: which way up it is, its noise and its background."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage as ndi

from topotrace.imaging.filters import blur, shrink
from topotrace.imaging.grid import Grid
from topotrace.imaging.noise import equivalent_white_noise
from topotrace.imaging.normalised import NormalisedImage

# Lengths are in radii of the typical nucleus, unless they say otherwise.
REACH = 15  # no cell goes further from a nucleus
_MIN_RADIUS = 4.0  # pixels; a point that marks a nucleus says nothing of its size
RIM = 2  # pixels round a nucleus that still have its own shade
_COLLAR = 0.5
_COLLAR_QUANTILE = 0.7  # a slender cell fills less than half of its collar
_MIN_BLUR, _MAX_BLUR = 0.07, 0.3
_PIXEL_BLUR = 0.8  # pixels; less would hardly lower the noise
_TOLERATED_NOISE = 1.5  # percent
_MIN_NOISE = 0.1  # percent
_SAMPLES = 20_000  # pixels
_MIX_PERCENTILES = (2, 98)  # beyond them are specks, and nuclei that were missed
_RAYS, _RAY_NUCLEI = 16, 200
_OVERSHOOT = 0.7  # how far a ray goes on when another nucleus has become the nearest
_INVERTING_ODDS = 1.3  # light on dark is the commoner
_WALL_WIDTH = 1.2
_WALL_NOISES = 6  # the least depth of walls, in standard deviations of the noise
_WALLED_SHARE = 0.8  # of the rays
_BACKGROUND_WIDTH = 10
_BACKGROUND_QUANTILE, _BACKGROUND_ROUNDS = 0.1, 12
_BACKGROUND_BLOCK = 0.5
_HAZE_SLOPE = 0.12  # of the typical cell's level, over one radius
_HAZE_BLUR, _SLOPE_BLUR = 1.0, 0.15
_LOW_SHARE = 0.1  # of a flat patch, for all of it to be background
_MIN_BARE = 0.002  # the share of bare pixels nearby below which the lift fades out
_SOBEL_GAIN = 8
_NOISE_SPAN = 5  # standard deviations from its troughs to its peaks


class Surroundings(NamedTuple):
    """Where each pixel lies among the nuclei."""

    nearest: np.ndarray  # the place of the nearest nucleus
    away: np.ndarray  # the distance from it, in pixels
    radius: float  # of the typical nucleus, in pixels
    places: int  # how many there are, with 0

    @classmethod
    def of(cls, seeds: np.ndarray, steps: np.ndarray) -> "Surroundings":
        """Survey a label image of nuclei, whose pixels have the height and width `steps`."""
        away, indices = ndi.distance_transform_edt(seeds <= 0, steps, return_indices=True)
        areas = np.bincount(seeds[seeds > 0])
        radius = max(float(np.sqrt(np.median(areas[areas > 0]) / np.pi)), _MIN_RADIUS)
        return cls(seeds[tuple(indices)], away.astype(np.float32), radius, len(areas))

    @property
    def nuclear(self) -> np.ndarray:
        """The mask of the nuclei with their rims."""
        return self.away <= RIM

    def collar_levels(self, plane: np.ndarray, quantile: float = _COLLAR_QUANTILE) -> np.ndarray:
        """Return by place the level in a band round each nucleus, or 0 if there is no room."""
        collar = (self.away > RIM) & (self.away <= RIM + _COLLAR * self.radius)
        places, values = self.nearest[collar], plane[collar]
        sizes = np.bincount(places, minlength=self.places)
        chosen = np.cumsum(sizes) - sizes + (quantile * sizes).astype(int)
        levels = np.zeros(self.places, np.float32)
        levels[sizes > 0] = values[np.lexsort((values, places))[chosen[sizes > 0]]]
        return levels

    def levelled(self, plane: np.ndarray) -> np.ndarray:
        """Return the plane with each nucleus at the level of its collar."""
        return np.where(self.nuclear, self.collar_levels(plane)[self.nearest], plane)


class Stain(NamedTuple):
    """A stain, turned so that cells are lighter than what parts them."""

    plane: np.ndarray
    valleys: np.ndarray  # how far each pixel lies below both banks of a narrow valley
    noise: float  # the plane's standard deviation
    blur: float  # pixels
    wall_depth: float | None  # the typical valley's, if cells are known only by their borders


def read_stain(image: NormalisedImage, around: Surroundings) -> Stain:
    """Learn from rays out of the nuclei whether cells are light or dark, and filled or walled."""
    plane = _one_channel(image, around)
    white_noise = float(equivalent_white_noise(plane[image.data_box][..., None])[0])
    left_by_unit_blur = white_noise / (2 * np.sqrt(np.pi))
    sigma = min(left_by_unit_blur / _TOLERATED_NOISE, _MAX_BLUR * around.radius)
    sigma = max(sigma, _MIN_BLUR * around.radius, _PIXEL_BLUR)
    plane = blur(plane, sigma)
    noise = max(left_by_unit_blur / sigma, _MIN_NOISE)

    places, rays = _rays(around)
    changes = plane.ravel()[rays] - around.collar_levels(plane, 0.5)[places, None, None]
    falls, rises = (np.median((sign * changes).max(2), axis=1).sum() for sign in (-1, 1))
    if rises > _INVERTING_ODDS * falls:
        plane, changes = -plane, -changes

    # A nucleus may be darker or lighter than its cell, and its edge must not hold the cell back.
    valleys = ndi.black_tophat(
        around.levelled(plane), 2 * round(_WALL_WIDTH * around.radius / 2) + 1
    )
    depths = -changes.min(2)
    lowest = np.take_along_axis(rays, changes.argmin(2)[..., None], 2)[..., 0]
    is_deep = depths > _WALL_NOISES * noise
    is_narrow = valleys.ravel()[lowest] > depths / 2
    walled = is_deep.mean() > 0.5 and is_narrow[is_deep].mean() > _WALLED_SHARE
    return Stain(
        plane, valleys, noise, sigma, float(np.median(depths[is_deep])) if walled else None
    )


def _one_channel(image: NormalisedImage, around: Surroundings) -> np.ndarray:
    """Mix the channels in the way that varies most outside the nuclei."""
    values = image.values()
    if image.channels == 1:
        return values[..., 0]
    samples = values[~around.nuclear]
    if len(samples) < 2:
        return values[..., 0]
    samples = samples[:: len(samples) // _SAMPLES + 1]
    samples = np.clip(samples, *np.percentile(samples, _MIX_PERCENTILES, axis=0))
    mix = np.linalg.eigh(np.cov(samples.T))[1][:, -1]
    mix = mix * np.sign(mix[0] or 1) if image.rgb else np.abs(mix)
    return values @ mix.astype(np.float32)


def _rays(around: Surroundings) -> tuple[np.ndarray, np.ndarray]:
    """Return some nuclei's places, and the flat indices (nuclei, rays, steps) of rays from them.

    A ray has only pixels outside the nuclei. Its other steps repeat its first such pixel.
    """
    shape = around.away.shape
    rows, columns = np.nonzero(around.away == 0)
    owners = around.nearest[rows, columns]
    areas = np.bincount(owners)
    places = np.flatnonzero(areas)
    places = places[:: len(places) // _RAY_NUCLEI + 1]
    angles = np.linspace(0, 2 * np.pi, _RAYS, endpoint=False)[:, None]
    lengths = np.arange(REACH * around.radius)
    points = []
    for along, direction in ((rows, np.sin(angles)), (columns, np.cos(angles))):
        centres = np.bincount(owners, along)[places] / areas[places]
        points.append(np.rint(centres[:, None, None] + direction * lengths).astype(int))
    rays = np.ravel_multi_index(points, shape, mode="clip")
    is_inside = (points[0] >= 0) & (points[0] < shape[0]) & (points[1] >= 0)
    is_inside &= points[1] < shape[1]
    abroad = np.cumsum(around.nearest.ravel()[rays] != places[:, None, None], axis=2)
    usable = is_inside & (abroad <= _OVERSHOOT * around.radius) & ~around.nuclear.ravel()[rays]
    first = np.take_along_axis(rays, usable.argmax(2)[..., None], 2)
    return places, np.where(usable, rays, first)


def above_background(stain: Stain, around: Surroundings) -> np.ndarray:
    """Subtract uneven light and haze from the stain."""
    factor = max(int(_BACKGROUND_BLOCK * around.radius), 1)
    plane = around.levelled(stain.plane)
    blocks = shrink(plane[..., None], factor)[..., 0]
    light = _quadric_under(blocks, stain.noise)
    width = round(_BACKGROUND_WIDTH * around.radius / factor)
    too_wide = ndi.uniform_filter(ndi.grey_opening(blocks - light, width), width // 2)
    grid, pixels = Grid.of(blocks, factor), Grid.of(plane)
    floor = grid.resample(light + too_wide, pixels)
    height = plane - floor

    # That surface runs under the noise and under any haze, so it is lifted onto what is bare.
    bare = _bare(height, stain, around)
    sums = shrink(np.dstack([height * bare, bare]), factor)
    sums = blur(sums, _HAZE_BLUR * around.radius / factor)
    lift = sums[..., 0] / (sums[..., 1] + _MIN_BARE)
    return stain.plane - floor - grid.resample(lift, pixels)


def slopes(plane: np.ndarray) -> np.ndarray:
    """Return how steep a plane is, by the pixel."""
    return np.hypot(ndi.sobel(plane, 0), ndi.sobel(plane, 1)) / _SOBEL_GAIN


def _bare(height: np.ndarray, stain: Stain, around: Surroundings) -> np.ndarray:
    """Return the background: what is low, and what a gentle slope joins to that."""
    is_low = height < _NOISE_SPAN * stain.noise
    gentle = _HAZE_SLOPE * np.median(around.collar_levels(height)[1:]) / around.radius
    is_flat = slopes(blur(height, _SLOPE_BLUR * around.radius)) < gentle
    flats, count = ndi.label(is_flat & (around.away > around.radius))
    areas = np.bincount(flats.ravel())
    is_bare = np.bincount(flats[is_low], minlength=count + 1) > _LOW_SHARE * areas
    is_bare[0] = False
    return is_low | is_bare[flats]


def _quadric_under(blocks: np.ndarray, noise: float) -> np.ndarray:
    """Fit a quadric that few values lie below, by reweighted least squares."""
    y, x = np.meshgrid(*(np.linspace(-1, 1, size) for size in blocks.shape), indexing="ij")
    basis = np.stack([np.ones_like(y), y, x, y * y, x * x, x * y], axis=-1).reshape(blocks.size, -1)
    few = np.s_[:: blocks.size // _SAMPLES + 1]
    values, weights = blocks.ravel()[few], np.ones(len(basis[few]))
    for _ in range(_BACKGROUND_ROUNDS):
        weighted = basis[few].T * weights
        terms = np.linalg.lstsq(weighted @ basis[few], weighted @ values)[0]
        residuals = values - basis[few] @ terms
        weights = np.where(residuals > 0, _BACKGROUND_QUANTILE, 1 - _BACKGROUND_QUANTILE)
        weights /= np.abs(residuals) + noise
    return (basis @ terms).reshape(blocks.shape)
