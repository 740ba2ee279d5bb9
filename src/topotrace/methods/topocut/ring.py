"""Where a ring's wall lies if its colour does not tell, as with a heart among dark lungs.

The hole is usually plainer than the wall, so it is found first. The wall then goes round it, twice
as thick as the stroke is far from it.
"""

import numpy as np
from scipy import ndimage as ndi
from skimage.morphology import convex_hull_image

from topotrace.methods.topocut.evidence import signed_depth

_TOO_FAR = 2.5  # times the stroke's distance from the middle
_MIDWAY, FAR_OFF = 8.0, -12.0  # the log ratios there


def has_flooded(mask: np.ndarray, inside: np.ndarray, middle: np.ndarray) -> bool:
    """Whether much of a mask lies far beyond the stroke on the wall."""
    radius = ndi.distance_transform_edt(~middle)
    return bool((radius[mask] > _TOO_FAR * radius[inside].max()).mean() > 0.1)


def middle_of(inside: np.ndarray, holes: np.ndarray) -> np.ndarray | None:
    """Some of the one hole, if the marks show it: by marking it, or by curving round it."""
    if holes.any():
        return holes if ndi.label(holes, np.ones((3, 3)))[1] == 1 else None
    enclosed = convex_hull_image(inside) & ~inside
    depth = signed_depth(enclosed)
    return depth > 0.7 * depth.max() if enclosed.sum() > inside.sum() else None


def wall_prior(values: np.ndarray, inside: np.ndarray, middle: np.ndarray) -> np.ndarray:
    """A log ratio from position: highest midway through the wall."""
    wall, hole = (np.median(values[marks], axis=0) for marks in (inside, middle))
    share = (values - wall) @ (hole - wall) / (((hole - wall) ** 2).sum() + 1e-6)
    radius = ndi.distance_transform_edt(~middle)
    near = radius < 1.5 * np.median(radius[inside])
    pieces = ndi.label((ndi.binary_opening((share > 0.3) & near & ~inside)) | middle)[0]
    depth = -signed_depth(convex_hull_image(np.isin(pieces, pieces[middle])))
    half = max(float(np.median(depth[inside])), 1.5)
    return np.maximum(_MIDWAY * (1 - abs(depth / half - 1)), FAR_OFF)
