"""Making regions valid and disjoint."""

from collections.abc import Sequence

import numpy as np
import shapely

from topotrace.curves.region import Region, polygons_of

# Clipping leaves this gap, in pixels, so that rounding in a file cannot make neighbours overlap.
GAP = 0.02
_FRAGMENT_SHARE = 0.05  # clipping drops a piece that is smaller than this share of the largest
_FEW_FIXED = 100  # of more fixed regions than this, the distant ones are set aside first


def polygons_in(geometry: shapely.Geometry) -> list[shapely.Polygon]:
    """Return the polygons of any geometry, largest first."""
    parts = shapely.get_parts(shapely.get_parts(geometry))
    return sorted((part for part in parts if part.area > 0), key=lambda part: -part.area)


def valid_area(region: Region) -> shapely.Geometry:
    """Return all that a region encloses, as a valid geometry even if its outline crosses itself."""
    if region.is_valid:
        return region.polygon
    return shapely.make_valid(region.polygon, method="structure", keep_collapsed=False)


def valid_areas(regions: Sequence[Region]) -> list[shapely.Geometry]:
    """Return the `valid_area` of many regions."""
    pairs = zip(regions, polygons_of(regions), strict=True)
    return [polygon if region.is_valid else valid_area(region) for region, polygon in pairs]


def valid_pieces(region: Region) -> list[Region]:
    """Return the region itself, or the valid pieces of a self-crossing one."""
    if region.is_valid:
        return [region]
    return [region.shaped(part) for part in polygons_in(valid_area(region))]


def frame_of(shape: Sequence[int]) -> shapely.Polygon:
    """Return the rectangle that an image's pixels cover."""
    return shapely.box(-0.5, -0.5, shape[0] - 0.5, shape[1] - 0.5)


def without(area: shapely.Geometry, others: Sequence[shapely.Geometry]) -> shapely.Geometry:
    """Return the part of `area` that is clear of the others."""
    for other in others:
        if shapely.dwithin(area, other, GAP / 2):
            area = area.difference(other.buffer(GAP, quad_segs=1))
    return area


def disjoint(regions: Sequence[Region], fixed: Sequence[Region] = ()) -> list[list[Region]]:
    """Return each region's valid pieces that are clear of the fixed and the earlier regions."""
    if len(fixed) > _FEW_FIXED and regions:
        near = neighbours(polygons_of(regions), polygons_of(fixed))
        fixed = [fixed[index] for index in sorted(set().union(*near))]
    areas = valid_areas([*fixed, *regions])
    earlier: list[list[int]] = [[] for _ in regions]
    if regions:
        pairs = shapely.STRtree(areas).query(areas[len(fixed) :], "dwithin", GAP / 2)
        is_earlier = pairs[1] < pairs[0] + len(fixed)
        for mine, other in pairs[:, is_earlier].T.tolist():
            earlier[mine].append(other)
    results = []
    for index, (region, others) in enumerate(zip(regions, earlier, strict=True), len(fixed)):
        area = without(areas[index], [areas[other] for other in others])
        if area is region.polygon:
            results.append([region])
            continue
        parts = polygons_in(area)
        min_area = max(_FRAGMENT_SHARE * parts[0].area, 1) if parts and others else 0
        results.append([region.shaped(part) for part in parts if part.area > min_area])
        areas[index] = area
    return results


def neighbours(
    areas: Sequence[shapely.Geometry], others: Sequence[shapely.Geometry], reach: float = GAP
) -> list[list[int]]:
    """For each area, list the others whose bounding boxes come within `reach`, by index."""
    found: list[list[int]] = [[] for _ in areas]
    if len(areas) and len(others):
        boxes = shapely.box(*(shapely.bounds(areas) + reach * np.array([-1, -1, 1, 1])).T)
        for mine, theirs in shapely.STRtree(others).query(boxes).T.tolist():
            found[mine].append(theirs)
    return found
