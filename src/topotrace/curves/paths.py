"""Regions as napari's Shapes hold them: one array of vertices a shape."""

import numpy as np
import shapely

from topotrace.curves.overlap import polygons_in
from topotrace.curves.region import Region
from topotrace.curves.rings import closed


def to_path(region: Region) -> np.ndarray:
    """napari meshes holes rightly only if the path returns to its start after each of them."""
    if not region.holes:
        return region.outline
    detours = [part for hole in region.holes for part in (closed(hole), region.outline[:1])]
    return np.concatenate([closed(region.outline), *detours])


def from_path(vertices: np.ndarray, kind: str = "polygon") -> list[Region]:
    """The valid pieces of the area that a shape encloses by the even-odd rule; none for a line."""
    if kind == "line" or len(vertices) < 3:
        return []
    if kind == "ellipse":  # held as the corners of its box
        vertices = ellipse(vertices.mean(0), *(np.diff(vertices[:3], axis=0) / 2))
    area = shapely.make_valid(shapely.Polygon(vertices))
    return [Region(vertices).shaped(part) for part in polygons_in(area)]


def to_vertices(region: Region) -> np.ndarray:
    """The path in all the axes of the region's stack."""
    path = to_path(region)
    vertices = np.tile(np.array(region.plane, float), (len(path), 1))
    for axis, coordinates in zip(
        region.axes or np.add((0, 1), len(region.plane)), path.T, strict=True
    ):
        vertices = np.insert(vertices, axis, coordinates, axis=1)
    return vertices


def from_vertices(vertices: np.ndarray, kind: str) -> list[Region]:
    """The regions of a shape in any number of axes, on the plane that it was drawn in."""
    vertices = np.asarray(vertices, float)
    first, second = sorted(np.argsort(np.ptp(vertices, axis=0), kind="stable")[-2:].tolist())
    plane = np.round(np.delete(vertices[0], [first, second]))
    axes = None if first == len(plane) else (first, second)
    return [
        r.replace(plane=plane, axes=axes) for r in from_path(vertices[:, [first, second]], kind)
    ]


def ellipse(centre: np.ndarray, axis: np.ndarray, other_axis: np.ndarray) -> np.ndarray:
    radius = max(np.hypot(*axis), np.hypot(*other_axis))
    angles = np.linspace(0, 2 * np.pi, int(np.clip(radius, 128, 1024)), endpoint=False)[:, None]
    return centre + np.cos(angles) * axis + np.sin(angles) * other_axis
