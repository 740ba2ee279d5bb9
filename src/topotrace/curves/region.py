"""The region, which every method takes and gives."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import shapely

from topotrace.curves.plane import Plane
from topotrace.curves.rings import side_lengths
from topotrace.errors import TopoTraceError


@dataclass(frozen=True, eq=False, repr=False)
class Region:
    """One piece of an object: a polygon with holes, in (row, column) pixel centres.

    Parameters
    ----------
    outline : (N, 2) array
        In either direction. A repeated end point is dropped.
    holes : sequence of (N, 2) arrays
    label : int, optional
        The object's id. The pieces of one object share it.
    score : float, optional
        How object-like TOP found it; higher is better.
    doubt : float, optional
        How likely it is to need correcting, from 0 to 1. A copy with another outline has none.
    plane : tuple of int
        In a stack, the indices along the axes that the region does not lie in.
    axes : pair of int, optional
        In a stack, the two axes that it lies in, unless they are the last two.
    name, category : str, optional
        As given in ImageJ or QuPath, where the category is the class.
    ruled_category : str, optional
        The class that a rule gave it. While `category` is the same, it is worked out anew
        whenever the object is classed. Any other `category` is a person's choice, and stays.
    group : str, optional
        The group of objects that it is in, such as "nuclei". Regions of different groups may
        overlap. None is the unnamed group.
    parent : int, optional
        The id of the object that it lies in, as a nucleus does in its cell. Measuring works it
        out anew from the outlines.
    mother : int, optional
        In a film, the id of the track that it divided from.
    carried : bool
        It came from another slice and nobody has corrected it, so it may be carried anew.
    invented_wall : bool
        It is a ring only because its topology demanded one: the image does not show all of it.
        Averages leave it out. A correction clears the mark.
    by_hand : bool
        A person drew, clicked or corrected this outline, so its doubt is 0.

    Examples
    --------
    >>> from topotrace import Region
    >>> hole = [(4, 4), (4, 6), (6, 6), (6, 4)]
    >>> ring = Region([(0, 0), (0, 10), (10, 10), (10, 0)], [hole], name="wall")
    >>> ring.area, ring.perimeter
    (96.0, 48.0)
    """

    outline: np.ndarray
    holes: Sequence[np.ndarray] = ()
    _: KW_ONLY
    label: int | None = None
    score: float | None = None
    doubt: float | None = None
    plane: tuple[int, ...] = ()
    axes: tuple[int, int] | None = None
    name: str | None = None
    category: str | None = None
    ruled_category: str | None = None
    carried: bool = False
    by_hand: bool = False
    invented_wall: bool = False
    group: str | None = None
    parent: int | None = None
    mother: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "outline", _as_ring(self.outline, "outline"))
        object.__setattr__(self, "holes", tuple(_as_ring(hole, "hole") for hole in self.holes))
        if self.plane is not Region.plane:  # the default needs no conversion
            object.__setattr__(self, "plane", tuple(map(int, np.atleast_1d(self.plane))))
        object.__setattr__(self, "axes", self.axes and tuple(self.axes))
        if self.label is not None:
            if self.label < 1 or self.label != int(self.label):
                raise TopoTraceError(f"A label is a whole number from 1 up, not {self.label}.")
            object.__setattr__(self, "label", int(self.label))
        if self.doubt is not None and not 0 <= self.doubt <= 1:
            raise TopoTraceError(f"A doubt is a number from 0 to 1, not {self.doubt}.")
        for relation in ("parent", "mother"):
            if (other := getattr(self, relation)) is not None:
                if other < 1 or other != int(other):
                    raise TopoTraceError(f"A {relation} is another object's label, not {other}.")
                object.__setattr__(self, relation, int(other))

    @classmethod
    def unchecked(
        cls, outline: np.ndarray, holes: Sequence[np.ndarray], score: float | None
    ) -> "Region":
        """Make a region quickly, of read-only float rings that are known to be in order."""
        region = object.__new__(cls)
        vars(region).update(outline=outline, holes=tuple(holes), score=score)
        return region

    def __repr__(self) -> str:
        return f"Region({len(self.outline)} points, {len(self.holes)} holes, label={self.label})"

    @property
    def own_category(self) -> str | None:
        """The class that a person gave it, and not a rule."""
        return None if self.category == self.ruled_category else self.category

    @property
    def rings(self) -> tuple[np.ndarray, ...]:
        """The outline, and then the holes."""
        return (self.outline, *self.holes)

    @cached_property
    def polygon(self) -> shapely.Polygon:
        """The region as a polygon of shapely, whose x is our row."""
        return shapely.Polygon(self.outline, self.holes)

    @cached_property
    def is_valid(self) -> bool:
        """Whether no ring crosses itself or another."""
        return bool(self.polygon.is_valid)

    @cached_property
    def area(self) -> float:
        """The area in square pixels, without the holes."""
        return float(self.polygon.area)

    @cached_property
    def bounds(self) -> tuple[float, float, float, float]:
        """The top, left, bottom and right of the bounding box."""
        return tuple(shapely.bounds(self.polygon).tolist())

    @cached_property
    def perimeter(self) -> float:
        """The length of the outline and of the holes' edges."""
        return float(sum(side_lengths(ring).sum() for ring in self.rings))

    @cached_property
    def lies_in(self) -> Plane:
        """The plane that `plane` and `axes` describe together."""
        return Plane(self.axes, self.plane) if self.axes else Plane.at(self.plane)

    def replace(self, **changes: Any) -> "Region":
        """Return a copy with some fields changed. A new geometry drops the old one's doubt."""
        if "outline" in changes or "holes" in changes:
            changes.setdefault("doubt", None)
        return dataclasses.replace(self, **changes)

    def with_attributes(self, **changes: Any) -> "Region":
        """Change fields other than the geometry and plane, faster than `replace` but unchecked."""
        if all(getattr(self, name) == value for name, value in changes.items()):
            return self
        twin = copy(self)
        vars(twin).update(changes)
        return twin

    def labelled(self, label: int) -> "Region":
        """Return the region with another label."""
        return self.with_attributes(label=label)

    def placed(self, plane: Plane) -> "Region":
        """Return the same outline on another plane."""
        if plane == self.lies_in:
            return self
        return self.replace(
            plane=plane.position, axes=None if plane.spans_last_axes else plane.axes
        )

    def mapped(self, move: Callable[[np.ndarray], np.ndarray]) -> "Region":
        """Return the region with a function applied to each ring's (N, 2) points."""
        return self.replace(outline=move(self.outline), holes=[move(hole) for hole in self.holes])

    def shifted(self, offset: Any) -> "Region":
        """Return the region moved by (rows, columns)."""
        return self.mapped(lambda ring: ring + offset) if np.any(offset) else self

    def shaped(self, polygon: shapely.Polygon) -> "Region":
        """Return the same object with another geometry."""
        outline, *holes = map(shapely.get_coordinates, shapely.get_rings(polygon))
        return self.replace(outline=outline, holes=holes)


