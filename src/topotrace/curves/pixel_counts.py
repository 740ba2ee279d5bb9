"""The pieces and holes that a polygon has once it is painted into a label image."""

import numpy as np
import shapely
from scipy import ndimage as ndi

from topotrace.curves.raster import rasterise
from topotrace.curves.region import Region


def count_pieces(polygon: shapely.Polygon) -> int:
    """Count the 4-connected pieces of a polygon's pixels."""
    return ndi.label(mask_of(polygon, polygon))[1]


def count_faults(polygon: shapely.Polygon) -> int:
    """Count the pieces and holes that a polygon gains or loses as pixels."""
    pieces, holes = _pieces_and_holes(mask_of(polygon, polygon))
    return abs(pieces - 1) + abs(holes - len(polygon.interiors))


def gains_faults(before: shapely.Polygon, after: shapely.Polygon, window: shapely.Polygon) -> bool:
    """Return whether a change, made well inside a window, has added to a polygon's faults."""
    # Pieces less holes changes in the window just as in the whole, which is slow to count.
    old, new = (np.subtract(*_pieces_and_holes(mask_of(each, window))) for each in (before, after))
    return bool(old != new) and count_faults(after) > count_faults(before)


def mask_of(polygon: shapely.Polygon, window: shapely.Polygon) -> np.ndarray:
    """Paint a polygon within a window's bounds, whose first pixel is at their floor."""
    corner = np.floor(window.bounds[:2])
    outline, *holes = (shapely.get_coordinates(r) - corner for r in shapely.get_rings(polygon))
    return rasterise(Region(outline, holes), (window.bounds[2:] - corner).astype(int) + 1)[1]


def _pieces_and_holes(mask: np.ndarray) -> tuple[int, int]:
    padded = np.pad(mask, 1)
    return ndi.label(padded)[1], ndi.label(~padded, np.ones((3, 3)))[1] - 1
