"""Changing one outline by hand: pushing it with a brush, filling its holes, and drawing it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely
from shapely.ops import substring

from topotrace.curves.joining import closing, holes_of, joined, without_pinholes
from topotrace.curves.overlap import polygons_in, valid_area, without
from topotrace.curves.pixel_counts import gains_faults
from topotrace.curves.region import Region
from topotrace.curves.rings import closed
from topotrace.errors import TopoTraceError

# The brush rounds the corners that it makes by this radius, in pixels. It thus leaves no wall or
# gap under twice as wide, which pixels could not show.
_FILLET = 1.0
BRUSH_MARGIN = 2 * _FILLET  # the rounding acts this far beyond the brush's edge
_MIN_BRUSH = 1.0  # a radius in pixels
_PATH_TOLERANCE = 0.05  # pixels
_STOP_TOLERANCE = 0.25  # the brush stops within this share of its radius of where it must
_STRAY_LOOP_SHARE = 0.2  # a drawn loop under this share of the largest is a slip of the hand


def as_points(path: Any) -> np.ndarray:
    """Check that a path is (row, column) points, and drop those that repeat the one before."""
    points = np.atleast_2d(np.asarray(path, float))
    if points.shape[1:] != (2,) or not len(points) or not np.isfinite(points).all():
        raise TopoTraceError("A stroke needs one or more finite points, each a row and a column.")
    return points[np.append(True, np.diff(points, axis=0).any(axis=1))]


def as_stroke(points: np.ndarray) -> shapely.Geometry:
    """Return the line through the points, or the point if there is only one."""
    return shapely.LineString(points) if len(points) > 1 else shapely.Point(points[0])


def nudged(
    region: Region, path: np.ndarray, radius: float, obstacles: Sequence[shapely.Geometry] = ()
) -> Region:
    """Return the region after a round brush has been dragged along a path.

    A brush that begins inside pushes the outline out, as far as the obstacles. One that begins
    outside pushes it in. It stops short of changing the number of pieces or holes, and reaches
    about `radius + BRUSH_MARGIN` from the path. If nothing moves, the result is `region`.
    """
    points = as_points(path)
    stroke = as_stroke(points).simplify(_PATH_TOLERANCE)
    radius = max(radius, _MIN_BRUSH)
    parts = polygons_in(valid_area(region))
    if not parts:
        return region
    polygon = parts[0]
    outwards = polygon.intersects(shapely.Point(points[0]))
    best = _pushed(polygon, stroke, radius, outwards, obstacles)
    if best is None:
        best, allowed, refused = polygon, 0.0, stroke.length
        while refused - allowed > _STOP_TOLERANCE * radius:
            middle = (allowed + refused) / 2
            pushed = _pushed(polygon, substring(stroke, 0, middle), radius, outwards, obstacles)
            if pushed is None:
                refused = middle
            else:
                best, allowed = pushed, middle
    return region if best is polygon else region.shaped(best)


def filled(region: Region, obstacles: Sequence[shapely.Geometry] = ()) -> Region:
    """Return the region with its holes filled, except where the obstacles lie."""
    whole = valid_area(Region(region.outline))
    holes = shapely.MultiPolygon(holes_of(region.polygon))
    inside = [each for each in obstacles if holes.intersects(each.point_on_surface())]
    # The inside of an obstacle that is a ring would be a second piece, and perhaps the larger.
    parts = polygons_in(without(whole, inside))
    return region.shaped(max(parts, key=lambda part: part.envelope.area, default=region.polygon))


def enclosed_by(loop: np.ndarray) -> shapely.Geometry:
    """Return all that a freehand loop encloses, in one piece. It may be open or cross itself."""
    points = as_points(loop)
    faces = shapely.polygonize([shapely.union_all(shapely.LineString(closed(points)))])
    lobes = polygons_in(shapely.union_all(shapely.get_parts(faces)))
    if not lobes:
        return shapely.Polygon()
    return joined([lobe for lobe in lobes if lobe.area >= _STRAY_LOOP_SHARE * lobes[0].area])[0]


def _pushed(
    polygon: shapely.Polygon,
    stroke: shapely.Geometry,
    radius: float,
    outwards: bool,
    obstacles: Sequence[shapely.Geometry],
) -> shapely.Polygon | None:
    """Return the polygon after a whole stroke, or None if its pieces or holes would change."""
    swept = stroke.buffer(radius)
    if polygon.covers(swept) if outwards else polygon.disjoint(swept):
        return polygon
    reach = stroke.buffer(radius + BRUSH_MARGIN)
    window = reach.envelope.buffer(BRUSH_MARGIN, join_style="mitre")
    # To push the outline in is to push the background out.
    growing = window.intersection(polygon) if outwards else window.difference(polygon)
    gained = closing(growing.union(swept), _FILLET).intersection(reach)
    if outwards:
        near = [each for each in obstacles if each.intersects(window)]
        parts = polygons_in(polygon.union(without(gained, near)))
        inner_point = polygon.point_on_surface()
        parts = [part for part in parts if part.intersects(inner_point)]
    else:
        parts = [part for part in polygons_in(polygon.difference(gained)) if not reach.covers(part)]
    if len(parts) != 1:
        return None
    pushed = without_pinholes(parts[0], polygon)
    is_sound = _has_same_holes(pushed, polygon) and not gains_faults(polygon, pushed, window)
    return pushed if is_sound else None


def _has_same_holes(polygon: shapely.Polygon, other: shapely.Polygon) -> bool:
    holes, others = holes_of(polygon), holes_of(other)
    if len(holes) != len(others):
        return False
    pairs = shapely.STRtree(holes).query(np.array(others, object), "intersects")
    return len(set(pairs[0])) == len(set(pairs[1])) == len(holes)
