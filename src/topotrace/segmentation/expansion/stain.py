"""Estimating the polarity, noise and background of the stain round the nuclei."""

import logging
from typing import NamedTuple

import numpy as np
from scipy import ndimage as ndi
from skimage.segmentation import find_boundaries

from topotrace.imaging.filters import blur, shrink
from topotrace.imaging.grid import Grid
from topotrace.imaging.noise import equivalent_white_noise
from topotrace.imaging.normalised import NormalisedImage

logger = logging.getLogger(__name__)

# Lengths are in radii of the typical nucleus, unless they say otherwise.
MAX_DISTANCE = 15  # no cell goes further from a nucleus
_MIN_RADIUS = 4.0  # pixels; a point that marks a nucleus says nothing of its size
_RIM = 2  # pixels round a nucleus that still have its own shade
_RING_WIDTH = 0.5  # of the perinuclear ring, in which a cell's level is measured
_RING_QUANTILE = 0.7  # a slender cell fills less than half of its ring
_MIN_BLUR, _MAX_BLUR = 0.07, 0.3
_PIXEL_BLUR = 0.8  # pixels; less would hardly lower the noise
_TOLERATED_NOISE = 1.5  # percent
_MIN_NOISE = 0.1  # percent
_SAMPLES = 20_000  # pixels
_MIX_PERCENTILES = (2, 98)  # beyond them are specks, and nuclei that were missed
_RAYS, _RAY_NUCLEI = 16, 200
_OVERSHOOT = 0.7  # how far a ray goes on when another nucleus has become the nearest
_INVERTING_ODDS = 1.3  # light on dark is the commoner
_MEMBRANE_WIDTH = 1.2
_MIN_MEMBRANE_SNR = 6  # the minimum depth of membranes, in standard deviations of the noise
_MEMBRANE_RAY_SHARE = 0.8  # of the rays
_BACKGROUND_WIDTH = 10
_BACKGROUND_QUANTILE, _BACKGROUND_ROUNDS = 0.1, 12
_BACKGROUND_BLOCK = 0.5
_HAZE_GRADIENT = 0.12  # of the typical cell's level, over one radius
_HAZE_BLUR, _GRADIENT_BLUR = 1.0, 0.15
_LOW_SHARE = 0.1  # of a flat patch, for all of it to be background
_MIN_BACKGROUND = 0.002  # the share of background nearby below which the offset fades out
_SOBEL_GAIN = 8
_NOISE_SPAN = 5  # standard deviations from its troughs to its peaks


