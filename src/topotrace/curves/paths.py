"""Regions as napari's Shapes hold them: one array of vertices a shape."""

import numpy as np
import shapely

from topotrace.curves.overlap import polygons_in
from topotrace.curves.plane import Plane
from topotrace.curves.region import Region
from topotrace.curves.rings import closed

_MIN_ELLIPSE_POINTS, _MAX_ELLIPSE_POINTS = 128, 1024


def to_path(region: Region) -> np.ndarray:
    """Return one path round all rings. napari needs it to go back to its start after each hole."""
    if not region.holes:
        return region.outline
    detours = [part for hole in region.holes for part in (closed(hole), region.outline[:1])]
    return np.concatenate([closed(region.outline), *detours])


def from_path(vertices: np.ndarray, kind: str = "polygon") -> list[Region]:
    """Return the valid pieces that a shape encloses by the even-odd rule. A line has none."""
    if kind == "line" or len(vertices) < 3:
        return []
    if kind == "ellipse":  # held as the corners of its box
        vertices = ellipse(vertices.mean(0), *(np.diff(vertices[:3], axis=0) / 2))
    area = shapely.Polygon(vertices)
    if not area.is_valid:
        area = _even_odd_area(vertices)
    return [Region(vertices).shaped(part) for part in polygons_in(area)]


def _even_odd_area(path: np.ndarray) -> shapely.Geometry:
    """Return the faces between a path's sides from which a ray crosses an odd number of them."""
    sides = _sides(path)[_is_border(path)].astype(float)
    lines = shapely.linestrings(sides)
    faces = shapely.get_parts(shapely.polygonize([shapely.union_all(lines)]))
    starts = shapely.get_coordinates(shapely.point_on_surface(faces))
    rays = shapely.box(starts[:, 0], starts[:, 1], starts[:, 0], path[:, 1].max())
    face, side = shapely.STRtree(lines).query(rays)
    (r0, c0), (r1, c1) = np.moveaxis(sides[side] - starts[face, None], 0, -1)
    crosses = ((r0 > 0) != (r1 > 0)) & ((c0 * r1 > c1 * r0) == (r1 > r0))
    return shapely.union_all(faces[np.bincount(face[crosses], minlength=len(faces)) % 2 == 1])


def _sides(path: np.ndarray) -> np.ndarray:
    """Return the start and end of each side, as an array of shape (N, 2, axes)."""
    return np.stack([path, np.roll(path, -1, axis=0)], axis=1)


def _is_border(path: np.ndarray) -> np.ndarray:
    """Tell which sides napari draws: not those walked there and back, as on the way to a hole."""
    ends = np.sort(_sides(np.unique(path, axis=0, return_inverse=True)[1].ravel()), axis=1)
    _, side, walks = np.unique(ends, axis=0, return_inverse=True, return_counts=True)
    return (walks[side.ravel()] % 2 == 1) & (ends[:, 0] != ends[:, 1])


def edited_path(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Return the path that is meant when one vertex has been moved, removed or inserted.

    A path with holes repeats some vertices and has unseen sides, of which napari's tools know
    nothing. All copies of a vertex change together, and a new one joins a side that is seen.
    """
    shared = min(len(before), len(after))
    differs = np.append((before[:shared] != after[:shared]).any(axis=1), True)
    at = int(differs.argmax())
    if len(after) == len(before) + 1 and np.array_equal(np.delete(after, at, 0), before):
        is_border = _is_border(before)
        if is_border[at - 1]:
            return after
        start, end = np.moveaxis(_sides(before)[is_border] - after[at], 1, 0)
        step = end - start
        along = np.clip(-(start * step).sum(1) / (step * step).sum(1), 0, 1)
        nearest = np.linalg.norm(start + along[:, None] * step, axis=1).argmin()
        return np.insert(before, np.flatnonzero(is_border)[nearest] + 1, after[at], axis=0)
    if len(after) == len(before) - 1 and np.array_equal(np.delete(before, at, 0), after):
        copies = (before == before[at]).all(axis=1)
        return np.where(copies[:, None], before[(copies.argmax() + 1) % len(before)], before)
    if len(after) == len(before) and differs[:-1].sum() == 1:
        return np.where((before == before[at]).all(axis=1)[:, None], after[at], before)
    return after


def to_vertices(region: Region) -> np.ndarray:
    """Return the path in all the axes of the region's stack."""
    return region.lies_in.embed(to_path(region))


def from_vertices(vertices: np.ndarray, kind: str) -> list[Region]:
    """Return the regions of a shape in any number of axes, on the plane that it was drawn in."""
    vertices = np.asarray(vertices, float)
    first, second = sorted(np.argsort(np.ptp(vertices, axis=0), kind="stable")[-2:].tolist())
    position = np.round(np.delete(vertices[0], [first, second])).astype(int)
    plane = Plane((first, second), tuple(position.tolist()))
    return [region.placed(plane) for region in from_path(vertices[:, [first, second]], kind)]


def ellipse(centre: np.ndarray, axis: np.ndarray, other_axis: np.ndarray) -> np.ndarray:
    """Return the ring of an ellipse, given its centre and its two half axes as vectors."""
    radius = max(np.hypot(*axis), np.hypot(*other_axis))
    count = int(np.clip(radius, _MIN_ELLIPSE_POINTS, _MAX_ELLIPSE_POINTS))
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)[:, None]
    return centre + np.cos(angles) * axis + np.sin(angles) * other_axis
