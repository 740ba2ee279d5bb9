"""Making regions valid and disjoint."""

from collections.abc import Sequence

import numpy as np
import shapely

from topotrace.curves.region import Region

# Clipping leaves this gap, in pixels, so that rounding in a file cannot make neighbours overlap.
GAP = 0.02


def polygons_in(geometry: shapely.Geometry) -> list[shapely.Polygon]:
    """The polygons of any geometry, largest first."""
    parts = shapely.get_parts(shapely.get_parts(geometry))
    return sorted((part for part in parts if part.area > 0), key=lambda part: -part.area)


def valid_area(region: Region) -> shapely.Geometry:
    """All that the region encloses, as a valid geometry even if its outline crosses itself."""
    if region.is_valid:
        return region.polygon
    return shapely.make_valid(region.polygon, method="structure", keep_collapsed=False)


def valid_pieces(region: Region) -> list[Region]:
    """The region itself, or the valid pieces of a self-crossing one."""
    if region.is_valid:
        return [region]
    return [region.shaped(part) for part in polygons_in(valid_area(region))]


def frame_of(shape: Sequence[int]) -> shapely.Polygon:
    return shapely.box(-0.5, -0.5, shape[0] - 0.5, shape[1] - 0.5)


def without(area: shapely.Geometry, others: Sequence[shapely.Geometry]) -> shapely.Geometry:
    """What is left of `area` clear of the others."""
    for other in others:
        if shapely.dwithin(area, other, GAP / 2):
            area = area.difference(other.buffer(GAP, quad_segs=1))
    return area


def disjoint(regions: Sequence[Region], fixed: Sequence[Region] = ()) -> list[list[Region]]:
    """The valid pieces of each region that are clear of the fixed and of the earlier ones."""
    if len(fixed) > 100 and regions:
        near = neighbours([r.polygon for r in regions], [r.polygon for r in fixed])
        fixed = [fixed[index] for index in sorted(set().union(*near))]
    areas = [valid_area(region) for region in (*fixed, *regions)]
    earlier: list[list[int]] = [[] for _ in regions]
    if regions:
        pairs = shapely.STRtree(areas).query(areas[len(fixed) :], "dwithin", GAP / 2)
        for mine, other in pairs[:, pairs[1] < pairs[0] + len(fixed)].T.tolist():
            earlier[mine].append(other)
    results = []
    for index, (region, others) in enumerate(zip(regions, earlier, strict=True), len(fixed)):
        area = without(areas[index], [areas[other] for other in others])
        if area is region.polygon:
            results.append([region])
            continue
        parts = polygons_in(area)
        crumb = max(0.05 * parts[0].area, 1) if parts and others else 0
        results.append([region.shaped(part) for part in parts if part.area > crumb])
        areas[index] = area
    return results


def neighbours(
    areas: Sequence[shapely.Geometry], others: Sequence[shapely.Geometry], reach: float = GAP
) -> list[list[int]]:
    """For each area, the indices of the others whose bounding boxes come within `reach`."""
    found: list[list[int]] = [[] for _ in areas]
    if len(areas) and len(others):
        boxes = shapely.box(*(shapely.bounds(areas) + reach * np.array([-1, -1, 1, 1])).T)
        for mine, theirs in shapely.STRtree(others).query(boxes).T.tolist():
            found[mine].append(theirs)
    return found