class Voronoi(NamedTuple):
    """The Voronoi partition of an image by its nuclei."""

    nearest: np.ndarray  # the label of the nearest nucleus
    distance: np.ndarray  # the distance from it, in pixels
    radius: float  # of the typical nucleus, in pixels
    label_count: int  # including 0

    @classmethod
    def of(cls, seeds: np.ndarray, steps: np.ndarray) -> "Voronoi":
        """Partition a label image of nuclei, whose pixels have the height and width `steps`."""
        distance, indices = ndi.distance_transform_edt(seeds <= 0, steps, return_indices=True)
        areas = np.bincount(seeds[seeds > 0])
        radius = max(float(np.sqrt(np.median(areas[areas > 0]) / np.pi)), _MIN_RADIUS)
        return cls(seeds[tuple(indices)], distance.astype(np.float32), radius, len(areas))

    @property
    def nuclear(self) -> np.ndarray:
        """The mask of the nuclei with their rims."""
        return self.distance <= _RIM

    def ring_levels(self, plane: np.ndarray, quantile: float = _RING_QUANTILE) -> np.ndarray:
        """Return by label the level in a ring round each nucleus, or 0 if there is no room."""
        ring = (self.distance > _RIM) & (self.distance <= _RIM + _RING_WIDTH * self.radius)
        labels, values = self.nearest[ring], plane[ring]
        sizes = np.bincount(labels, minlength=self.label_count)
        chosen = np.cumsum(sizes) - sizes + (quantile * sizes).astype(int)
        levels = np.zeros(self.label_count, np.float32)
        levels[sizes > 0] = values[np.lexsort((values, labels))[chosen[sizes > 0]]]
        return levels

    def areas(self, cells: np.ndarray) -> np.ndarray:
        """Return by label the number of pixels in a label image."""
        return np.bincount(cells.ravel(), minlength=self.label_count)

    def means(self, plane: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Return by label a plane's mean in a label image, or 0 if the label is absent."""
        sums = np.bincount(cells.ravel(), plane.ravel(), self.label_count)
        return sums / np.maximum(self.areas(cells), 1)

    def outline_means(self, plane: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Return by label a plane's mean along each cell's outline, without the frame."""
        return self.means(plane, cells * find_boundaries(cells, mode="inner"))

    def without_nuclei(self, plane: np.ndarray) -> np.ndarray:
        """Return the plane with each nucleus at the level of its ring."""
        return np.where(self.nuclear, self.ring_levels(plane)[self.nearest], plane)


class Stain(NamedTuple):
    """A stain, inverted if need be so that cells are lighter than what parts them."""

    plane: np.ndarray
    unblurred: np.ndarray
    valleys: np.ndarray  # its black top-hat, which is the depth of narrow dark lines
    noise: float  # the plane's standard deviation
    blur: float  # pixels
    membrane_depth: float | None  # the typical valley's, if cells are known only by their borders


def estimate_stain(image: NormalisedImage, voronoi: Voronoi) -> Stain:
    """Decide from rays whether cells are light or dark, and stained throughout or at membranes."""
    unblurred = _principal_component(image, voronoi)
    white_noise = float(equivalent_white_noise(unblurred[image.data_box][..., None])[0])
    left_by_unit_blur = white_noise / (2 * np.sqrt(np.pi))
    sigma = min(left_by_unit_blur / _TOLERATED_NOISE, _MAX_BLUR * voronoi.radius)
    sigma = max(sigma, _MIN_BLUR * voronoi.radius, _PIXEL_BLUR)
    plane = blur(unblurred, sigma)
    noise = max(left_by_unit_blur / sigma, _MIN_NOISE)

    labels, rays = _rays(voronoi)
    changes = plane.ravel()[rays] - voronoi.ring_levels(plane, 0.5)[labels, None, None]
    falls, rises = (np.median((sign * changes).max(2), axis=1).sum() for sign in (-1, 1))
    is_dark = rises > _INVERTING_ODDS * falls
    if is_dark:
        plane, unblurred, changes = -plane, -unblurred, -changes

    # A nucleus may be darker or lighter than its cell, and its edge must not hold the cell back.
    valleys = ndi.black_tophat(
        voronoi.without_nuclei(plane), 2 * round(_MEMBRANE_WIDTH * voronoi.radius / 2) + 1
    )
    depths = -changes.min(2)
    lowest = np.take_along_axis(rays, changes.argmin(2)[..., None], 2)[..., 0]
    is_deep = depths > _MIN_MEMBRANE_SNR * noise
    is_narrow = valleys.ravel()[lowest] > depths / 2
    has_membranes = is_deep.mean() > 0.5 and is_narrow[is_deep].mean() > _MEMBRANE_RAY_SHARE
    logger.info(
        "Cells are taken to be %s than what parts them, and stained %s.",
        "darker" if is_dark else "lighter",
        "at their membranes" if has_membranes else "throughout",
    )
    membrane_depth = float(np.median(depths[is_deep])) if has_membranes else None
    return Stain(plane, unblurred, valleys, noise, sigma, membrane_depth)


def _principal_component(image: NormalisedImage, voronoi: Voronoi) -> np.ndarray:
    """Project the channels onto their first principal component outside the nuclei."""
    values = image.values()
    if image.channels == 1:
        return values[..., 0]
    samples = values[~voronoi.nuclear]
    if len(samples) < 2:
        return values[..., 0]
    samples = samples[:: len(samples) // _SAMPLES + 1]
    samples = np.clip(samples, *np.percentile(samples, _MIX_PERCENTILES, axis=0))
    mix = np.linalg.eigh(np.cov(samples.T))[1][:, -1]
    mix = mix * np.sign(mix[0] or 1) if image.rgb else np.abs(mix)
    return values @ mix.astype(np.float32)


def _rays(voronoi: Voronoi) -> tuple[np.ndarray, np.ndarray]:
    """Return some nuclei's labels, and the flat indices (nuclei, rays, steps) of rays from them.

    A ray has only pixels outside the nuclei. Its other steps repeat its first such pixel.
    """
    shape = voronoi.distance.shape
    rows, columns = np.nonzero(voronoi.distance == 0)
    owners = voronoi.nearest[rows, columns]
    areas = np.bincount(owners)
    labels = np.flatnonzero(areas)
    labels = labels[:: len(labels) // _RAY_NUCLEI + 1]
    angles = np.linspace(0, 2 * np.pi, _RAYS, endpoint=False)[:, None]
    lengths = np.arange(MAX_DISTANCE * voronoi.radius)
    points = []
    for along, direction in ((rows, np.sin(angles)), (columns, np.cos(angles))):
        centres = np.bincount(owners, along)[labels] / areas[labels]
        points.append(np.rint(centres[:, None, None] + direction * lengths).astype(int))
    rays = np.ravel_multi_index(points, shape, mode="clip")
    is_inside = (points[0] >= 0) & (points[0] < shape[0]) & (points[1] >= 0)
    is_inside &= points[1] < shape[1]
    steps_beyond = np.cumsum(voronoi.nearest.ravel()[rays] != labels[:, None, None], axis=2)
    usable = (
        is_inside & (steps_beyond <= _OVERSHOOT * voronoi.radius) & ~voronoi.nuclear.ravel()[rays]
    )
    first = np.take_along_axis(rays, usable.argmax(2)[..., None], 2)
    return labels, np.where(usable, rays, first)


def above_background(stain: Stain, voronoi: Voronoi) -> np.ndarray:
    """Subtract uneven light and haze from the stain."""
    factor = max(int(_BACKGROUND_BLOCK * voronoi.radius), 1)
    plane = voronoi.without_nuclei(stain.plane)
    blocks = shrink(plane[..., None], factor)[..., 0]
    light = _quadric_under(blocks, stain.noise)
    width = round(_BACKGROUND_WIDTH * voronoi.radius / factor)
    too_wide = ndi.uniform_filter(ndi.grey_opening(blocks - light, width), width // 2)
    grid, pixels = Grid.of(blocks, factor), Grid.of(plane)
    floor = grid.resample(light + too_wide, pixels)
    height = plane - floor

    # That surface runs under the noise and under any haze, so it is offset to the background.
    background = _background_mask(height, stain, voronoi)
    sums = shrink(np.dstack([height * background, background]), factor)
    sums = blur(sums, _HAZE_BLUR * voronoi.radius / factor)
    offset = sums[..., 0] / (sums[..., 1] + _MIN_BACKGROUND)
    return stain.plane - floor - grid.resample(offset, pixels)


def gradient_magnitude(plane: np.ndarray) -> np.ndarray:
    """Return the size of a plane's Sobel gradient, per pixel."""
    return np.hypot(ndi.sobel(plane, 0), ndi.sobel(plane, 1)) / _SOBEL_GAIN


def _background_mask(height: np.ndarray, stain: Stain, voronoi: Voronoi) -> np.ndarray:
    """Return the background: what is low, and what a small gradient joins to that."""
    is_low = height < _NOISE_SPAN * stain.noise
    max_gradient = _HAZE_GRADIENT * np.median(voronoi.ring_levels(height)[1:]) / voronoi.radius
    is_flat = gradient_magnitude(blur(height, _GRADIENT_BLUR * voronoi.radius)) < max_gradient
    flats, count = ndi.label(is_flat & (voronoi.distance > voronoi.radius))
    areas = np.bincount(flats.ravel())
    is_background = np.bincount(flats[is_low], minlength=count + 1) > _LOW_SHARE * areas
    is_background[0] = False
    return is_low | is_background[flats]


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
