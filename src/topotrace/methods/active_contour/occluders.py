"""Finding the places where something hides an object's edge.

A network has an answer for every pixel, even under a bubble, a fold or glare, of which it has
seen no example. Such a place gives itself away in the image: it is broad, and has neither the
object's shade nor the background's. That can only be told where both of those are even.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage as ndi
from skimage.measure import find_contours

from topotrace.curves.raster import Window, rasterise
from topotrace.curves.region import Region
from topotrace.evidence.densities import MAX_LOG_RATIO
from topotrace.evidence.evidence import Evidence
from topotrace.evidence.log_ratio import thinned
from topotrace.imaging.filters import blur, depths
from topotrace.imaging.grid import Grid
from topotrace.imaging.normalised import NormalisedImage

_TOLERATED_NOISE = 2.0  # percent of the image's range
_MIN_CELLS = 100  # in a smaller object, the blur of the edge hides the shade
_SAMPLES = 500  # of each shade
_MARGIN = 0.5  # the surroundings of an object, as a share of its length
_WIDE_MARGIN = 2.5  # once there is an occluder, since most of the object may lie beyond it

# These are shares of the contrast between the object and its background.
_MAX_DEVIATION = 0.08  # the median absolute one, of an even shade
_MIN_DIFFERENCE = 0.25  # of an occluder from both shades
_MIN_VISIBLE_STEP = 0.2  # across an edge that shows through

_MIN_HALF_WIDTH = 3.0  # cells; the transition across any edge is narrower
_HALF_WIDTH_PER_THICKNESS = 0.08
_DISTURBED = 10  # cells
_RIM = 2.0  # cells along an edge, in which the shades of its two sides mix


class Occluder(NamedTuple):
    """The patches of a third shade that touch one region."""

    window: Window  # of the evidence's cells
    grid: Grid  # of that window
    depth: np.ndarray  # each cell's distance from the patches' edge in pixels, or 0 outside them
    log_odds: np.ndarray  # of being the object, by the shade alone; 0 in the patches
    disturbed: np.ndarray  # the cells in and round the patches, where a network is misled
    beyond: np.ndarray  # (N, 2) points on the edges of what may be the object coming out again
    is_taken_for_object: bool  # by the evidence, which would then draw the region over it

    def depth_at(self, points: np.ndarray) -> np.ndarray:
        """Return how far within a patch each of (N, 2) points of the image lies."""
        return self.grid.sample(self.depth, points, fill=0)

    def log_odds_at(self, points: np.ndarray) -> np.ndarray:
        """Return what the image itself shows at (N, 2) points."""
        return self.grid.sample(self.log_odds, points)


def find_occluders(
    image: NormalisedImage,
    evidence: Evidence,
    regions: Sequence[Region],
    obstacles: Sequence[Region],
) -> Iterator[tuple[int, Occluder]]:
    """Yield the index of each region that an occluder touches, with the occluder."""
    grid = evidence.grid
    factor = max(int(grid.spacing), 1)
    values = blur(image.values(factor), image.denoising_blur(factor, _TOLERATED_NOISE))
    values = Grid.of(values, factor).resample(values, grid)
    on_grid = [region.mapped(grid.from_image) for region in (*regions, *obstacles)]
    owners = np.full(grid.shape, -1, np.int32)
    for index, region in enumerate(on_grid):
        window, mask = rasterise(region, grid.shape)
        owners[window][mask] = index

    def occluder_of(index: int, margin: float) -> Occluder | None:
        region = on_grid[index]
        window = _surroundings(region, margin)
        own, free = owners[window] == index, owners[window] < 0
        thickness = 2 * region.area / region.perimeter
        is_object = evidence.inside[window] > 0
        if not (found := _patches(values[window], is_object, own, free, thickness)):
            return None
        patches, log_odds = found
        log_odds[~(own | free)] = -MAX_LOG_RATIO
        log_odds[patches] = 0
        corner = np.add(grid.origin, np.multiply((window[0].start, window[1].start), grid.step))
        cells = Grid(tuple(corner), grid.step, own.shape)
        depth = np.maximum(depths(patches) - _RIM, 0.1) * grid.spacing * (patches & (own | free))
        beyond = _edges_beyond(patches, log_odds > 0, own)
        disturbed = (depths(~patches) <= _DISTURBED) & (own | free)
        is_taken = bool(is_object[patches].mean() > 0.5)
        return Occluder(window, cells, depth, log_odds, disturbed, cells.to_image(beyond), is_taken)

    for index, region in enumerate(on_grid[: len(regions)]):
        if region.area >= _MIN_CELLS and (near := occluder_of(index, _MARGIN)):
            yield index, occluder_of(index, _WIDE_MARGIN) or near


def _surroundings(region: Region, share: float) -> Window:
    margin = share * np.ptp(region.outline, axis=0).max()
    top, left = np.maximum(region.outline.min(axis=0) - margin, 0).astype(int)
    bottom, right = (region.outline.max(axis=0) + margin + 1).astype(int)
    return slice(top, bottom), slice(left, right)


def _patches(
    values: np.ndarray, is_object: np.ndarray, own: np.ndarray, free: np.ndarray, thickness: float
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the broad patches of a third shade that touch an object and show no edge, if any.

    With them come the log odds that each cell has the object's shade and not the background's.
    """
    interior = depths(own & is_object) > _RIM
    sides = [thinned(values[side], _SAMPLES) for side in (interior, free & ~is_object)]
    if not all(map(len, sides)):
        return None
    inside, outside = shades = [np.median(side, axis=0) for side in sides]
    contrast = np.linalg.norm(inside - outside)
    for side, shade in zip(sides, shades, strict=True):
        if np.median(np.linalg.norm(side - shade, axis=1)) >= _MAX_DEVIATION * contrast:
            return None

    from_inside, from_outside = (np.linalg.norm(values - shade, axis=2) for shade in shades)
    is_foreign = (np.minimum(from_inside, from_outside) > _MIN_DIFFERENCE * contrast) & (own | free)
    is_foreign = blur(is_foreign, 1) > 0.5
    half_width = max(_MIN_HALF_WIDTH, _HALF_WIDTH_PER_THICKNESS * thickness)
    cores = depths(is_foreign) > half_width
    if not cores.any():
        return None
    labels, _ = ndi.label(depths(~cores) <= half_width + _RIM)
    patches = np.zeros_like(own)
    for label in np.unique(labels[own & (labels > 0)]):
        patch = labels == label
        within, beyond = values[patch & cores & is_object], values[patch & cores & ~is_object]
        if min(len(within), len(beyond)) >= _MIN_CELLS:
            step = (np.median(within, axis=0) - np.median(beyond, axis=0)) @ (inside - outside)
            if step > _MIN_VISIBLE_STEP * contrast**2:
                continue
        patches |= patch
    log_odds = MAX_LOG_RATIO * (from_outside - from_inside) / contrast
    return (patches, log_odds) if patches.any() else None


def _edges_beyond(patches: np.ndarray, is_object: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Return points on the edges of the pieces of object that patches cut off from a region."""
    beside = ndi.binary_dilation(patches, iterations=2)
    labels, _ = ndi.label(is_object & ~patches)
    pieces = np.isin(labels, np.setdiff1d(labels[beside], [0, *np.unique(labels[own])]))
    return np.concatenate([np.empty((0, 2)), *find_contours(pieces, 0.5, mask=~beside)])
