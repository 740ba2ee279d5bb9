"""The part of an image in which objects are sought. An object is where its middle is."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from topotrace.curves.region import Region, by_label, numbered
from topotrace.errors import TopoTraceError


@dataclass(frozen=True, eq=False)
class SearchArea:
    """All that is `within` some regions, or the whole plane if that is None, less `without`."""

    within: Sequence[Region] | None = None
    without: Sequence[Region] = ()

    @classmethod
    def of(
        cls, within: Iterable[Region] | Region | None, without: Iterable[Region] | Region | None
    ) -> "SearchArea | None":
        """Check a caller's regions. The result is None if there is no restriction."""
        if within is None and without is None:
            return None
        return cls(_listed(within, "within"), _listed(without, "without") or ())

    @cached_property
    def _inside(self) -> shapely.Geometry | None:
        return None if self.within is None else union_of(self.within)

    @cached_property
    def _left_out(self) -> shapely.Geometry:
        return union_of(self.without)

    def mapped(self, change: Callable[[Region], Region]) -> "SearchArea":
        """Return the area in other coordinates."""
        within = None if self.within is None else list(map(change, self.within))
        return SearchArea(within, list(map(change, self.without)))

    def holds(self, points: np.ndarray) -> np.ndarray:
        """Tell which of the (N, 2) points lie in the area."""
        is_held = ~shapely.intersects_xy(self._left_out, points)
        if self._inside is not None:
            is_held &= shapely.intersects_xy(self._inside, points)
        return is_held

    def meets(self, shape: shapely.Geometry) -> bool:
        """Tell whether a shape may reach into the area."""
        is_inside = self._inside is None or self._inside.intersects(shape)
        return bool(is_inside and not self._left_out.covers(shape))

    def part_of(self, shape: shapely.Geometry) -> shapely.Geometry:
        """Return as much of a shape as lies in the area."""
        inside = shape if self._inside is None else shape.intersection(self._inside)
        return inside.difference(self._left_out)

    def kept(self, regions: Sequence[Region]) -> list[Region]:
        """Return the regions of the objects in the area. One without a label is an object."""
        labelled = numbered(regions)
        objects = by_label(labelled)
        is_held = dict(zip(objects, self.holds(centroids(objects.values())), strict=True))
        pairs = zip(regions, labelled, strict=True)
        return [region for region, each in pairs if is_held[each.label or 0]]


def centroids(objects: Iterable[Sequence[Region]]) -> np.ndarray:
    """Return the centroid of each object's pieces, as (N, 2)."""
    shapes = [shapely.MultiPolygon([piece.polygon for piece in pieces]) for pieces in objects]
    return shapely.get_coordinates(shapely.centroid(np.array(shapes, object)))


def union_of(regions: Iterable[Region]) -> shapely.Geometry:
    """Return the area that any of the regions covers, ready for many tests."""
    polygons = np.array([region.polygon for region in regions], object)
    union = shapely.union_all(shapely.make_valid(polygons))
    shapely.prepare(union)
    return union


def _listed(given: Iterable[Region] | Region | None, name: str) -> list[Region] | None:
    if given is None:
        return None
    regions = list(given) if isinstance(given, Iterable) else [given]
    if not all(isinstance(each, Region) for each in regions):
        raise TopoTraceError(
            f"{name} takes regions. Make them with Region, from_labels or read_regions."
        )
    return regions
