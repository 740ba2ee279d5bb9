"""This module places a ring's wall when its colour does not, as with a heart among dark lungs.

The hole is usually plainer than the wall, so it is found first. The wall then goes round it, twice
as thick as the stroke is far from it.
"""

import numpy as np
from scipy import ndimage as ndi
from skimage.morphology import convex_hull_image

from topotrace.curves.raster import window_round
from topotrace.parameters import TopologySettings
from topotrace.topology.distance import signed_distance

_TOO_FAR = 2.0  # times the stroke's distance from the middle
_FLOODED_SHARE = 0.1  # of a mask that may lie too far
_MIN_SOLIDITY = 0.85  # of a ring together with all that its stroke goes round
_MIDDLE_DEPTH = 0.7  # of the greatest depth within a curved stroke
_MIN_ENCLOSED_SHARE = 0.1  # of a stroke's area, that a loop must enclose
_MIN_CURVED_SHARE = 0.6  # the same for an open curve
_SURROUNDINGS = 4.0  # times the stroke's distance from the middle
_HOLE_REACH = 1.5  # times the stroke's distance from the middle
_HOLE_LIKENESS = 0.3  # of the way from the wall's colour to the hole's
_MIN_HALF_WALL = 1.5  # pixels
_MID_WALL = 8.0  # the log ratio midway through the wall
FAR_FROM_WALL = -12.0  # the log ratio's floor


def asks_for_ring(holes: np.ndarray, topology: TopologySettings) -> bool:
    """Tell whether the hole seeds or the counts ask for one piece round a hole."""
    has_hole = holes.any() or (topology.exact and topology.holes == 1)
    return bool(has_hole and topology.components == 1)


def has_flooded(mask: np.ndarray, inside: np.ndarray, middle: np.ndarray) -> bool:
    """Tell whether much of a mask lies far beyond the stroke, or runs into neighbours."""
    radius = ndi.distance_transform_edt(~middle)
    if (radius[mask] > _TOO_FAR * radius[inside].max()).mean() > _FLOODED_SHARE:
        return True
    hull = convex_hull_image(inside | middle)
    filled = ndi.binary_fill_holes(mask | hull)
    return bool(filled.sum() < _MIN_SOLIDITY * convex_hull_image(filled).sum())


def find_hole_middle(inside: np.ndarray, holes: np.ndarray) -> np.ndarray | None:
    """Return some of the one hole, if seeds lie in it or a stroke curves round it."""
    if holes.any():
        return holes if ndi.label(holes, np.ones((3, 3)))[1] == 1 else None
    window, middle = window_round(inside, pixels=1), np.zeros_like(inside)
    stroke = inside[window]
    enclosed = ndi.binary_fill_holes(stroke) & ~stroke
    if enclosed.sum() < _MIN_ENCLOSED_SHARE * stroke.sum():
        enclosed = convex_hull_image(stroke) & ~stroke
        if enclosed.sum() < _MIN_CURVED_SHARE * stroke.sum():
            return None
    depth = signed_distance(enclosed)
    parts, _ = ndi.label(depth > _MIDDLE_DEPTH * depth.max())
    middle[window] = parts == parts.flat[depth.argmax()]
    return middle


def surroundings_of_ring(inside: np.ndarray, middle: np.ndarray) -> np.ndarray:
    """Return the mask of all that a cut must see, to tell whether it has flooded."""
    radius = ndi.distance_transform_edt(~middle)
    return radius <= _SURROUNDINGS * radius[inside].max()


def wall_prior(values: np.ndarray, inside: np.ndarray, middle: np.ndarray) -> np.ndarray:
    """Return a log ratio from position that is highest midway through the wall."""
    wall, hole = (np.median(values[seeds], axis=0) for seeds in (inside, middle))
    share = (values - wall) @ (hole - wall) / (((hole - wall) ** 2).sum() + 1e-6)
    radius = ndi.distance_transform_edt(~middle)
    near = radius < _HOLE_REACH * np.median(radius[inside])
    like_hole = ndi.binary_opening((share > _HOLE_LIKENESS) & near & ~inside)
    pieces, _ = ndi.label(like_hole | middle)
    depth = -signed_distance(convex_hull_image(np.isin(pieces, pieces[middle])))
    half = max(float(np.median(depth[inside])), _MIN_HALF_WALL)
    return np.maximum(_MID_WALL * (1 - abs(depth / half - 1)), FAR_FROM_WALL)
