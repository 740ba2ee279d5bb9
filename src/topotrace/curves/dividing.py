"""Dividing a region along a line."""

import numpy as np
import shapely

from topotrace.curves.editing import as_points
from topotrace.curves.overlap import polygons_in, valid_area
from topotrace.curves.pixel_counts import count_faults
from topotrace.curves.region import Region

_SHORTFALL_SHARE = 0.4  # a line may stop short by this share of its length within the region
_HEADING_SHARE = 0.25  # its heading is taken over this share of that length
_OVERSHOOT = 0.01  # an extended line passes the outline by this many pixels, to be sure to cross
# A straight cut is moved by this much, or the gap between the parts could swallow a row of pixels.
_OFF_PIXEL_CENTRES = np.array([0.07, 0.03])
_COMPASS = np.array(
    [(0, 1), (1, 0), (0, -1), (-1, 0), (0.7, 0.7), (0.7, -0.7), (-0.7, 0.7), (-0.7, -0.7)]
)
_SHIFTS = np.concatenate([_COMPASS / 2, _COMPASS])  # tried in turn if a thin tip sheds a pixel
# A part is a sliver if it is under both this share of the region and this many square pixels.
_SLIVER_SHARE, _SLIVER_AREA = 0.03, 50.0
_SLIVER_WIDTH = 1.0  # so is one that is on average narrower than this many pixels


def parts_along(region: Region, line: np.ndarray) -> list[Region]:
    """Return the parts into which a line cuts a region, largest first, or else just the region.

    A line that stops a little short of the outline is extended to it. A sliver, and the inside of
    a loop in the line, stay with the part beside them. The line may move by up to a pixel, so that
    the parts have the same pieces and holes in a label image as they have here.
    """
    points = as_points(line) + _OFF_PIXEL_CENTRES
    best = _parts(region, points)
    if len(best) == 1 or not (fewest := _faults(best)):
        return best
    unavoidable = _faults([region])
    for shift in _SHIFTS:
        if fewest <= unavoidable:
            break
        parts = _parts(region, points + shift)
        if len(parts) == len(best) and (faults := _faults(parts)) < fewest:
            best, fewest = parts, faults
    return best


def _faults(parts: list[Region]) -> int:
    return sum(count_faults(part.polygon) for part in parts)


def _parts(region: Region, points: np.ndarray) -> list[Region]:
    area = valid_area(region)
    if len(points) < 2 or not area.intersects(stroke := shapely.LineString(points)):
        return [region]
    length = stroke.intersection(area).length
    ends = [_extension(each, area, length) for each in (stroke, stroke.reverse())]
    edges = shapely.union_all([area.boundary, stroke, *ends])
    faces = polygons_in(shapely.polygonize([edges]))
    faces = [face for face in faces if area.contains(face.point_on_surface())]
    parts = _without_slivers(faces, area)
    return [region.shaped(part) for part in parts] if len(parts) > 1 else [region]


def _extension(
    stroke: shapely.LineString, area: shapely.Geometry, length: float
) -> shapely.LineString | None:
    """Return the way from a stroke's start to the outline, if it starts just inside the area."""
    start = shapely.get_point(stroke, 0)
    if not area.contains(start):
        return None
    reach, origin = _SHORTFALL_SHARE * length, shapely.get_coordinates(start)[0]
    heading = origin - shapely.get_coordinates(stroke.interpolate(_HEADING_SHARE * length))[0]
    ahead = origin + heading * reach / (np.hypot(*heading) or 1)
    hits = shapely.LineString([origin, ahead]).intersection(area.boundary)
    way = shapely.shortest_line(start, area.boundary if hits.is_empty else hits)
    if not 0 < way.length <= reach:
        return None
    step = shapely.get_coordinates(way)[1] - origin
    return shapely.LineString([origin, origin + step * (1 + _OVERSHOOT / way.length)])


def _without_slivers(faces: list[shapely.Polygon], area: shapely.Geometry) -> list[shapely.Polygon]:
    """Join each face that is no object to the one with which it shares the longest border."""
    least_area = min(_SLIVER_SHARE * area.area, _SLIVER_AREA)
    waiting, parts = list(faces), list[shapely.Polygon]()
    while waiting:
        face = waiting.pop()
        is_sliver = face.area < least_area or 2 * face.area < _SLIVER_WIDTH * face.length
        if not is_sliver and face.dwithin(area.boundary, _OVERSHOOT):
            parts.append(face)
            continue
        others = [*waiting, *parts]
        borders = shapely.length(shapely.intersection(face.boundary, shapely.boundary(others)))
        if borders.any():
            host = others[borders.argmax()]
            waiting = [each for each in waiting if each is not host]
            parts = [each for each in parts if each is not host]
            waiting = sorted([*waiting, host.union(face)], key=lambda each: -each.area)
    return sorted(parts, key=lambda part: -part.area)