def _as_ring(points: Any, name: str) -> np.ndarray:
    ring = np.array(points, dtype=float, order="C")
    if ring.ndim != 2 or ring.shape[1] != 2:
        raise TopoTraceError(f"A region's {name} must have shape (N, 2), not {ring.shape}.")
    if len(ring) > 3 and ring[0, 0] == ring[-1, 0] and ring[0, 1] == ring[-1, 1]:
        ring = ring[:-1]
    if len(ring) < 3 or not np.isfinite(ring).all():
        raise TopoTraceError(f"A region's {name} needs three or more points, all finite.")
    ring.flags.writeable = False
    return ring


def polygons_of(regions: Sequence[Region]) -> list[shapely.Polygon]:
    """Return the regions' polygons. Making and measuring them together is far quicker."""
    if new := [region for region in regions if "polygon" not in vars(region)]:
        rings = [ring for region in new for ring in region.rings]
        ring_of_point = np.repeat(np.arange(len(rings)), [len(ring) for ring in rings])
        owners = np.repeat(np.arange(len(new)), [1 + len(region.holes) for region in new])
        lines = shapely.linearrings(np.concatenate(rings), indices=ring_of_point)
        polygons = shapely.polygons(lines, indices=owners)
        measures = (f(polygons).tolist() for f in (shapely.area, shapely.bounds, shapely.is_valid))
        for region, polygon, area, bounds, is_valid in zip(new, polygons, *measures, strict=True):
            vars(region).update(polygon=polygon, area=area, bounds=tuple(bounds), is_valid=is_valid)
    return [region.polygon for region in regions]


def by_volume(regions: Iterable[Region], depth_axis: int | None) -> dict[Plane, list[Region]]:
    """Group regions under the first slice of their volume. With no depth, a plane is a volume."""
    volumes: dict[Plane, list[Region]] = {}
    for plane, own in by_plane(regions).items():
        first = (
            plane.moved(depth_axis, 0)
            if depth_axis is not None and depth_axis in plane.other_axes
            else plane
        )
        volumes.setdefault(first, []).extend(own)
    return volumes


def by_plane(regions: Iterable[Region]) -> dict[Plane, list[Region]]:
    """Sort regions by the plane that they lie in, keeping their order within each."""
    planes: dict[Plane, list[Region]] = {}
    for region in regions:
        planes.setdefault(region.lies_in, []).append(region)
    return planes


def by_label(regions: Iterable[Region]) -> dict[int, list[Region]]:
    """Sort regions by their label, keeping their order. Those without one are under 0."""
    objects: dict[int, list[Region]] = {}
    for region in regions:
        objects.setdefault(region.label or 0, []).append(region)
    return objects


def on_plane(regions: Iterable[Region], plane: Plane) -> list[Region]:
    """Return those of the regions that lie in a plane."""
    return [region for region in regions if region.lies_in == plane]


def greatest_doubt(pieces: Iterable[Region]) -> float | None:
    """Return an object's doubt, which is that of its most doubtful piece, if any has one."""
    return max((piece.doubt for piece in pieces if piece.doubt is not None), default=None)


def numbered(regions: Iterable[Region]) -> list[Region]:
    """Return the regions, giving those without a label the lowest free ones in order."""
    regions = list(regions)
    taken = {region.label for region in regions}
    free = (label for label in range(1, len(regions) + 1) if label not in taken)
    return [region if region.label else region.labelled(next(free)) for region in regions]
