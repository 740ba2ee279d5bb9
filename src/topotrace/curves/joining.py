"""Joining areas into one piece, which is one piece in pixels too."""

from collections.abc import Sequence

import numpy as np
import shapely
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import Delaunay

from topotrace.curves.overlap import neighbours, polygons_in, without
from topotrace.curves.pixel_counts import count_pieces

# A gap is a seam if a disc does not fit in it. The radius is this share of the smallest area's
# side, and at least so many pixels. A bridge is as wide as that disc.
_SEAM_SHARE, _MIN_SEAM_RADIUS = 0.05, 1.5
_SOLID_RADIUS = 0.75  # the pixels of a band that reaches this far either side are 4-connected
_PINHOLE_AREA = 2.0  # square pixels
_ARC_SIDES = 4  # for each quarter of a circle


def joined(
    areas: Sequence[shapely.Polygon], obstacles: Sequence[shapely.Geometry] = ()
) -> list[shapely.Polygon]:
    """Return the areas as one polygon, or as several where obstacles keep them apart.

    The seams between them are closed, their own holes stay, and those that lie apart are bridged.
    """
    if len(areas) < 2:
        return list(areas)
    radius = max(_SEAM_SHARE * min(area.area for area in areas) ** 0.5, _MIN_SEAM_RADIUS)
    union = shapely.union_all(areas)
    inner_points = shapely.STRtree(shapely.point_on_surface(areas))

    def holds_an_area(polygon: shapely.Polygon) -> bool:
        return len(inner_points.query(polygon, "intersects")) > 0

    own_holes = [hole for area in areas for hole in holes_of(area) if not holds_an_area(hole)]
    barred = [*obstacles, *own_holes]

    def with_filling(filling: list[shapely.Geometry]) -> list[shapely.Polygon]:
        patches = [patch for each in filling for patch in polygons_in(each)]
        added = [
            without(patch, [barred[index] for index in near])
            for patch, near in zip(patches, neighbours(patches, barred), strict=True)
        ]
        parts = list(filter(holds_an_area, polygons_in(union.union(shapely.union_all(added)))))
        return [
            without_pinholes(part, union, [obstacles[index] for index in near])
            for part, near in zip(parts, neighbours(parts, obstacles), strict=True)
        ]

    seams = _seams(areas, radius)
    parts = with_filling(seams)
    if sum(count_pieces(part) for part in parts) > len(parts):  # they may meet only at a corner
        parts = list(areas)
    if len(parts) == 1:
        return parts
    bridges = _bridges(parts, radius, obstacles)
    pieces = [*areas, *seams, *bridges]
    zones = [bridge.buffer(radius) for bridge in bridges]
    rounded = [
        _closing_in(zone, [pieces[index] for index in near], radius)
        for zone, near in zip(zones, neighbours(zones, pieces, 2 * radius), strict=True)
    ]
    return with_filling([*seams, *bridges, *rounded])


def closing(area: shapely.Geometry, radius: float) -> shapely.Geometry:
    """Return the area with each gap and corner filled that a disc does not fit in."""
    return area.buffer(radius, quad_segs=_ARC_SIDES).buffer(-radius, quad_segs=_ARC_SIDES)


def holes_of(area: shapely.Geometry) -> list[shapely.Polygon]:
    """Return the holes of an area, each as a polygon."""
    return [shapely.Polygon(ring) for part in polygons_in(area) for ring in part.interiors]


def without_pinholes(
    polygon: shapely.Polygon, before: shapely.Geometry, obstacles: Sequence[shapely.Geometry] = ()
) -> shapely.Polygon:
    """Fill the tiny holes that an edit has made: those that are new and hold no obstacle."""
    holes = holes_of(polygon)
    if all(hole.area >= _PINHOLE_AREA for hole in holes):
        return polygon
    marks = shapely.multipoints(shapely.point_on_surface([*holes_of(before), *obstacles]))
    real = [hole for hole in holes if hole.area >= _PINHOLE_AREA or hole.intersects(marks)]
    return shapely.Polygon(polygon.exterior, [hole.exterior for hole in real])


def _closing_in(
    zone: shapely.Geometry, areas: Sequence[shapely.Geometry], radius: float
) -> shapely.Geometry:
    window = zone.envelope.buffer(2 * radius, join_style="mitre")
    near = polygons_in(shapely.intersection(areas, window))
    return closing(shapely.union_all(near), radius).intersection(zone)


def _seams(areas: Sequence[shapely.Polygon], radius: float) -> list[shapely.Geometry]:
    """Return patches that cover the narrow gaps between the areas."""
    pairs = shapely.STRtree(areas).query(areas, "dwithin", 2 * radius).T.tolist()
    patches = []
    for first, second in ((areas[i], areas[j]) for i, j in pairs if i < j):
        zone = _surroundings(first, second, radius).intersection(
            _surroundings(second, first, radius)
        )
        patches.append(_closing_in(zone, [first, second], radius))
    return patches


def _surroundings(area: shapely.Polygon, other: shapely.Polygon, radius: float) -> shapely.Geometry:
    """Return roughly what is within a seam's width of an area, on the side of another."""
    near = area.intersection(other.envelope.buffer(2 * radius, join_style="mitre"))
    return near.simplify(radius / 2).buffer(2 * radius, quad_segs=_ARC_SIDES)


def _bridges(
    parts: Sequence[shapely.Polygon], radius: float, obstacles: Sequence[shapely.Geometry]
) -> list[shapely.Polygon]:
    """Return the shortest bridges that link the parts and that no obstacle blocks."""
    spans = {(i, j): shapely.shortest_line(parts[i], parts[j]) for i, j in _facing(parts, radius)}
    in_the_way = shapely.STRtree(obstacles)
    linked, bridges = DisjointSet(range(len(parts))), []
    for pair, span in sorted(spans.items(), key=lambda item: item[1].length):
        if not (linked.connected(*pair) or len(in_the_way.query(span, "dwithin", _SOLID_RADIUS))):
            linked.merge(*pair)
            bridges.append(span.buffer(radius, quad_segs=_ARC_SIDES))
    return bridges


def _facing(parts: Sequence[shapely.Polygon], radius: float) -> list[list[int]]:
    """Return the pairs of parts that a triangulation of points along their edges links."""
    edges = shapely.segmentize(shapely.simplify(parts, radius / 2), 2 * radius)
    points, owners = shapely.get_coordinates(edges, return_index=True)
    # Joggling keeps the points that coincide, as where two parts meet at a corner.
    corners = owners[Delaunay(points - points.mean(0), qhull_options="QJ").simplices]
    pairs = np.sort(corners[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2), axis=1)
    return np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0).tolist()
