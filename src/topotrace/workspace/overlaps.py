"""Finding the regions that are much the same as others."""

from collections.abc import Sequence
from typing import NamedTuple

import shapely

from topotrace.curves.region import Region

_MOST = 0.5


class Overlap(NamedTuple):
    """Two regions on one plane, and the area that they share."""

    region: Region
    other: Region
    shared: float

    @property
    def is_most_of_either(self) -> bool:
        return self.shared > _MOST * min(self.region.area, self.other.area)

    @property
    def is_most_of_both(self) -> bool:
        return self.shared > _MOST * (self.region.area + self.other.area - self.shared)


def large_overlaps(regions: Sequence[Region], others: Sequence[Region]) -> list[Overlap]:
    """Return the pairs that may share most of the smaller one's area."""
    if not (regions and others):
        return []
    tree = shapely.STRtree([other.polygon for other in others])
    indices = tree.query([region.polygon for region in regions]).T.tolist()
    pairs = ((regions[i], others[j]) for i, j in indices)
    return [
        Overlap(a, b, a.area if a.polygon is b.polygon else a.polygon.intersection(b.polygon).area)
        for a, b in pairs
        if a.lies_in == b.lies_in and _shared_box_area(a, b) >= _MOST * min(a.area, b.area)
    ]


def _shared_box_area(a: Region, b: Region) -> float:
    height = min(a.bounds[2], b.bounds[2]) - max(a.bounds[0], b.bounds[0])
    width = min(a.bounds[3], b.bounds[3]) - max(a.bounds[1], b.bounds[1])
    return height * width
