"""Which object lies in which, as the outlines and the job say: parents, counts and nuclei."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import permutations
from statistics import median
from weakref import WeakKeyDictionary

import numpy as np
import shapely

from topotrace.curves.plane import Plane
from topotrace.curves.region import Region, by_label, by_plane, by_volume, numbered
from topotrace.errors import TopoTraceError
from topotrace.metrics.columns import Row, count_columns
from topotrace.words import group_title

GroupName = str | None  # None is the unnamed group

_MIN_SHARE_INSIDE = 0.5  # an object lies in whatever holds more than this share of it

# Regions never change, so what two have in common is worked out once while both live.
_common_areas: WeakKeyDictionary[Region, WeakKeyDictionary[Region, float]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Nesting:
    """A job's groups, and which of them are the nuclei of which. Sizes have no say in that."""

    groups: frozenset[GroupName] = frozenset()
    stated: Mapping[GroupName, GroupName] = field(default_factory=dict)  # nuclei, by cells
    regions: frozenset[GroupName] = frozenset()  # these are not in `groups`, and are no parents

    @cached_property
    def cells(self) -> dict[GroupName, GroupName]:
        """Each group that is known to be of cells, with the group of its nuclei."""
        cells, nuclei = self._group_named("cells", "cell"), self._group_named("nuclei", "nucleus")
        return {**({cells: nuclei} if cells and nuclei else {}), **self.stated}

    @cached_property
    def nuclei(self) -> dict[GroupName, GroupName]:
        """The same or, if no pair is known, each group that may be of cells, with its nuclei."""
        if self.cells:
            return self.cells
        if nuclei := self._group_named("nuclei", "nucleus"):
            return dict.fromkeys(self.groups - {nuclei}, nuclei)
        cells = self._group_named("cells", "cell")
        return {cells: None} if cells and None in self.groups else {}

    def including(self, regions: Iterable[Region]) -> "Nesting":
        """Return the nesting with the groups of some regions too."""
        return replace(self, groups=self.groups | {x.group for x in regions} - self.regions)

    def _group_named(self, *words: str) -> str | None:
        return min((name for name in self.groups if name and name.lower() in words), default=None)


NO_JOB = Nesting()


def related(
    regions: Iterable[Region], nesting: Nesting = NO_JOB, depth_axis: int | None = None
) -> list[Region]:
    """Return the regions in order, numbered, and each with the parent that it has on its plane.

    With a `depth_axis`, a solid has one parent on all its slices.
    """
    regions = numbered(regions)
    require_distinct_labels(regions)
    nesting = nesting.including(regions)
    parents: dict[Region, int | None] = {}
    for own in by_volume(regions, depth_axis).values():
        family = Family(own, nesting)
        parents |= {region: family.parents.get(region.label or 0) for region in own}
    return [region.with_attributes(parent=parents[region]) for region in regions]


def require_distinct_labels(regions: Iterable[Region]) -> None:
    """Raise if two groups use one label, which would make one object of two."""
    groups: dict[int | None, GroupName] = {}
    for region in regions:
        if (other := groups.setdefault(region.label, region.group)) != region.group:
            first, second = map(group_title, (other, region.group))
            raise TopoTraceError(
                f"The label {region.label} is used in both {first} and {second}, and each object "
                "needs its own. Add the highest label of one group to those of the other."
            )


