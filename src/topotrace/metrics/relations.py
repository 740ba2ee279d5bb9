"""Which object lies in which: parents, descendants and nuclei."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import median
from weakref import WeakKeyDictionary

import numpy as np
import shapely

from topotrace.curves.plane import Plane
from topotrace.curves.region import Region, by_plane, numbered

GroupName = str | None  # None is the main group

_INSIDE = 0.5  # an object lies in whatever holds more than this share of it

# Regions never change, so what two have in common is worked out once while both live.
_common_areas: WeakKeyDictionary[Region, WeakKeyDictionary[Region, float]] = WeakKeyDictionary()


def related(regions: Iterable[Region]) -> list[Region]:
    """Return the regions in order, numbered, and with a parent wherever one can be found.

    An object with no parent gets the smallest larger object of another group on its plane that
    holds most of it.
    """
    regions = numbered(regions)
    parents = {plane: Family(own).parents for plane, own in by_plane(regions).items()}
    return [
        region.with_attributes(parent=parents[region.lies_in].get(region.label or 0))
        for region in regions
    ]


class Family:
    """The objects of one plane by id, and how they hold one another."""

    def __init__(self, regions: Sequence[Region]) -> None:
        self.objects: dict[int, list[Region]] = {}
        self.areas: dict[int, float] = defaultdict(float)
        for region in regions:
            self.objects.setdefault(region.label or 0, []).append(region)
            self.areas[region.label or 0] += region.area
        self.groups = {label: pieces[0].group for label, pieces in self.objects.items()}
        self.parents: dict[int, int] = {}
        if len(set(self.groups.values())) > 1:
            self._find_parents(regions)
        self.children: dict[int, list[int]] = {}
        for child, parent in self.parents.items():
            if parent in self.objects and parent != child:
                self.children.setdefault(parent, []).append(child)

    def ancestors(self, label: int) -> list[int]:
        """List an object's parent, the parent's parent and so on, as far as they are here."""
        line = [label]
        while (parent := self.parents.get(line[-1], 0)) in self.objects and parent not in line:
            line.append(parent)
        return line[1:]

    def descendants(self) -> Counter[tuple[int, GroupName]]:
        """Count, by id and group, the objects that lie in each object at any depth."""
        return Counter(
            (ancestor, self.groups[label])
            for label in self.parents
            for ancestor in self.ancestors(label)
        )

    def _find_parents(self, regions: Sequence[Region]) -> None:
        held: dict[tuple[int, int], float] = defaultdict(float)
        for inner, outer in self._possible_pairs(regions):
            held[inner.label or 0, outer.label or 0] += _common_area(inner, outer)
        holders = sorted(
            (self.areas[parent], parent, child)
            for (child, parent), area in held.items()
            if area > _INSIDE * self.areas[child]
        )
        for _, parent, child in holders:
            if child not in self.parents and child not in self.ancestors(parent):
                self.parents[child] = parent

    def _possible_pairs(self, regions: Sequence[Region]) -> Iterator[tuple[Region, Region]]:
        """Yield each orphan's pieces with those of larger objects whose bounding boxes meet."""
        polygons = np.array([region.polygon for region in regions], object)
        areas = np.array([self.areas[region.label or 0] for region in regions])
        for group in set(self.groups.values()):
            is_member = np.array([region.group == group for region in regions])
            has_parent = np.array([region.label in self.parents for region in regions])
            orphans, others = np.flatnonzero(is_member & ~has_parent), np.flatnonzero(~is_member)
            first, second = shapely.STRtree(polygons[others]).query(polygons[orphans])
            inner, outer = orphans[first], others[second]
            is_larger = areas[outer] > areas[inner]
            for small, large in np.column_stack([inner, outer])[is_larger].tolist():
                yield regions[small], regions[large]


def families_of(regions: Iterable[Region]) -> dict[Plane, Family]:
    """Return the family of each plane that has regions, in the planes' order."""
    planes = by_plane(numbered(regions))
    return {plane: Family(planes[plane]) for plane in sorted(planes)}


def nucleus_groups(families: Iterable[Family]) -> dict[GroupName, GroupName]:
    """Return, for each group with children, the group whose children are typically the largest."""
    areas = defaultdict(list)
    for family in families:
        for parent, children in family.children.items():
            for child in children:
                areas[family.groups[parent], family.groups[child]].append(family.areas[child])
    return dict(sorted(areas, key=lambda pair: median(areas[pair])))  # the last of each stands


def smaller_groups(
    families: Iterable[Family], expected: Iterable[GroupName] = ()
) -> set[tuple[GroupName, GroupName]]:
    """Pair each group with those that it could hold, whose objects are typically smaller.

    An `expected` group that has no objects could lie in any.
    """
    areas = defaultdict(list)
    for family in families:
        for label, group in family.groups.items():
            areas[group].append(family.areas[label])
    sizes = dict.fromkeys(expected, 0.0) | {group: median(own) for group, own in areas.items()}
    return {(outer, inner) for outer in sizes for inner in sizes if sizes[inner] < sizes[outer]}


def _common_area(inner: Region, outer: Region) -> float:
    known = _common_areas.get(inner)
    if known is None:
        known = _common_areas[inner] = WeakKeyDictionary()
    if (area := known.get(outer)) is None:
        small, large = valid_polygon(inner), valid_polygon(outer)
        # Testing is quick even for a long outline round many cells; intersecting is not.
        shapely.prepare(large)
        if large.covers(small):
            area = inner.area
        else:
            area = large.intersection(small).area if large.intersects(small) else 0.0
        known[outer] = area
    return area


def valid_polygon(region: Region) -> shapely.Geometry:
    """Return a region's shape, mended if it crosses itself."""
    return region.polygon if region.is_valid else shapely.make_valid(region.polygon)
