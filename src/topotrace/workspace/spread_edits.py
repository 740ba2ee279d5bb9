"""Split, Merge and Fill holes, made on one plane and repeated on an object's other planes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import shapely

from topotrace.curves.joining import joined
from topotrace.curves.overlap import polygons_in, valid_area
from topotrace.curves.plane import Plane
from topotrace.curves.region import Region, by_plane, on_plane
from topotrace.imaging.source import ImageSource
from topotrace.imaging.stacks import depth_axis_of, time_axis_of
from topotrace.interactive.split_transfer import Parts, split_like
from topotrace.workspace import edits, stack_edits
from topotrace.workspace.edits import Edited
from topotrace.workspace.objects import Change, GroupName
from topotrace.workspace.work import Work

Extent = Literal["plane", "solid", "onward"]

_TOUCHING = 2.0  # pixels; outlines this near each other are merged into one piece


class Scope(NamedTuple):
    """The planes that an edit acts on. `time` and `depth` are places among a plane's indices."""

    plane: Plane
    extent: Extent = "plane"
    time: int | None = None
    depth: int | None = None

    @classmethod
    def of(cls, source: ImageSource, plane: Plane, extent: Extent = "plane") -> "Scope":
        places: dict[int | None, int] = {axis: i for i, axis in enumerate(plane.other_axes)}
        return cls(
            plane, extent, places.get(time_axis_of(source)), places.get(depth_axis_of(source))
        )

    def frame_of(self, plane: Plane) -> int:
        return 0 if self.time is None else plane.position[self.time]

    def slice_of(self, plane: Plane) -> int:
        return 0 if self.depth is None else plane.position[self.depth]

    def other_regions(self, work: Work, label: int) -> list[Region]:
        """Return an object's regions on the planes in scope, apart from the one in view."""
        if self.extent == "plane" or label not in work.objects:
            return []
        now = self.frame_of(self.plane)
        return [
            region
            for region in work.objects[label].regions
            if region.lies_in != self.plane
            and region.lies_in.axes == self.plane.axes
            and (frame := self.frame_of(region.lies_in)) >= now
            and (frame == now or self.extent == "onward")
        ]


def spread_split(before: Work, edited: Edited, scope: Scope) -> Edited:
    """Divide the split objects on their other planes too, between the same ids."""
    work, changes, families = edited.work, [], _split_parts(before, edited, scope.plane)
    for label, parts in families.items():
        planes = by_plane(scope.other_regions(work, label))
        for plane, shares in _split_planes(planes, parts, scope):
            if list(shares) == [label]:
                continue
            old = planes[plane]
            for owner, area in shares.items():
                changes.append(Change(_shaped_like(old[0], area), old, owner))
    if not changes:
        return edited
    edited = edits.edit_between(before, work.apply(changes))
    work = edited.work
    for label, parts in families.items():
        work = _with_daughters_shared(work, {label}, list(parts), scope)
    return edited._replace(work=work)


def spread_merge(before: Work, merged: Sequence[Region], edited: Edited, scope: Scope) -> Edited:
    """Give the merged object the others' regions on their other planes, joined where they meet."""
    work, label = edited.work, edited.regions[0].label or 0
    absorbed = sorted({r.label or 0 for r in merged if before.is_accepted(r)} - {label})
    moved = by_plane(region for each in absorbed for region in scope.other_regions(work, each))
    if not moved:
        return edited
    gap = _TOUCHING + max(
        min(region.polygon.distance(other.polygon) for other in merged if other is not region)
        for region in merged
    )
    present, changes = by_plane(work.accepted_in(work.objects[label].group)), []
    for plane, regions in moved.items():
        old = [*on_plane(work.objects[label].regions, plane), *regions]
        others = [region.polygon for region in present[plane] if region not in old]
        changes.append(Change(_joined_where_near(old, others, gap), old, label))
    edited = edits.edit_between(before, work.apply(changes))
    work = _with_daughters_shared(edited.work, set(absorbed), [label], scope)
    earlier = [each for each in absorbed if each in work.objects]
    if scope.extent == "onward" and scope.time is not None and len(earlier) == 1:
        begins = min(scope.frame_of(region.lies_in) for region in work.objects[label].regions)
        if begins == scope.frame_of(scope.plane):  # then the other track leads into this one
            return stack_edits.join(work, [label, *earlier], scope.time)
    return edited._replace(work=work)


def fill_holes(work: Work, regions: Sequence[Region], group: GroupName, scope: Scope) -> Edited:
    """Fill the holes of some regions, and of their objects on all planes in scope."""
    labels = dict.fromkeys(region.label or 0 for region in regions if work.is_accepted(region))
    others = [region for label in labels for region in scope.other_regions(work, label)]
    return edits.fill_holes(work, [*regions, *others], group)


def _split_parts(before: Work, edited: Edited, plane: Plane) -> dict[int, Parts]:
    """Return, for each object that was split on a plane, the areas of its parts by their ids."""
    labels = sorted({region.label or 0 for region in edited.regions})
    areas = {label: _area_on(edited.work, label, plane) for label in labels}
    families = {label: {label: areas[label]} for label in labels if label in before.objects}
    for label in (label for label in labels if label not in before.objects):
        for whole, parts in families.items():
            if _area_on(before, whole, plane).intersects(areas[label].point_on_surface()):
                parts[label] = areas[label]
    return {label: parts for label, parts in families.items() if len(parts) > 1}


