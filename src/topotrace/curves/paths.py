"""Regions as napari's Shapes hold them: one array of vertices a shape."""

import numpy as np
import shapely

from topotrace.curves.overlap import polygons_in
from topotrace.curves.plane import Plane
from topotrace.curves.region import Region
from topotrace.curves.rings import closed

_FEWEST_ELLIPSE_POINTS, _MOST_ELLIPSE_POINTS = 128, 1024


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
    area = shapely.make_valid(shapely.Polygon(vertices))
    return [Region(vertices).shaped(part) for part in polygons_in(area)]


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
    count = int(np.clip(radius, _FEWEST_ELLIPSE_POINTS, _MOST_ELLIPSE_POINTS))
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)[:, None]
    return centre + np.cos(angles) * axis + np.sin(angles) * other_axis
