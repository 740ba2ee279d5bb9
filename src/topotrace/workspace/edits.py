"""The edits that the user makes by hand, and their rules for ids.

A candidate that is edited is thereby accepted into the group that is given. An accepted region
stays in its own group. What was estimated about an outline, such as its score, goes with the edit.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np
import shapely

from topotrace.curves.dividing import parts_along
from topotrace.curves.editing import BRUSH_MARGIN, as_points, as_stroke, enclosed_by, filled, nudged
from topotrace.curves.joining import joined
from topotrace.curves.overlap import polygons_in, valid_area, without
from topotrace.curves.plane import Plane
from topotrace.curves.region import Region, on_plane
from topotrace.curves.region_index import RegionIndex
from topotrace.curves.specks import apart_from, without_specks
from topotrace.errors import TopoTraceError
from topotrace.workspace.objects import Change, GroupName
from topotrace.workspace.work import Work

_SPECK_AREA = 4.0  # square pixels
_SPECK_WIDTH = 1.0  # pixels, on average
_NO_ROOM = "Other objects already cover that place. Delete or nudge them first."


class Edited(NamedTuple):
    """The work after an edit, and the accepted regions in it that the edit has made."""

    work: Work
    regions: list[Region]


def split_along(
    work: Work, regions: Sequence[Region], line: np.ndarray, group: GroupName
) -> Edited:
    """Split each of the regions that a line crosses. `split_into` gives the rules for ids."""
    stroke = as_stroke(as_points(line))
    touched = [
        r for r in RegionIndex(regions).in_box(stroke.bounds) if valid_area(r).intersects(stroke)
    ]
    splits = {region: parts for region in touched if len(parts := parts_along(region, line)) > 1}
    if splits:
        return _split(work, splits, group)
    if any(region.holes for region in touched):
        raise TopoTraceError(
            "The line leaves the object in one piece. To split a ring, draw across both its walls."
        )
    raise TopoTraceError("The line splits nothing. Draw it right across an object, side to side.")


def split_into(work: Work, region: Region, parts: Sequence[Region], group: GroupName) -> Edited:
    """Make an object of each part of a region.

    The largest keeps the id, name, mother and other planes. The rest get new ids and the class.
    The object's other pieces on this plane go with the nearest part.
    """
    if len(parts) < 2:
        raise TopoTraceError("The object was not split. Draw a line right across it instead.")
    return _split(work, {region: parts}, group)


def merge(work: Work, regions: Sequence[Region], group: GroupName) -> Edited:
    """Make one object of several regions, in one piece unless another object is in the way.

    The lowest id takes it, with its name and class, and the others' pieces on this plane. On other
    planes nothing changes.
    """
    regions = list(dict.fromkeys(regions))
    if len(regions) < 2:
        raise TopoTraceError("Choose two or more objects to merge.")
    if len({region.lies_in for region in regions}) > 1:
        raise TopoTraceError("These objects lie on different slices. Merge those of one slice.")
    accepted = sorted(filter(work.is_accepted, regions), key=lambda region: region.label or 0)
    if len({region.group for region in accepted}) > 1:
        raise TopoTraceError("These objects are in different groups. Merge those of one group.")
    first = _in_group(work, (accepted or regions)[0], group)
    areas = [part for region in regions for part in polygons_in(valid_area(region))]
    bounds = shapely.total_bounds(areas)
    others = [other.polygon for other in _neighbours(work, first, bounds, but=regions)]
    pieces = [_outlined(first, part) for part in joined(areas, others)]
    absorbed = [region for region in accepted if region.label != first.label]
    rest = dict.fromkeys(piece for region in absorbed for piece in _other_pieces(work, region))
    chosen = set(regions)
    moved = [piece for piece in rest if piece not in chosen]
    change = Change([*pieces, *moved], [*regions, *moved], first.label if accepted else None)
    edited = edit_between(work, work.apply([change]))
    gone = {region.label for region in absorbed} - edited.work.objects.keys()
    return edited._replace(work=_with_daughters_passed(edited.work, gone, first))


def nudge(work: Work, region: Region, path: np.ndarray, radius: float, group: GroupName) -> Edited:
    """Push a region's outline with a round brush, which stops at the region's neighbours."""
    pushed = nudged(region, path, radius, brush_obstacles(work, region, path, radius, group))
    if pushed is region:
        raise TopoTraceError(
            "The brush moved nothing. Drag it against the outline, or make it smaller."
        )
    return reshape(work, region, pushed, group)


def brush_obstacles(
    work: Work, region: Region, path: np.ndarray, radius: float, group: GroupName
) -> list[shapely.Geometry]:
    """Return what `nudge` gives to `nudged` as obstacles, so that a preview can do the same."""
    points, reach = as_points(path), radius + 2 * BRUSH_MARGIN
    bounds = (*(points.min(axis=0) - reach), *(points.max(axis=0) + reach))
    own_id = region.label if work.is_accepted(region) else None
    # Two pieces of one object that touched would be one piece in a label image.
    return [
        other.polygon.buffer(BRUSH_MARGIN) if other.label == own_id else other.polygon
        for other in _neighbours(work, _in_group(work, region, group), bounds, but=[region])
    ]


def fill_holes(work: Work, regions: Sequence[Region], group: GroupName) -> Edited:
    """Fill the regions' holes, round any other object of the group that lies in one."""
    changes, absorbed = [], set()
    holed = [region for region in dict.fromkeys(regions) if region.holes]
    for region in sorted(holed, key=lambda region: -region.polygon.envelope.area):
        if region in absorbed:
            continue
        placed, whole = _in_group(work, region, group), shapely.Polygon(region.outline)
        near = _neighbours(work, placed, region.bounds, but=[region])
        islands = [piece for piece in _other_pieces(work, region) if whole.covers(piece.polygon)]
        full = filled(region, [other.polygon for other in near if other not in islands])
        if len(full.holes) < len(region.holes) or full.area >= region.area + _SPECK_AREA:
            changes.append(Change([_outlined(placed, full.polygon)], [region, *islands]))
            absorbed.update(islands)
    if not changes:
        raise TopoTraceError(
            "Other objects fill these holes. Delete them first, or merge them with this one."
            if holed
            else "There is no hole to fill. Choose an object that has one."
        )
    return edit_between(work, work.apply(changes))


