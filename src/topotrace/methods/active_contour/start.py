"""Bringing any input to a state from which the guarantees hold."""

from collections.abc import Sequence

import numpy as np
import shapely
from scipy import ndimage as ndi

from topotrace.curves.overlap import GAP, frame_of, neighbours, polygons_in, valid_area, without
from topotrace.curves.raster import rasterise
from topotrace.curves.region import Region
from topotrace.curves.trace import from_labels
from topotrace.topology.betti import betti, label_holes, largest_piece


def starting_regions(
    regions: Sequence[Region], obstacles: Sequence[Region], shape: tuple[int, int]
) -> list[Region | None]:
    """Each region made valid, clear of obstacles and earlier regions, and true to its pixels.

    None stands for one that has no room: off the image, covered, or smaller than a pixel.
    """
    frame = frame_of(shape)
    areas = [valid_area(region) for region in (*obstacles, *regions)]
    nearby = neighbours(areas[len(obstacles) :], areas, reach=3)
    starts: list[Region | None] = []
    for index, (region, near) in enumerate(zip(regions, nearby, strict=True), len(obstacles)):
        others = [areas[i] for i in near if i < index]
        area = areas[index] if frame.covers(areas[index]) else areas[index].intersection(frame)
        start = _largest(region, without(area, others))
        if start is not None and not _true_to_pixels(start, shape):
            start = _widened(start, others, shape)
        areas[index] = shapely.Polygon() if start is None else start.polygon
        starts.append(start)
    return starts


def _largest(region: Region, area: shapely.Geometry) -> Region | None:
    if area is region.polygon:
        return region
    parts = polygons_in(area)
    return region.shaped(parts[0]) if parts else None


def _true_to_pixels(region: Region, shape: tuple[int, int]) -> bool:
    mask = rasterise(region, shape)[1]
    return bool(mask.any()) and betti(mask) == (1, len(region.holes))


def _widened(
    region: Region, others: Sequence[shapely.Geometry], shape: tuple[int, int]
) -> Region | None:
    """Redraw a region whose walls, necks or holes slip between the pixel centres."""
    corner = np.maximum(np.floor(region.outline.min(0)) - 2, 0).astype(int)
    size = np.minimum(np.ceil(region.outline.max(0)) + 3, shape).astype(int) - corner

    def pixels(area: shapely.Geometry) -> np.ndarray:
        mask = np.zeros(size, bool)
        for part in polygons_in(shapely.transform(area, lambda points: points - corner)):
            window, inside = rasterise(region.shaped(part), size.tolist())
            mask[window] |= inside
        return mask

    # A traced outline stays within half a pixel of its pixels, so these keep it off the others.
    crowded = pixels(shapely.union_all([other.buffer(0.51 + GAP) for other in others]))
    holes = [shapely.Polygon(hole) for hole in region.holes]
    cores = [
        tuple(np.round(shapely.maximum_inscribed_circle(hole).coords[0] - corner).astype(int))
        for hole in holes
    ]
    own = pixels(region.polygon)
    options = []
    for width in (0, 0.75, 1.5):  # at 0.75, any thin part holds a 4-connected line of pixels
        mask = pixels(region.polygon.buffer(width)) & ~crowded
        for core in cores:
            mask[tuple(np.minimum(core, size - 1))] = False
        mask = largest_piece(mask)
        gaps, count = label_holes(mask)
        wanted = {gaps[tuple(np.minimum(core, size - 1))] for core in cores}
        mask |= np.isin(gaps, list(set(range(1, count + 1)) - wanted)) & ~crowded
        if mask.any():
            mask = largest_piece(mask)
            lost = (own & ~ndi.binary_dilation(mask)).sum() > 0.1 * own.sum()
            options.append((abs(betti(mask)[1] - len(holes)), lost, width, mask))
    for *_, mask in sorted(options, key=lambda option: option[:3]):
        traced = from_labels(mask, smooth=True)[0].polygon
        moved = shapely.transform(traced, lambda points: points + corner)
        result = _largest(region, without(moved, others))
        if result is not None and _true_to_pixels(result, shape):
            return result
    return None
