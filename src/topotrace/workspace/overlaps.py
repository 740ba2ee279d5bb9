"""Matching regions by their overlap, so that an object that is outlined anew keeps its id."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import shapely

from topotrace.curves.region import Region
from topotrace.workspace.objects import Change, objects_from

_HALF = 0.5


class Overlap(NamedTuple):
    """Two regions on one plane that may share much of their areas."""

    region: Region
    other: Region

    @property
    def is_most_of_either(self) -> bool:
        return self._shares_over(_HALF * min(self.region.area, self.other.area))

    @property
    def is_most_of_both(self) -> bool:
        """Whether their intersection over union is above a half."""
        return self._shares_over((self.region.area + self.other.area) * _HALF / (1 + _HALF))

    def _shares_over(self, area: float) -> bool:
        a, b = self
        if a.polygon is b.polygon:
            return a.area > area
        # What does not fit into their two boxes must be shared, which spares most intersections.
        room = _shared_box_area(a, a) + _shared_box_area(b, b) - _shared_box_area(a, b)
        return a.area + b.area - room > area or a.polygon.intersection(b.polygon).area > area


def large_overlaps(regions: Sequence[Region], others: Sequence[Region]) -> list[Overlap]:
    """Return the pairs that may share most of the smaller one's area."""
    if not (regions and others):
        return []
    tree = shapely.STRtree([other.polygon for other in others])
    indices = tree.query([region.polygon for region in regions]).T.tolist()
    pairs = ((regions[i], others[j]) for i, j in indices)
    return [
        Overlap(a, b)
        for a, b in pairs
        if a.lies_in == b.lies_in and _shared_box_area(a, b) >= _HALF * min(a.area, b.area)
    ]


def _shared_box_area(a: Region, b: Region) -> float:
    height = min(a.bounds[2], b.bounds[2]) - max(a.bounds[0], b.bounds[0])
    width = min(a.bounds[3], b.bounds[3]) - max(a.bounds[1], b.bounds[1])
    return height * width


def matched_changes(found: Sequence[Region], replaced: Sequence[Region]) -> list[Change]:
    """Return a change for each object found, in place of the old one that it overlaps most.

    An old object that nothing was matched with goes with the new one that overlaps it most, as
    when two are connected. If there is none, it is in no change.
    """
    new, old = objects_from(found), objects_from(replaced)
    matched: dict[int, int] = {}  # for each old object, a new one
    replaced_by_each: list[list[Region]] = [[] for _ in new]
    pairs = [pair for pair, area in _shared_areas(new, old).most_common() if area > 0]
    for only_first in (True, False):
        for i, j in pairs:
            if j not in matched and not (only_first and replaced_by_each[i]):
                matched[j] = i
                replaced_by_each[i] += old[j]
    return [Change(pieces, before) for pieces, before in zip(new, replaced_by_each, strict=True)]


def _shared_areas(new: list[list[Region]], old: list[list[Region]]) -> Counter[tuple[int, int]]:
    ours = [(number, piece) for number, pieces in enumerate(new) for piece in pieces]
    theirs = [(number, piece) for number, pieces in enumerate(old) for piece in pieces]
    areas: Counter[tuple[int, int]] = Counter()
    if ours and theirs:
        tree = shapely.STRtree([piece.polygon for _, piece in theirs])
        for a, b in tree.query([piece.polygon for _, piece in ours]).T.tolist():
            (i, piece), (j, other) = ours[a], theirs[b]
            if piece.lies_in == other.lies_in:
                areas[i, j] += piece.polygon.intersection(other.polygon).area
    return areas
