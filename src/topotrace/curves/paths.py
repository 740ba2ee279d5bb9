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


def ellipse(centre: np.ndarray, axis: np.ndarray, other_axis: np.ndarray) -> np.ndarray:
    radius = max(np.hypot(*axis), np.hypot(*other_axis))
    angles = np.linspace(0, 2 * np.pi, int(np.clip(radius, 128, 1024)), endpoint=False)[:, None]
    return centre + np.cos(angles) * axis + np.sin(angles) * other_axis