def draw(work: Work, outline: np.ndarray, plane: Plane, group: GroupName) -> Edited:
    """Make a new object, in one piece, of what a freehand loop encloses and no other covers."""
    area = enclosed_by(outline)
    if _is_speck(area):
        raise TopoTraceError("That outline is too small. Drag all the way round the object.")
    drawn = Region(shapely.get_coordinates(area.exterior), group=group, by_hand=True).placed(plane)
    others = [other.polygon for other in _neighbours(work, drawn, drawn.bounds)]
    free = [part for part in polygons_in(without(area, others)) if not _is_speck(part)]
    if not free:
        raise TopoTraceError(_NO_ROOM)
    lobes = [piece.polygon for piece in without_specks([drawn.shaped(free[0])])]
    return edit_between(work, work.apply([Change([drawn.shaped(joined(lobes, others)[0])])]))


def reshape(work: Work, region: Region, new: Region, group: GroupName) -> Edited:
    """Give a region the geometry of another, clipped round its neighbours. It keeps its id."""
    shaped = _outlined(_in_group(work, region, group), new.polygon)
    return edit_between(work, work.apply([Change([shaped], [region])]))


def with_class(work: Work, regions: Sequence[Region], name: str | None) -> Edited:
    """Put the objects of accepted regions in a class, or in none."""
    owners = [work.objects[region.label or 0] for region in regions]
    classed = {x.id: replace(x, category=name).with_regions(x.regions) for x in owners}
    after = replace(work, objects={**work.objects, **classed}) if classed else work
    return Edited(after, [region for each in classed.values() for region in each.regions])


def with_group_renamed(work: Work, old: GroupName, new: GroupName) -> Work:
    """Move a group's objects, and what was rejected in it, to a group that has none."""
    owners = [each for each in work.objects.values() if each.group == old]
    if not owners and not any(region.group == old for region in work.rejected):
        return work
    moved = {x.id: replace(x, group=new).with_regions(x.regions) for x in owners}
    rejected = (r.with_attributes(group=new) if r.group == old else r for r in work.rejected)
    return replace(work, objects={**work.objects, **moved}, rejected=tuple(rejected))