class Family:
    """The objects of one plane, or the solids of one volume, and how they hold one another.

    An object lies in each larger one of another group that holds more than half of it. The
    smallest of those is its parent. A cell counts as larger than its nucleus.
    """

    def __init__(self, regions: Sequence[Region], nesting: Nesting) -> None:
        self.nesting = nesting
        self.objects = by_label(regions)
        self.sizes = {
            label: sum(piece.area for piece in pieces) for label, pieces in self.objects.items()
        }
        self.groups = {label: pieces[0].group for label, pieces in self.objects.items()}
        self.inside = self._pairs_inside(regions)  # ids, the inner one first
        self.parents: dict[int, int] = {}
        self.nuclei: dict[int, list[int]] = {}  # by cell
        for inner, outer in self.inside:
            self.parents.setdefault(inner, outer)
            if self._is_nucleus(inner, outer):
                self.nuclei.setdefault(outer, []).append(inner)

    def nucleus_pieces(self, cell: int) -> list[Region]:
        """Return the regions of the nuclei that lie in an object."""
        return [piece for label in self.nuclei.get(cell, ()) for piece in self.objects[label]]

    def counts(self) -> Counter[tuple[int, GroupName]]:
        """Count, by id and group, the objects that lie in each object."""
        return Counter((outer, self.groups[inner]) for inner, outer in self.inside)

    def _is_nucleus(self, inner: int, outer: int) -> bool:
        return (self.groups[outer], self.groups[inner]) in self.nesting.nuclei.items()

    def _pairs_inside(self, regions: Sequence[Region]) -> list[tuple[int, int]]:
        """Pair each object with those that it lies in, the smallest first."""
        held: dict[tuple[int, int], float] = defaultdict(float)
        for own in by_plane(regions).values():
            for small, large in self._possible_pairs(own):
                held[small.label or 0, large.label or 0] += _common_area(small, large)
        pairs = [
            pair for pair, area in held.items() if area > _MIN_SHARE_INSIDE * self.sizes[pair[0]]
        ]
        # A cell that was grown by under a pixel may have no more area than its nucleus.
        ranks = dict(self.sizes)
        in_cells = [pair for pair in pairs if self._is_nucleus(*pair)]
        for _ in self.nesting.nuclei:  # cells may have a group grown round them in turn
            for nucleus, cell in in_cells:
                ranks[cell] = max(ranks[cell], math.nextafter(ranks[nucleus], math.inf))
        pairs.sort(key=lambda pair: (ranks[pair[1]], pair))
        return [(inner, outer) for inner, outer in pairs if ranks[outer] > ranks[inner]]

    def _possible_pairs(self, regions: Sequence[Region]) -> Iterator[tuple[Region, Region]]:
        """Yield a plane's pieces with those that could hold them, where bounding boxes meet."""
        groups: dict[GroupName, list[Region]] = defaultdict(list)
        for region in regions:
            groups[region.group].append(region)
        for inner, outer in permutations([x for x in groups if x not in self.nesting.regions], 2):
            are_cells = (outer, inner) in self.nesting.cells.items()
            tree = shapely.STRtree([region.polygon for region in groups[outer]])
            pairs = tree.query(np.array([region.polygon for region in groups[inner]], object))
            for first, second in pairs.T.tolist():
                small, large = groups[inner][first], groups[outer][second]
                if are_cells or self.sizes[large.label or 0] >= self.sizes[small.label or 0]:
                    yield small, large


def families_of(regions: Iterable[Region], nesting: Nesting = NO_JOB) -> dict[Plane, Family]:
    """Return the family of each plane that has regions, in the planes' order."""
    regions = numbered(regions)
    require_distinct_labels(regions)
    planes, nesting = by_plane(regions), nesting.including(regions)
    return {plane: Family(planes[plane], nesting) for plane in sorted(planes)}


def count_rows(families: Sequence[Family]) -> list[dict[int, Row]]:
    """Return for each family its objects' counts, by id. All of one group have the same columns."""
    counts = [family.counts() for family in families]
    pairs = _could_hold(families) | {
        (family.groups[label], inner)
        for family, own in zip(families, counts, strict=True)
        for label, inner in own
    }
    columns = count_columns(inner for _, inner in pairs)
    return [
        {
            label: {
                name: own[label, inner]
                for inner, name in columns.items()
                if (group, inner) in pairs
            }
            for label, group in family.groups.items()
        }
        for family, own in zip(families, counts, strict=True)
    ]


def _could_hold(families: Sequence[Family]) -> set[tuple[GroupName, GroupName]]:
    """Pair each group with its nuclei, and with those whose objects are typically smaller.

    A group that has no objects could lie in any.
    """
    if not families:
        return set()
    nesting, sizes = families[0].nesting, defaultdict(list)
    for family in families:
        for label, group in family.groups.items():
            sizes[group].append(family.sizes[label])
    medians = {group: median(sizes[group] or [0.0]) for group in nesting.groups}
    by_size = {
        (outer, inner)
        for outer, inner in permutations(medians, 2)
        if medians[inner] < medians[outer]
    }
    reversed_pairs = {(nuclei, cells) for cells, nuclei in nesting.cells.items()}
    return (by_size - reversed_pairs) | set(nesting.cells.items())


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
    """Return a region's shape, repaired if it crosses itself."""
    return region.polygon if region.is_valid else shapely.make_valid(region.polygon)
