"""Sorting another program's objects into groups, so that none is lost inside another."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import shapely

from topotrace.curves.region import Region
from topotrace.io.objects import Found

# The kinds of object, outermost first. Each is also the name of its group.
KINDS = ("annotations", "tiles", "cells", "detections", "nuclei")
_INSIDE = 0.5  # an object lies in whatever covers more than this share of it


def nest(found: Found, kinds: Mapping[int, str]) -> None:
    """Give a group to each object whose place is in `kinds`, and a parent to each that has one.

    The outermost kind in the file is the unnamed group. An object that lies inside others of its
    group goes to a further one, such as "annotations 2". Where the file names no parent, it is the
    smallest object that the child lies in, of the child's own kind or an outer one.
    """
    if not kinds:
        return
    has_own_objects = len(kinds) < len(found.objects)  # they are annotations to QuPath
    main_kind = KINDS[0] if has_own_objects else min(kinds.values(), key=KINDS.index)
    planes = defaultdict(list)
    for place in kinds:
        planes[found.positions[place]].append(place)
    for places in planes.values():
        places.sort(key=lambda place: -sum(piece.area for piece in found.objects[place]))
        covers = _covers([found.objects[place] for place in places])
        for place, larger in zip(places, covers, strict=True):
            kind = kinds[place]
            shares = {places[index]: share for index, share in larger.items()}
            covered: dict[str | None, float] = defaultdict(float)
            for other, share in shares.items():
                covered[found.objects[other][0].group] += share
            group, level = (None if kind == main_kind else kind), 1
            while covered[group] > _INSIDE:
                level += 1
                group = f"{kind} {level}"
            found.objects[place] = [p.with_attributes(group=group) for p in found.objects[place]]
            holders = [
                other
                for other, share in shares.items()
                if share > _INSIDE and KINDS.index(kinds[other]) <= KINDS.index(kind)
            ]
            for holder in reversed(holders):
                found.link(place, holder)


def _covers(objects: Sequence[Sequence[Region]]) -> list[dict[int, float]]:
    """For each object, return the share of it that each earlier one covers, in their order."""
    areas = np.array([_area(pieces) for pieces in objects], object)
    shapely.prepare(areas)
    pairs = shapely.STRtree(areas).query(areas)
    earlier, later = pairs[:, pairs[0] < pairs[1]]
    # Only the first argument's index is used, so the larger outline must come first.
    meet = shapely.intersects(areas[earlier], areas[later])
    earlier, later = earlier[meet], later[meet]
    shares = np.ones(len(later))
    # Testing is quick even for a long outline round many cells; intersecting is not.
    partly = ~shapely.covers(areas[earlier], areas[later])
    common = shapely.intersection(areas[earlier[partly]], areas[later[partly]])
    shares[partly] = shapely.area(common) / shapely.area(areas[later[partly]])
    covers: list[dict[int, float]] = [{} for _ in objects]
    for outer, inner, share in zip(earlier.tolist(), later.tolist(), shares.tolist(), strict=True):
        covers[inner][outer] = share
    return covers


def _area(pieces: Sequence[Region]) -> shapely.Geometry:
    polygons = [piece.polygon for piece in pieces]
    return polygons[0] if len(polygons) == 1 else shapely.union_all(polygons)
