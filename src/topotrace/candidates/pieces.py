"""Telling which of the chosen regions belong to one object. Groups keep the order of their best."""

from collections.abc import Sequence

import numpy as np
import shapely

from topotrace.curves.overlap import neighbours
from topotrace.curves.region import Region

Pieces = list[Region]

_MIN_GAIN = 0.03  # in the share of a hull's outline that arcs run along
_WITHIN_HULL = 0.8  # so much of a lumen lies within the hull of its ring


def join_arcs(regions: Sequence[Region]) -> list[Pieces]:
    """Group the arcs of each broken ring: together they run along more of their hull than apart.

    What a broken ring lies round is its lumen, and is left out.
    """
    groups = _Groups(regions)
    reaches = [0 if region.holes else _width(region) / 2 for region in regions]
    for a, b in _near_pairs(regions, reaches):
        first, second = groups.of(a), groups.of(b)
        if first is not second and not (regions[a].holes or regions[b].holes):
            apart = max(_closedness(first), _closedness(second))
            if _closedness(first + second) > apart + _MIN_GAIN:
                groups.join(a, b)
    return _without_lumens(groups.in_order())


def join_nearest(regions: Sequence[Region], most: int, reach: float | None) -> list[Pieces]:
    """Group the nearest regions first, up to `most` together and `reach` pixels apart.

    Without a reach, two regions may lie as far apart as the larger is wide.
    """
    groups = _Groups(regions)
    for a, b in _near_pairs(regions, [reach or _width(region) for region in regions]):
        first, second = groups.of(a), groups.of(b)
        if first is not second and len(first) + len(second) <= most:
            groups.join(a, b)
    return groups.in_order()


class _Groups:
    def __init__(self, regions: Sequence[Region]) -> None:
        self._regions = regions
        self._group_of = {region: [region] for region in regions}

    def of(self, index: int) -> Pieces:
        return self._group_of[self._regions[index]]

    def join(self, a: int, b: int) -> None:
        joined = self.of(a) + self.of(b)
        self._group_of.update(dict.fromkeys(joined, joined))

    def in_order(self) -> list[Pieces]:
        return list({id(group): group for group in self._group_of.values()}.values())


def _without_lumens(groups: list[Pieces]) -> list[Pieces]:
    areas = [shapely.MultiPolygon([region.polygon for region in group]) for group in groups]
    hulls = [area.convex_hull for area in areas]
    is_open = [not any(region.holes for region in group) for group in groups]

    def is_lumen(index: int, near: list[int]) -> bool:
        enough = _WITHIN_HULL * hulls[index].area
        return is_open[index] and any(
            is_open[other]
            and hulls[other].area > hulls[index].area
            and hulls[other].intersection(hulls[index]).area > enough
            for other in near
        )

    return [groups[i] for i, near in enumerate(neighbours(areas, hulls)) if not is_lumen(i, near)]


def _near_pairs(regions: Sequence[Region], reaches: Sequence[float]) -> list[tuple[int, int]]:
    """Return the pairs that lie within the reach of either, nearest first."""
    if not regions:
        return []
    polygons = np.array([region.polygon for region in regions])
    pairs = shapely.STRtree(polygons).query(polygons, "dwithin", reaches)
    pairs = np.unique(np.sort(pairs[:, pairs[0] != pairs[1]], axis=0), axis=1)
    order = np.argsort(shapely.distance(*polygons[pairs]), kind="stable")
    return list(zip(*pairs[:, order].tolist(), strict=True))


def _width(region: Region) -> float:
    return float(np.hypot(*np.ptp(region.outline, axis=0)))


def _closedness(group: Pieces) -> float:
    """Return the share of the outline of the regions' convex hull that they run along."""
    together = shapely.MultiPolygon([region.polygon for region in group])
    hull = together.convex_hull.exterior
    half_wall = together.area / together.length
    return hull.intersection(together.buffer(half_wall, quad_segs=2)).length / hull.length
