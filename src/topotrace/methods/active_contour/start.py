"""Bringing any input to a state from which the guarantees hold."""

from collections.abc import Sequence

import numpy as np
import shapely
from scipy import ndimage as ndi

from topotrace.curves.overlap import GAP, frame_of, neighbours, polygons_in, valid_areas, without
from topotrace.curves.raster import rasterise
from topotrace.curves.region import Region
from topotrace.curves.trace import from_labels
from topotrace.topology.betti import betti, label_holes, largest_piece

# These are in pixels.
_NEIGHBOUR_DISTANCE = 3  # a region that is widened may meet others this far off
_WIDENINGS = (0, 0.75, 1.5)  # at 0.75, any thin part holds a 4-connected line of pixels
_WINDOW_MARGIN = 2
_TRACING_ERROR = 0.51  # a traced outline stays within half a pixel of its pixels

_MAX_LOST = 0.1  # the share of its pixels that a redrawn region may lose


def starting_regions(
    regions: Sequence[Region], obstacles: Sequence[Region], shape: tuple[int, int]
) -> list[Region | None]:
    """Make each region valid, clear of obstacles and earlier regions, and true to its pixels.

    None stands for one that has no room: off the image, covered, or smaller than a pixel.
    """
    frame = frame_of(shape)
    areas = valid_areas([*obstacles, *regions])
    nearby = neighbours(areas[len(obstacles) :], areas, _NEIGHBOUR_DISTANCE)
    starts: list[Region | None] = []
    for index, (region, near) in enumerate(zip(regions, nearby, strict=True), len(obstacles)):
        others = [areas[i] for i in near if i < index]
        area = areas[index] if frame.covers(areas[index]) else areas[index].intersection(frame)
        start = _largest_part(region, without(area, others))
        if start is not None and not is_true_to_pixels(start, shape):
            start = _widen(start, others, shape)
        areas[index] = shapely.Polygon() if start is None else start.polygon
        starts.append(start)
    return starts


def _largest_part(region: Region, area: shapely.Geometry) -> Region | None:
    if area is region.polygon:
        return region
    parts = polygons_in(area)
    return region.shaped(parts[0]) if parts else None


def is_true_to_pixels(region: Region, shape: tuple[int, int]) -> bool:
    """Return whether the region's pixels make one piece with as many holes as its polygon."""
    mask = rasterise(region, shape)[1]
    return bool(mask.any()) and betti(mask) == (1, len(region.holes))


def _widen(
    region: Region, others: Sequence[shapely.Geometry], shape: tuple[int, int]
) -> Region | None:
    """Redraw a region whose walls, necks or holes slip between the pixel centres."""
    corner = np.maximum(np.floor(region.outline.min(0)) - _WINDOW_MARGIN, 0).astype(int)
    size = (
        np.minimum(np.ceil(region.outline.max(0)) + _WINDOW_MARGIN + 1, shape).astype(int) - corner
    )

    def pixels(area: shapely.Geometry) -> np.ndarray:
        mask = np.zeros(size, bool)
        for part in polygons_in(shapely.transform(area, lambda points: points - corner)):
            window, inside = rasterise(region.shaped(part), size.tolist())
            mask[window] |= inside
        return mask

    # Leaving out these pixels keeps the traced outline off the other regions.
    crowded = pixels(shapely.union_all([other.buffer(_TRACING_ERROR + GAP) for other in others]))
    holes = [shapely.Polygon(hole) for hole in region.holes]
    centres = [shapely.maximum_inscribed_circle(hole).coords[0] - corner for hole in holes]
    cores = [tuple(np.minimum(np.round(centre).astype(int), size - 1)) for centre in centres]
    own = pixels(region.polygon)
    masks_by_fault = {}
    for width in _WIDENINGS:
        mask = pixels(region.polygon.buffer(width)) & ~crowded
        for core in cores:
            mask[core] = False
        mask = largest_piece(mask)
        gaps, count = label_holes(mask)
        wanted = {gaps[core] for core in cores}
        mask |= np.isin(gaps, list(set(range(1, count + 1)) - wanted)) & ~crowded
        if mask.any():
            mask = largest_piece(mask)
            lost = (own & ~ndi.binary_dilation(mask)).sum() > _MAX_LOST * own.sum()
            wrong_holes = abs(betti(mask)[1] - len(holes))
            masks_by_fault[wrong_holes, lost, width] = mask
    for fault in sorted(masks_by_fault):
        traced = from_labels(masks_by_fault[fault], smooth=True)[0].polygon
        moved = shapely.transform(traced, lambda points: points + corner)
        result = _largest_part(region, without(moved, others))
        if result is not None and is_true_to_pixels(result, shape):
            return result
    return None