def _split_planes(
    planes: Mapping[Plane, Sequence[Region]], parts: Parts, scope: Scope
) -> Iterator[tuple[Plane, Parts]]:
    """Yield the parts on each plane, going frame by frame and outwards from one slice of each."""
    frames: dict[int, dict[int, Plane]] = defaultdict(dict)
    for plane in planes:
        frames[scope.frame_of(plane)][scope.slice_of(plane)] = plane
    start = scope.slice_of(scope.plane)
    for frame, slices in sorted(frames.items()):
        if frame != scope.frame_of(scope.plane):
            _, start = min((abs(index - start), index) for index in slices)
            parts = split_like(planes[slices[start]], parts, moving=True)
            yield slices[start], parts
        found = {start: parts}
        above = sorted(index for index in slices if index > start)
        below = sorted((index for index in slices if index < start), reverse=True)
        for indices in (above, below):
            last = parts
            for index in indices:
                last = found[index] = split_like(planes[slices[index]], last, moving=False)
                yield slices[index], last
        # The next frame starts from the slice that shows all the parts best.
        start, parts = max(found.items(), key=lambda x: (len(x[1]), min(map(_area, x[1].values()))))


def _area(geometry: shapely.Geometry) -> float:
    return geometry.area


def _area_on(work: Work, label: int, plane: Plane) -> shapely.Geometry:
    return shapely.union_all([valid_area(r) for r in on_plane(work.objects[label].regions, plane)])


def _shaped_like(region: Region, area: shapely.Geometry) -> list[Region]:
    """Return new regions on a region's plane. Their score and doubt are not known."""
    blank = region.with_attributes(score=None, doubt=None, carried=False)
    return [blank.shaped(polygon) for polygon in polygons_in(area)]


def _joined_where_near(
    regions: Sequence[Region], obstacles: Sequence[shapely.Geometry], gap: float
) -> list[Region]:
    areas = [polygon for region in regions for polygon in polygons_in(valid_area(region))]
    pieces = []
    for cluster in polygons_in(shapely.union_all(shapely.buffer(areas, gap / 2))):
        near = [area for area in areas if cluster.intersects(area)]
        pieces += joined(near, obstacles) if len(near) > 1 else near
    return [region for piece in pieces for region in _shaped_like(regions[0], piece)]


def _with_daughters_shared(work: Work, mothers: set[int], heirs: list[int], scope: Scope) -> Work:
    """Give the mothers' daughters to the nearest heir that ends last, if it ends before them."""
    if scope.extent != "onward":
        return work
    regions = [r for each in heirs if each in work.objects for r in work.objects[each].regions]
    end = max(scope.frame_of(region.lies_in) for region in regions)
    last = [region for region in regions if scope.frame_of(region.lies_in) == end]
    objects = dict(work.objects)
    for each in (each for each in work.objects.values() if each.mother in mothers):
        first = min(each.regions, key=lambda region: scope.frame_of(region.lies_in))
        begins = scope.frame_of(first.lies_in)
        if begins > scope.frame_of(scope.plane):
            nearest = last[shapely.distance(first.polygon, [r.polygon for r in last]).argmin()]
            mother = nearest.label if begins > end else None
            objects[each.id] = replace(each, mother=mother).with_regions(each.regions)
    return replace(work, objects=objects)


def joined_to_neighbour(edited: Edited, scope: Scope, min_planes: int) -> Edited:
    """Make a new object part of the solid or track that lacks its plane and lies next to it.

    That one must have `min_planes` planes. If there is none, the edit is returned as it is.
    """
    work, (new, *_) = edited
    axis = scope.time if scope.depth is None else scope.depth
    if axis is None:
        return edited
    area = _area_on(work, new.label or 0, scope.plane)
    scores: dict[int, float] = {}
    for step in (-1, 1):
        position = list(scope.plane.position)
        position[axis] += step
        plane = scope.plane._replace(position=tuple(position))
        for label in {
            r.label or 0 for r in work.accepted_in(new.group, plane) if area.intersects(r.polygon)
        }:
            other = _area_on(work, label, plane)
            shared = area.intersection(other).area
            if shared > max(area.area / 3, min(area.area, other.area) / 2):
                scores[label] = scores.get(label, 0.0) + shared / area.union(other).area
    for label in sorted(scores, key=scores.__getitem__, reverse=True):
        planes = {region.lies_in for region in work.objects[label].regions}
        is_free = scope.plane not in planes and not _crosses_division(work, label, scope)
        if is_free and len(planes) >= min_planes:
            after = work.apply([Change(edited.regions, edited.regions, label)])
            return Edited(after, on_plane(after.objects[label].regions, scope.plane))
    return edited


def _crosses_division(work: Work, label: int, scope: Scope) -> bool:
    """Tell whether a track's mother still lives in the frame in view, or a daughter already."""
    now, mother = scope.frame_of(scope.plane), work.objects.get(work.objects[label].mother or 0)
    daughters = [each for each in work.objects.values() if each.mother == label]
    return any(scope.frame_of(r.lies_in) >= now for r in (mother.regions if mother else ())) or any(
        scope.frame_of(r.lies_in) <= now for each in daughters for r in each.regions
    )