def _split(work: Work, splits: Mapping[Region, Sequence[Region]], group: GroupName) -> Edited:
    by_object: dict[object, list[Region]] = {}
    for region in splits:
        key = (region.label, region.lies_in) if work.is_accepted(region) else region
        by_object.setdefault(key, []).append(region)
    changes: list[Change] = []
    new_ids = count(max(work.next_id, *((region.label or 0) + 1 for region in splits)))
    for cut in by_object.values():
        whole = _in_group(work, cut[0], group)
        if not (work.is_accepted(whole) or whole.label):
            whole = whole.labelled(next(new_ids))
        parts = sorted((part for region in cut for part in splits[region]), key=lambda p: -p.area)
        shares = [[_outlined(whole, part.polygon)] for part in parts]
        uncut = [piece for piece in _other_pieces(work, cut[0]) if piece not in cut]
        for piece in uncut:
            nearest = shapely.distance(piece.polygon, [part.polygon for part in parts]).argmin()
            shares[nearest].append(piece)
        changes.append(Change(shares[0], [*cut, *uncut]))
        for share in shares[1:]:
            new_id = next(new_ids)
            changes.append(
                Change([r.with_attributes(label=new_id, name=None, mother=None) for r in share])
            )
    return edit_between(work, work.apply(changes))


def edit_between(before: Work, after: Work) -> Edited:
    """Find the regions that an edit has made, or raise if it had no room for any.

    New outlines are trimmed, so that a label image shows the same pieces and holes.
    """
    old = {id(region.outline) for region in before.regions_not_in(after)}
    new = [region for region in after.regions_not_in(before) if id(region.outline) not in old]
    trimmed = {r: without_specks(apart_from(r, _other_pieces(after, r))) for r in new}
    if changes := [Change(pieces, [r]) for r, pieces in trimmed.items() if pieces != [r]]:
        after = after.apply(changes)
    made = after.regions_not_in(before)
    if not made:
        raise TopoTraceError(_NO_ROOM)
    return Edited(after, made)


def _with_daughters_passed(work: Work, gone: set[int | None], merged: Region) -> Work:
    """Give the daughters of objects that were merged away to the survivor, if it ends there."""
    daughters = [each for each in work.objects.values() if each.mother and each.mother in gone]
    if not daughters or any(
        r.plane > merged.plane for r in work.objects[merged.label or 0].regions
    ):
        return work
    passed = {x.id: replace(x, mother=merged.label).with_regions(x.regions) for x in daughters}
    return replace(work, objects={**work.objects, **passed})


def _in_group(work: Work, region: Region, group: GroupName) -> Region:
    """Return the region as it is if it is accepted, or else as it would be in the group."""
    return region if work.is_accepted(region) else region.with_attributes(group=group, mother=None)


def _outlined(region: Region, polygon: shapely.Polygon) -> Region:
    """Return a region as a person has outlined it, with only what says whose and where it is."""
    kept = ("label", "plane", "axes", "name", "category", "group", "mother")
    attributes = {name: getattr(region, name) for name in kept}
    return Region(region.outline, by_hand=True, **attributes).shaped(polygon)


def _other_pieces(work: Work, region: Region) -> list[Region]:
    """Return the other regions of an accepted region's object that lie on its plane."""
    pieces = work.objects[region.label or 0].regions if work.is_accepted(region) else ()
    return [piece for piece in on_plane(pieces, region.lies_in) if piece is not region]


def _neighbours(
    work: Work, region: Region, bounds: Sequence[float], but: Sequence[Region] = ()
) -> list[Region]:
    """Return the accepted regions of a region's group and plane that may lie within bounds."""
    near = work.index(region.group).on(region.lies_in).in_box(bounds)
    left_out = set(but)
    return [other for other in near if other not in left_out]


def _is_speck(area: shapely.Geometry) -> bool:
    return area.area < _SPECK_AREA or 2 * area.area < _SPECK_WIDTH * area.length
